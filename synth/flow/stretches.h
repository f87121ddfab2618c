/*
 * Following registers costs many times what decoding does. Of a long trace, a report therefore
 * follows only stretches of time: the same on every CPU, and spread evenly over the work.
 */
#pragma once

#include "synth/flow/ticks.h"

struct time_stretch {
    uint64_t from, last; /* the times of the accesses that it gives */
    /* Ticks just outside it help too. */
    uint64_t followed_from, followed_last;
};

#define WHOLE_TRACE ((struct time_stretch){0, UINT64_MAX, 0, UINT64_MAX})

struct stretches {
    VEC(struct time_stretch) all; /* in order; none if the whole trace is followed */
    uint32_t one_in;
};

/*
 * `marks` come at even steps of each thread's work, and a stretch lasts for `steps` of them. False
 * without memory.
 */
bool stretches_choose(struct stretches *stretches, const tick_list *marks, unsigned steps);

static inline bool stretch_holds(const struct time_stretch *stretch, uint64_t time)
{
    return time >= stretch->from && time <= stretch->last;
}

static inline bool stretch_is_followed(const struct time_stretch *stretch, uint64_t time)
{
    return time >= stretch->followed_from && time <= stretch->followed_last;
}
