/*
 * A server's workers have nearly all of their mappings from their parent, but /proc lists them for
 * each. Describing them as forks again saves most of a window's size, and of the time to read it.
 */
#pragma once

#include "collect/events/plan.h"

/* Changes only those of the records that describe running processes. False without memory. */
bool describe_heirs_as_forks(const struct event_plan *plan, struct buffer *records);
