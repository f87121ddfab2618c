/* What each recorded event's samples mean and cost, decided once before any scan. */
#pragma once

#include "synth/dialect.h"
#include "synth/recording.h"

struct recorded_event {
    const struct perf_event *event;
    struct sample_layout layout;
    uint16_t index;
    bool is_skipped;         /* another source delivers its samples */
    bool may_access;         /* a sample is an access if its data source names one */
    uint8_t cost_shift;      /* scales stores down to the rate of the sampled loads */
    uint64_t implied_op;     /* SOURCE_LOAD or SOURCE_STORE if the event counts only those */
    uint64_t default_period; /* for samples that carry none */
};

struct recorded_source {
    struct source source;
    const struct perf_file *file;
    struct recorded_event *plans; /* by event index */
    enum dialect dialect;
};

/* Fills in the plans, and what `source` tells of them. It has no jobs if no sample is ours. */
bool recorded_plan(struct recorded_source *recorded, struct warnings *warnings,
                   struct error *error);

/* A sample's data source, with the direction that its event implies if it names none. */
static inline uint64_t planned_data_source(const struct recorded_event *plan, uint64_t data_source)
{
    if (LIKELY(data_source & (SOURCE_LOAD | SOURCE_STORE)) || !plan->implied_op)
        return data_source;
    return (data_source & ~SOURCE_OP_NONE) | plan->implied_op;
}
