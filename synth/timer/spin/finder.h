/*
 * Finds the ticks of a job that are in a loop that can spin. Most sampled addresses are cold, so
 * only busy ones are looked at, and then all of the functions in which those had a spin.
 */
#pragma once

#include "synth/timer/resolver.h"

enum {
    SPIN_COUNTER_BITS = 14,
};

struct spin_finder {
    uint8_t counts[1 << SPIN_COUNTER_BITS]; /* of ticks, by the hash of their address */
};

/* Sets the ticks' `spin`. Each has the sample of the same index. Fails only without memory. */
bool spin_finder_run(struct spin_finder *finder, struct planner *planner,
                     const struct sample *samples, struct tick *ticks, size_t count);
