/* What the SPE source knows once it is open. */
#pragma once

#include "synth/recording.h"
#include "synth/spe/cores.h"
#include "synth/spe/streams.h"

#define SPE_CACHE_EVENT_COUNT 7

struct spe_cache_event {
    uint32_t bit; /* enum spe_event */
    uint16_t event;
};

/* There is a job for each piece, and one more for the gaps, if there are any. */
struct spe_source {
    struct source source;
    const struct recording *recording;
    struct itrace itrace;
    struct spe_streams streams;
    struct spe_cores cores;
    uint32_t only_pid;           /* if the recording holds a single process; else UNKNOWN_ID */
    bool buffers_name_process;   /* their tid is that of the process, not of what ran */
    bool has_foreign_contexts;   /* the host's thread ids, in a recording from a PID namespace */
    uint64_t interval;           /* operations between records */
    uint64_t instruction_period; /* records between `i` samples; 0 for none */
    struct spe_cache_event cache_events[SPE_CACHE_EVENT_COUNT];
    size_t cache_event_count;
    uint16_t memory_event, branch_event, instruction_event;
};

static inline const struct spe_source *spe_source_of(const struct source *source)
{
    return (const struct spe_source *)source;
}

/* 0, for "not recorded", if there is no timestamp or no way to convert it. */
static inline uint64_t spe_time(const struct time_conversion *conversion, uint64_t timestamp)
{
    return timestamp && conversion->valid ? time_from_counter(conversion, timestamp) : 0;
}

/* The AUX buffer was full, and records were dropped after this. */
static inline bool spe_is_gap(const struct sideband_record *record)
{
    return record->type == RECORD_AUX && (record->aux.flags & PERF_AUX_FLAG_TRUNCATED);
}

void *spe_worker_create(const struct source *source, struct error *error);
bool spe_run_job(const struct source *source, void *state, size_t job, struct sample_sink *sink,
                 struct error *error);
