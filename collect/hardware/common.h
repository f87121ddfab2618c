/* What the hardware sources share. */
#pragma once

#include "collect/diagnosis/platform.h"
#include "collect/events/event_spec.h"
#include "collect/source.h"

enum {
    USUAL_LOAD_LATENCY = 30, /* cycles: beyond a hit in the core's own caches */
};

/* Adds the events of -e, or `usual` if there are none. */
bool read_requested_or(const struct event_reader *reader, const char *usual, struct error *error);
/* Makes an event sample accesses, `usual_frequency` times a second unless it has a rate. */
void sample_accesses(const struct event_reader *reader, struct planned_event *event,
                     uint64_t usual_frequency);
/*
 * Gives AUX rings to the events whose PMU's name starts with `prefix`, of which there must be
 * one. Any other event samples accesses.
 */
bool trace_into_aux(const struct event_reader *reader, const char *prefix, bool has_ticks,
                    struct error *error);
/* That, for a trace of control flow: user code only unless asked, and ticks that give addresses. */
bool trace_control_flow(const struct event_reader *reader, const char *prefix, struct error *error);

/* The first event with an AUX ring on `cpu`, or on any for UNKNOWN_ID; or NULL. */
const struct planned_event *trace_event_on(const struct event_set *events, uint32_t cpu);
/* Writes the clock, the index of ids, and `info` as AUXTRACE_INFO. Frees `info`. */
bool write_trace_metadata(const struct event_set *events, struct perf_writer *writer,
                          struct buffer *info, struct error *error);
