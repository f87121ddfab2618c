/* Reads a trace's clock and CLOCK_MONOTONIC side by side, for PART_CLOCK_MAP. */
#pragma once

#include "collect/events/events.h"
#include "perfdata/clock_map.h"

/* All zeros is empty. Free `pairs` afterwards. */
struct clock_log {
    VEC(struct clock_pair) pairs;
};

/* Adds a pair, unless the last is recent and this is not the end. False without memory. */
bool clock_log_note(struct clock_log *log, const struct event_set *events, bool is_end);
bool clock_log_write(const struct clock_log *log, struct perf_writer *writer, struct error *error);
