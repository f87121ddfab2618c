/* What a function may go on to write, after one access, through the same pointer. */
#pragma once

#include "decoder/code_map.h"

enum {
    MOST_ONWARD_WRITES = 8,
};

struct onward_writes {
    size_t count;
    int16_t distances[MOST_ONWARD_WRITES]; /* from the address of the access */
};

/* Follows copies and sums, but no pointer that passes through memory. */
void find_onward_writes(const struct code_region *region, uint64_t ip,
                        struct onward_writes *writes);
