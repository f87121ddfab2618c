/* Turns the kernel's errno into the true cause and the way out. */
#pragma once

#include "collect/events/fallback.h"

/* What decides whether this process may open events. */
struct standing {
    int paranoid;
    const char *capability; /* the least that overrides `paranoid`, without its CAP_ */
    bool capable;           /* it has that one, where it counts */
    bool filtered;          /* by seccomp */
};

struct standing read_standing(const struct system *system);

/* The message always names perf_event_open. */
void refusal_explain(const struct system *system, const struct event_plan *plan,
                     const struct target *target, const struct open_failure *failure,
                     struct error *error);
