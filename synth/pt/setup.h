/* How a trace was recorded, from AUXTRACE_INFO and the PT event. */
#pragma once

#include "decoder/pt/walker.h"

/* A range that `--filter` limited the trace to: file offsets, or kernel addresses. */
struct pt_filter {
    uint64_t start, size;
    char path[256]; /* empty for the kernel; may be cut short */
};

struct pt_setup {
    struct pt_filter filters[8]; /* more than any CPU has */
    unsigned filter_count;
    const struct perf_event *event; /* NULL if the recording does not hold it */
    struct ipt_settings settings;   /* at the greatest depth that the trace allows */
    struct time_conversion conversion;
    bool has_time, has_cycles, has_power_events;
    bool is_snapshot, is_per_cpu;
};

bool pt_setup_read(const struct perf_file *file, struct pt_setup *setup, struct error *error);
/* Whether one of the filters covers `ip`. `mapping` is the one that holds it, or NULL. */
bool pt_setup_traces(const struct pt_setup *setup, const struct mapping *mapping, uint64_t ip);
/* A TSC as perf time; 0 if either is not known. */
uint64_t pt_setup_time(const struct pt_setup *setup, uint64_t tsc);
/* Roughly the inverse. */
uint64_t pt_setup_tsc(const struct pt_setup *setup, uint64_t time);
/* In ticks a second, or 0. */
uint64_t pt_setup_tsc_frequency(const struct pt_setup *setup);
