/* The bytes of records and feature sections, for the writer. */
#pragma once

#include "perfdata/layout.h"

/* Appends the record with the id trailer of `event`. False for a type that is no sideband. */
bool encode_sideband(const struct perf_event *event, const struct sideband_record *record,
                     struct buffer *out);

/* All that the feature sections describe. */
struct file_summary {
    const struct perf_features *features;
    const struct perf_event *events;
    size_t event_count;
    uint32_t attr_size;
    SPAN(const uint64_t) aux_positions;
    uint64_t first_time, last_time;
    int compression_level;
    uint32_t compression_ratio;
};

/* Appends one section; false, with nothing appended, if there is nothing to say. */
bool encode_feature(const struct file_summary *summary, enum feature feature, struct buffer *out);
bool encode_cpu_topology(const struct perf_features *features, struct buffer *out);
bool encode_numa_topology(const struct perf_features *features, struct buffer *out);
bool encode_memory_topology(const struct perf_features *features, struct buffer *out);
void encode_string(struct buffer *out, const char *text);

static inline uint32_t cpu_slots(const struct perf_features *features)
{
    return (uint32_t)max_u64(max_u64(features->cpus_available, features->cpus_online),
                             features->cpus.count);
}
