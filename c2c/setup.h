/* What one analysis is asked to do. Every stage reads it; none changes it. */
#pragma once

#include "c2c/scan/filter.h"

struct analysis_setup {
    struct recording *recording;
    const struct source *source; /* NULL if the recording has no memory samples */
    struct sample_filter filter;
    uint32_t line_size;
    unsigned line_shift;
    unsigned coalesce; /* enum coalesce_key */
    bool show_all;
    bool is_thorough; /* a first look dropped too much, so this one may take far more memory */
};

/* Who made an access: its thread, or its CPU in a trace that names no threads. */
static inline uint32_t actor_of(uint32_t tid, uint32_t cpu)
{
    return tid != UNKNOWN_ID ? tid : ~cpu;
}

/* Where a CPU is; node 0 when the recording has no topology. */
static inline struct cpu_place place_of_cpu(const struct analysis_setup *setup, uint32_t cpu)
{
    const struct perf_features *features = &setup->recording->file->features;
    struct cpu_place place = {UNKNOWN_ID, UNKNOWN_ID, UNKNOWN_ID};
    if (cpu < features->cpus.count)
        place = features->cpus.items[cpu];
    bool has_nodes = features->cpus.count && features->cpus.items[0].node != UNKNOWN_ID;
    if (place.node == UNKNOWN_ID && (cpu != UNKNOWN_ID || !has_nodes))
        place.node = 0;
    return place;
}
