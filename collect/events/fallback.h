/* What to give up when the kernel refuses an event. */
#pragma once

#include "collect/events/plan.h"
#include "collect/target/target.h"

enum open_step {
    STEP_OPEN,
    STEP_MAP,
    STEP_MAP_AUX,
    STEP_CONTROL,
};

struct open_failure {
    enum open_step step;
    int number; /* errno */
    size_t event;
    const struct target_task *task;
    uint32_t known_size; /* with E2BIG: how much of an attr the kernel knows */
};

/* A set of concessions is a bit for each, in `plan->concessions`. The plan's attrs stay whole. */

/* The next concession that could answer the failure, or 0. */
uint32_t fallback_next(const struct event_plan *plan, const struct open_failure *failure);
/* The event's attr, less what has been given up. */
struct event_attr fallback_attr(const struct event_plan *plan, size_t event);
unsigned long fallback_open_flags(const struct event_plan *plan);
/* Makes the concessions part of the plan, with a warning for each that changes the result. */
void fallback_settle(struct event_plan *plan);
