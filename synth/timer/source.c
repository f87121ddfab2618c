#include <stdlib.h>

#include "base/text.h"
#include "symbols/binary/shelf.h"
#include "synth/timer/job.h"
#include "synth/timer/timer.h"

enum {
    TYPICAL_ACCESSES = 3, /* to a tick */
};

static const struct timer_source *timer_of(const struct source *source)
{
    return (const struct timer_source *)source;
}

static void timer_close(struct source *source)
{
    struct timer_source *timer = (struct timer_source *)source;
    plan_store_release(&timer->own_plans);
    if (timer->glance)
        sightings_release(&timer->glance->sightings);
    free(timer->glance);
    free(timer->events);
    VEC_FREE(&timer->jobs);
    free(timer);
}

static const struct perf_event *first_claimed(const struct perf_file *file)
{
    const struct perf_event *found = NULL;
    VEC_EACH (event, &file->events)
        if (timer_claims_event(event) && (!found || (!found->sample_count && event->sample_count)))
            found = event;
    return found;
}

static bool cut_into_jobs(struct timer_source *timer, const struct perf_file *file)
{
    size_t bytes = TIMER_JOB_BYTES;
    for (size_t i = 0; i < file->chunks.count; i++) {
        const struct perf_chunk *chunk = &file->chunks.items[i];
        if (!chunk->sample_count)
            continue;
        if (bytes + chunk->size > TIMER_JOB_BYTES) {
            if (!VEC_PUSH(&timer->jobs, (struct timer_job){i, i, chunk->first_time}))
                return false;
            bytes = 0;
        }
        struct timer_job *job = &timer->jobs.items[timer->jobs.count - 1];
        job->end_chunk = i + 1;
        job->first_time = min_u64(job->first_time, chunk->first_time);
        bytes += chunk->size;
    }
    timer->source.job_count = timer->jobs.count;
    return true;
}

static bool add_access_event(struct recording *recording, const struct perf_event *clock,
                             uint16_t *index, struct error *error)
{
    uint64_t kept = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
    struct event_attr attr = {.type = PERF_TYPE_HARDWARE,
                              .size = clock->attr.size,
                              .period = 1,
                              .sample_type = (clock->attr.sample_type & kept) | PERF_SAMPLE_ADDR |
                                             PERF_SAMPLE_PERIOD | PERF_SAMPLE_DATA_SRC,
                              .flags = (clock->attr.flags & ATTR_EXCLUDE_KERNEL) | ATTR_EXCLUDE_HV};
    return recording_add_event(recording, "memory", &attr, index, error);
}

static void place_registers(uint64_t mask, uint8_t places[REGISTER_COUNT])
{
    for (unsigned reg = 0; reg < REGISTER_COUNT; reg++)
        places[reg] = (uint8_t)__builtin_popcountll(mask & (BIT(reg) - 1));
}

/* 0 if the recorder left none that makes sense. */
static uint64_t recorder_duration(const struct perf_file *file, const char *key, uint64_t least)
{
    const char *text = perf_file_recorder_value(file, key);
    uint64_t value;
    return text && text_to_u64(text, &value) && value > least && value < BIT(48) ? value : 0;
}

static bool set_up(struct timer_source *timer, struct recording *recording,
                   const struct perf_event *clock, struct error *error)
{
    const struct perf_file *file = recording->file;
    timer->recording = recording;
    timer->source = (struct source){.type = &timer_source_type,
                                    .name = "timer",
                                    .yields_memory = true,
                                    .sampling = {.trigger = TRIGGER_TIME,
                                                 .share_basis = SHARE_OF_CPU_TIME,
                                                 .tick_ns = timer_tick_cost(clock, 0)}};
    struct sampling *sampling = &timer->source.sampling;
    sampling->slow_tick_ns = recorder_duration(file, "slow_period", sampling->tick_ns);
    sampling->slow_sweep_ns = recorder_duration(file, "slow_sweep", 0);
    VEC_EACH (other, &recording->sources)
        timer->source.repeats_trace |= (*other)->takes_in_ticks;
    const struct shelf *shelf = machine_shelf(recording->machine);
    plan_store_init(&timer->own_plans);
    timer->plans = shelf ? shelf->plans : &timer->own_plans;
    timer->glance = malloc(sizeof *timer->glance);
    if (timer->glance)
        *timer->glance = (struct timer_glance){.lock = PTHREAD_MUTEX_INITIALIZER};
    timer->events = calloc(file->events.count, sizeof *timer->events);
    if (!timer->glance || !timer->events || !cut_into_jobs(timer, file))
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < file->events.count; i++) {
        const struct perf_event *event = &file->events.items[i];
        if (!timer_claims_event(event))
            continue;
        timer->source.sample_estimate += TYPICAL_ACCESSES * event->sample_count;
        timer->events[i].is_claimed = true;
        place_registers(event->attr.sample_regs_user, timer->events[i].register_places);
        place_registers(event->attr.sample_regs_intr, timer->events[i].kernel_register_places);
    }
    return add_access_event(recording, clock, &timer->access_event, error);
}

static bool timer_open(struct recording *recording, struct source **source, struct error *error)
{
    *source = NULL;
    const struct perf_event *clock = first_claimed(recording->file);
    if (!clock)
        return true;
    struct timer_source *timer = calloc(1, sizeof *timer);
    if (!timer)
        return FAIL_MEMORY(error);
    if (!set_up(timer, recording, clock, error)) {
        timer_close(&timer->source);
        return false;
    }
    *source = &timer->source;
    return true;
}

static struct source_job timer_describe_job(const struct source *source, size_t job)
{
    return (struct source_job){.first_time = timer_of(source)->jobs.items[job].first_time,
                               .queue = UNKNOWN_ID};
}

static void timer_worker_destroy(void *opaque)
{
    struct timer_worker *worker = opaque;
    if (!worker)
        return;
    planner_release(&worker->planner);
    resolver_release(&worker->resolver);
    VEC_FREE(&worker->samples);
    VEC_FREE(&worker->ticks);
    free(worker->bytes);
    free(worker);
}

static void *timer_worker_create(const struct source *source, struct error *error)
{
    const struct timer_source *timer = timer_of(source);
    struct timer_worker *worker = calloc(1, sizeof *worker);
    if (worker) {
        resolver_init(&worker->resolver);
        worker->bytes = malloc(TIMER_JOB_BYTES);
        planner_init(&worker->planner, timer->plans, timer->recording->machine);
        if (worker->bytes)
            return worker;
    }
    timer_worker_destroy(worker);
    error_set_memory(error);
    return NULL;
}

static bool run_job(const struct source *source, void *worker, size_t job, struct sample_sink *sink,
                    struct error *error)
{
    const struct timer_source *timer = timer_of(source);
    return !(sink->kinds & (BIT(SAMPLE_PLAIN) | BIT(SAMPLE_MEMORY))) ||
           timer_run_job(timer, worker, &timer->jobs.items[job], sink, error);
}

const struct source_type timer_source_type = {
    .open = timer_open,
    .close = timer_close,
    .describe_job = timer_describe_job,
    .worker_create = timer_worker_create,
    .worker_destroy = timer_worker_destroy,
    .run_job = run_job,
};
