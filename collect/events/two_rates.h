/*
 * The timer's second, slow rate. A new period reaches no event that a thread has inherited, and a
 * clock's samples would go on naming the old one. So each rate has events of its own from the
 * start, and one set or the other is enabled.
 */
#pragma once

#include "collect/events/events.h"

enum {
    /* From all CPUs together: about a third of what one core can take in. */
    MOST_TICKS_A_SECOND = 130000,
};

/* Call before opening. Leaves a plan alone that is not the timer's, or has its rate prescribed. */
void plan_slow_rate(struct event_plan *plan, const struct record_request *request, size_t tasks);
/* Turns the attr of the plan's first event into the slow one for a CPU. */
void slow_attr(const struct event_plan *plan, uint32_t cpu, struct event_attr *attr);
/* Whether the descriptor is on while the events are. */
bool descriptor_is_due(const struct event_set *events, const struct event_descriptor *descriptor);
/* Brings the events to the rate that `events->is_slow` says. They must be on. */
void events_apply_rate(const struct event_set *events);
