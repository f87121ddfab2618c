/* One job of the timer source: a run of chunks in, ticks and their accesses out. */
#pragma once

#include "synth/recording.h"
#include "synth/timer/sightings.h"
#include "synth/timer/spin/finder.h"

enum {
    /* The stretch within which ticks learn from each other: a few thousand of them. */
    TIMER_JOB_BYTES = 4 * PERF_CHUNK_CAPACITY,
};

struct timer_job {
    size_t first_chunk, end_chunk;
    uint64_t first_time;
};

struct timer_event {
    bool is_claimed;
    uint8_t register_places[REGISTER_COUNT], kernel_register_places[REGISTER_COUNT];
};

/* What the first job that needs it sees in a part of the whole recording. */
struct timer_glance {
    pthread_mutex_t lock;
    bool is_taken;
    struct sightings sightings;
};

struct timer_source {
    struct source source;
    const struct recording *recording;
    VEC(struct timer_job) jobs;
    struct timer_event *events; /* by event index */
    uint16_t access_event;      /* what the accesses are presented as */
    struct plan_store own_plans, *plans;
    struct timer_glance *glance;
};

struct timer_worker {
    struct planner planner;
    struct spin_finder spins;
    struct resolver resolver;
    uint8_t *bytes;
    VEC(struct sample) samples;
    VEC(struct tick) ticks;        /* one for each sample */
    uint8_t loners_ticks[1 << 13]; /* in this job, by the hash of their address */
    struct sample batch[SAMPLE_BATCH];
};

/* The nanoseconds that a sample of this period stands for. */
uint64_t timer_tick_cost(const struct perf_event *event, uint64_t period);
/* Fills the worker's ticks from records that outlast them, and studies them. False without memory.
 */
bool timer_study_records(const struct timer_source *timer, struct timer_worker *worker,
                         struct cursor records);
bool timer_run_job(const struct timer_source *timer, struct timer_worker *worker,
                   const struct timer_job *job, struct sample_sink *sink, struct error *error);
