/* How a trace was recorded, from AUXTRACE_INFO and the PT event. */
#pragma once

#include "decoder/pt/walker.h"

struct pt_setup {
    const struct perf_event *event; /* NULL if the recording does not hold it */
    struct ipt_settings settings;   /* at the greatest depth that the trace allows */
    struct time_conversion conversion;
    bool has_time, has_cycles, has_power_events;
    bool is_snapshot, is_per_cpu;
};

bool pt_setup_read(const struct perf_file *file, struct pt_setup *setup, struct error *error);
/* A TSC as perf time; 0 if either is not known. */
uint64_t pt_setup_time(const struct pt_setup *setup, uint64_t tsc);
/* Roughly the inverse. */
uint64_t pt_setup_tsc(const struct pt_setup *setup, uint64_t time);
/* In ticks a second, or 0. */
uint64_t pt_setup_tsc_frequency(const struct pt_setup *setup);
