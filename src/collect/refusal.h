/* Turns the kernel's errno into the true cause and the way out. */
#pragma once

#include "collect/fallback.h"

/* The message always names perf_event_open. */
void refusal_explain(const struct system *system, const struct event_plan *plan,
                     const struct target *target, const struct open_failure *failure,
                     struct error *error);
