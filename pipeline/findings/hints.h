/* The weaker classes: trouble that is not two threads on one line. */
#pragma once

#include "pipeline/findings/builder.h"

struct hint_finder {
    VEC(struct hint) hints;
    /* The line examined last, if one thread has it to itself. */
    struct lone_writer {
        uint64_t key, address, cost;
        uint64_t first_time, last_time;
        uint32_t tid, cpu;
        uint32_t end; /* of the last bytes that it writes */
        const char *name;
    } previous;
};

/* Looks at the line in the builder's examination; lines must come in the order of their keys. */
bool hints_consider(struct hint_finder *finder, struct builder *builder, struct error *error);
void hints_finish(struct hint_finder *finder, struct builder *builder, struct analysis *analysis);
