/* The steps of advise(), for the files of this folder. Each is false only without memory. */
#pragma once

#include "base/arena.h"
#include "c2c/analysis.h"

/* Two members of a record that must not meet, and the bytes that they are short of that. */
struct member_feud {
    size_t edit, first, second;
    uint64_t shortfall;
};

struct edit_plan {
    const struct finding *finding;
    uint32_t line_size;
    VEC(struct edit) edits;
    VEC(struct member_feud) feuds;
    double all, removed;           /* conflicts, weighed by their line's cost */
    const struct access *worst[2]; /* the costliest conflict that no edit removes */
    bool failed;
};

bool choose_edits(struct edit_plan *plan);
/* Turns feuds into gaps, and works out every new size. */
bool settle_edits(struct edit_plan *plan, struct arena *arena);
