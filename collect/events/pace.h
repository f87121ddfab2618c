/*
 * Chooses between the timer's two rates. The fast one has an allowance that is enough evidence for
 * a short run and a small cost to a long one. Most of it is kept for when threads run at once,
 * since one alone shows no contention.
 */
#pragma once

#include "collect/events/events.h"

enum {
    PACE_TIMER_BITS = 1 << 18,
};

/* Starts as all zeros. */
struct pace {
    uint64_t fast_ns, fast_ticks; /* spent so far */
    uint64_t last_time;
    bool has_seen_several;
    /* The timers that have ticked, one for each thread on each CPU, as bits by their hash. */
    uint64_t timers[PACE_TIMER_BITS / 64];
    size_t timer_count;
    int64_t surplus_ns; /* of CPU time, over ample lives for those and for threads that ended */
    bool has_brief_timers, is_flood;
    bool has_been_slow, must_repeat;
};

/* Takes in the records of a round, and changes the rate if that is due. */
void pace_follow(struct pace *pace, struct event_set *events, const uint8_t *records, size_t size);
