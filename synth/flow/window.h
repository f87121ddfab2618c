/* Accesses that wait until a tick has had the chance to settle their addresses. */
#pragma once

#include "synth/flow/listings.h"

enum {
    WINDOW_ACCESSES = 1 << 17,
    WINDOW_UNKNOWNS = 1 << 17,
    WINDOW_SAMPLES = 1 << 14,
    RECENT_ACCESSES = 16,
};

struct waiting_access {
    uint64_t ip, time;
    uint64_t offset; /* with `unknown`, the term of its address */
    uint32_t unknown, cycles;
    struct access_traits traits;
};

/* Any other sample waits too, to stay in order. */
struct waiting_sample {
    struct sample sample;
    uint32_t accesses_before;
    bool is_history; /* it only holds what g and l add to the next access */
};

/* All the accesses are of one thread on one CPU. */
struct window {
    struct flow_context who;
    struct waiting_access *accesses;
    uint32_t count, timed; /* the first so many have been given their cycles */
    VEC(struct waiting_sample) samples;
    struct arena details;
    struct {
        uint64_t ip, address;
    } recent[RECENT_ACCESSES];
    unsigned recent_count;
    size_t batched;
    struct sample batch[SAMPLE_BATCH];
};

/* Copies the sample, and all that its detail points to. False without memory. */
bool window_hold(struct window *window, const struct sample *sample, bool is_history);
/* The accesses since the last call took this long. */
void window_spend(struct window *window, uint64_t cycles);
/* After a conflict among the unknowns, no address that rests on registers is given. */
void window_deliver(struct window *window, const struct unknowns *unknowns,
                    const struct time_stretch *stretch, struct flow *flow);
void window_empty(struct window *window);
