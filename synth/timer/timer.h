/*
 * The timer source: memory samples without a PMU. A core that waits for a contended line takes
 * its interrupts beside the waiting instruction, whose address the sampled registers give.
 */
#pragma once

#include "synth/source.h"

extern const struct source_type timer_source_type;

/* Whether the event's samples are this source's to deliver, as ticks. */
bool timer_claims_event(const struct perf_event *event);
/* Whether the event's period is in nanoseconds. */
bool timer_event_is_clock(const struct perf_event *event);
