/* What to give up when the kernel refuses an event. */
#pragma once

#include "collect/plan.h"
#include "collect/target.h"

enum open_step {
    STEP_OPEN,
    STEP_MAP,
    STEP_CONTROL,
};

struct open_failure {
    enum open_step step;
    int number; /* errno */
    size_t event;
    const struct target_task *task;
};

/* Drops one feature that could explain the failure. False when there is none left. */
bool fallback_weaken(struct event_plan *plan, const struct open_failure *failure);
