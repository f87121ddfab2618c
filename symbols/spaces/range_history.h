/* Address ranges laid over one another as time passes: which one was on top, where and when? */
#pragma once

#include "base/arena.h"

#define NO_LAYER UINT32_MAX

struct range_layer {
    uint64_t start, end;
    uint64_t time;
    uint64_t content; /* equal in layers that announce the same thing again */
};

/* A segment tree over the layers' bounds, whose nodes list their layers oldest first. */
struct range_history {
    const struct range_layer *layers;
    const uint64_t *bounds;
    size_t bound_count;
    const size_t *node_starts;
    const struct range_entry *entries;
};

/* Indexes of layers, or NO_LAYER. */
struct range_hit {
    uint64_t first_address, last_address; /* all of these have the same history */
    uint32_t current, next;
    uint32_t replaced; /* the last one under `current` with other content */
};

/* `layers` are in order of time and outlive the history. False without memory. */
bool range_history_build(struct range_history *history, const struct range_layer *layers,
                         size_t count, struct arena *arena);
/* All zeros is an empty history. */
struct range_hit range_history_find(const struct range_history *history, uint64_t address,
                                    uint64_t time);
