/* Events as perf spells them: pmu/term=value/modifiers, names, lists and {groups}. */
#pragma once

#include "collect/events/plan.h"

struct event_reader {
    const struct system *system;
    const struct record_request *request;
    struct event_plan *plan;
    /* Sets the terms that hold unless the text says otherwise. May be NULL. */
    void (*preset)(struct planned_event *event);
};

/* Adds the events in `text` to the plan. Periods stay 0 unless a term gives one. */
bool events_read(const struct event_reader *reader, const char *text, struct error *error);
bool events_read_format(const struct event_reader *reader, struct error *error, const char *format,
                        ...) PRINTF_LIKE(3);
/* Adds those of -e. */
bool events_read_requested(const struct event_reader *reader, struct error *error);
