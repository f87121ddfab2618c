/* What a recording can be profiled by, and the samples that measure each. */
#pragma once

#include "pipeline/handles.h"

enum metric_kind {
    METRIC_EVENT,    /* a recorded event, by its period */
    METRIC_ACCESSES, /* the hardware's memory samples, by the cost that findings have */
    METRIC_TRACE,    /* instructions or cycles, from a trace */
    METRIC_PACKETS,  /* the addresses that Intel PT names, for which no code is needed */
};

struct metric {
    enum metric_kind kind;
    const char *name; /* as --event takes it */
    const char *unit; /* what a share is a share of: "CPU time" */
    uint16_t event;
};

typedef VEC(struct metric) metric_list;

/* Appends them, the most telling first. Some may have no samples. False without memory. */
bool metrics_list(const struct recording *recording, metric_list *list);
bool metric_named(const struct recording *recording, const char *name, struct metric *metric,
                  struct error *error);
/* False unless the hardware sampled accesses. */
bool metric_of_accesses(const struct recording *recording, struct metric *metric);

/* The recording, and the part of it that an analysis looked at. */
struct profile_scope {
    struct recording *recording;
    const struct auxc2c_analyze_options *options;
    struct namer *namer;
};

/* One thread's state in a scan begins with this. */
struct metric_taker {
    /* False without memory. */
    bool (*take)(struct metric_taker *taker, const struct sample *sample, uint64_t cost);
};

struct metric_scan {
    uint64_t most_samples; /* beyond it only some jobs are read; 0 for no limit */
    /* Set by the scan. */
    unsigned one_in;
    bool has_chains; /* set before the first sample: whether any may have callers */
    uint64_t samples, cost, first_time, last_time, gaps;
};

/* `takers` has one for each of the recording's workers. */
bool metric_scan(const struct profile_scope *scope, const struct metric *metric,
                 struct metric_taker *const *takers, struct metric_scan *scan, struct error *error);
