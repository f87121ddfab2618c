/* Keeps a line's moments few. What is kept depends on the set of samples, never on their order. */
#pragma once

#include "c2c/scan/gather.h"

enum {
    MOST_MOMENTS = 4096,
};

static inline bool moment_is_kept(const struct gathered_line *line, uint32_t lot)
{
    return lot <= UINT32_MAX >> line->thinning;
}

/* Drops repeats, then halves the moments until at most MOST_MOMENTS are left. */
bool moments_thin(struct gathered_line *line);
/* Orders by time; the accesses of one tick stay together, in a scrambled order. */
void moments_sort(struct gathered_line *line);
