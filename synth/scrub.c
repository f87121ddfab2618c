#include "synth/scrub.h"

#include <stdlib.h>

#include "base/limits.h"
#include "base/pool.h"
#include "base/text.h"
#include "synth/refine.h"
#include "synth/timer/needs.h"
#include "synth/timer/timer.h"

enum {
    MOST_FRAMES = 256,
    SYNTHESISED_TYPE = PERF_TYPE_MAX + 1, /* what inject makes of a trace's own packets */
};

struct scrub_worker {
    struct refiner *refiner;
    struct timer_worker *timer;
    struct kept_bytes bytes;
    uint8_t original[TIMER_JOB_BYTES], kept[TIMER_JOB_BYTES];
};

struct scrubber {
    struct recording *recording;
    struct perf_copy *copy;
    /* Ticks help each other within a job, so with a timer its jobs are ours. Else each chunk is. */
    const struct timer_source *timer;
    bool has_trace;
    size_t job_count;
    struct scrub_worker *workers[LIMIT_WORKERS];
};

/* A tracepoint's holds arguments and strings. IBS's holds what the hardware knows of the op. */
static bool has_private_payload(const struct perf_event *event)
{
    return (event->attr.sample_type & PERF_SAMPLE_RAW) && event->attr.type != SYNTHESISED_TYPE &&
           !(event->pmu && text_starts_with(event->pmu, "ibs_"));
}

static bool has_private_fields(const struct perf_event *event)
{
    const uint64_t fields = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_STACK_USER |
                            PERF_SAMPLE_CALLCHAIN;
    return (event->attr.sample_type & fields) || has_private_payload(event);
}

static void remove_words(const struct kept_bytes *bytes, const uint8_t *start, size_t size)
{
    const uint64_t removed = REMOVED_WORD;
    for (size_t at = 0; at < size; at += sizeof removed)
        memcpy(kept_place(bytes, start + at), &removed, min_u64(sizeof removed, size - at));
}

static void remove_registers(const struct kept_bytes *bytes, const struct registers *registers)
{
    remove_words(bytes, registers->values, 8 * (size_t)__builtin_popcountll(registers->mask));
}

static void remove_false_callers(const struct scrub_worker *worker,
                                 const struct perf_sample *sample)
{
    bool is_user = false;
    for (size_t i = 0; i < sample->callchain.count; i++) {
        uint64_t entry = word_at(sample->callchain, i);
        if (entry >= (uint64_t)PERF_CONTEXT_MAX) {
            is_user |= entry == (uint64_t)PERF_CONTEXT_USER;
            i += entry == (uint64_t)PERF_CONTEXT_USER; /* where it was interrupted */
        } else if (is_user && entry &&
                   !refiner_may_return_to(worker->refiner, sample->pid, sample->time, entry)) {
            remove_words(&worker->bytes, sample->callchain.bytes + 8 * i, 8);
        }
    }
}

static void keep_unwound_word(void *bytes, const uint8_t *word)
{
    keep_word(bytes, word, UINT64_MAX);
}

static void scrub_sample(const struct recording *recording, struct scrub_worker *worker,
                         const struct perf_record *record)
{
    const struct kept_bytes *bytes = &worker->bytes;
    const struct perf_event *event = perf_sample_event(recording->file, record);
    struct perf_sample parsed;
    if (!event || !perf_sample_parse(event, record, &parsed)) {
        /* Ones make every id unknown and every count too large, so it stays unreadable. */
        size_t known = min_u64(record->size, event ? event->layout.least_size : 8);
        memset(kept_place(bytes, record->bytes + known), 0xff, record->size - known);
        return;
    }
    remove_registers(bytes, &parsed.user_registers);
    remove_registers(bytes, &parsed.interrupt_registers);
    /* The size before it includes what the kernel did not fill, which holds older samples. */
    if (parsed.user_stack.bytes)
        remove_words(bytes, parsed.user_stack.bytes, load_u64(parsed.user_stack.bytes - 8));
    if (has_private_payload(event))
        memset(kept_place(bytes, parsed.raw.bytes), 0, parsed.raw.size);
    remove_false_callers(worker, &parsed);
    if (!parsed.user_registers.mask && !parsed.interrupt_registers.mask)
        return;
    struct sample sample = {.pid = parsed.pid, .time = parsed.time, .ip = parsed.ip};
    sample.record = record->bytes;
    uint64_t callers[MOST_FRAMES];
    refiner_callers(worker->refiner, &sample, callers, COUNT_OF(callers));
}

/*
 * A trace can carry a pointer from any word to an access. It also takes each word as a whole, so
 * one of which the timer needed a part would give wrong addresses.
 */
static void keep_pointers(const struct recording *recording, const struct kept_bytes *bytes,
                          const struct perf_sample *sample, const uint8_t *words, size_t count)
{
    for (const uint8_t *word = words; count--; word += 8) {
        if (machine_mapping(recording->machine, sample->pid, sample->time, load_u64(word)))
            keep_word(bytes, word, UINT64_MAX);
        else if (load_u64(kept_place(bytes, word)) != load_u64(word))
            remove_words(bytes, word, 8);
    }
}

static void keep_for_trace(const struct recording *recording, const struct kept_bytes *bytes,
                           size_t size)
{
    struct cursor in = cursor_over(bytes->original, size);
    for (struct perf_record record; perf_record_next(&in, &record);) {
        const struct perf_event *event =
            record.type == RECORD_SAMPLE ? perf_sample_event(recording->file, &record) : NULL;
        struct perf_sample sample;
        if (!event || !perf_sample_parse(event, &record, &sample))
            continue;
        const struct registers *sets[] = {&sample.user_registers, &sample.interrupt_registers};
        for (size_t i = 0; i < COUNT_OF(sets); i++)
            keep_pointers(recording, bytes, &sample, sets[i]->values,
                          (size_t)__builtin_popcountll(sets[i]->mask));
        keep_pointers(recording, bytes, &sample, sample.user_stack.bytes,
                      sample.user_stack.size / 8);
    }
}

static struct scrub_worker *worker_at(struct scrubber *scrubber, unsigned index,
                                      struct error *error)
{
    struct scrub_worker *worker = scrubber->workers[index];
    if (worker)
        return worker;
    if (!(worker = scrubber->workers[index] = calloc(1, sizeof *worker))) {
        error_set_memory(error);
        return NULL;
    }
    worker->bytes = (struct kept_bytes){worker->original, worker->kept};
    if (!(worker->refiner = refiner_create(scrubber->recording, error)))
        return NULL;
    refiner_watch_words(worker->refiner, keep_unwound_word, &worker->bytes);
    if (scrubber->timer &&
        !(worker->timer = timer_source_type.worker_create(&scrubber->timer->source, error)))
        return NULL;
    return worker;
}

static bool scrub_job(void *context, unsigned index, size_t number, struct error *error)
{
    struct scrubber *scrubber = context;
    const struct recording *recording = scrubber->recording;
    struct scrub_worker *worker = worker_at(scrubber, index, error);
    if (!worker || (index == 0 && !progress_update(&recording->progress, "removing private data",
                                                   number, scrubber->job_count, error)))
        return false;
    struct timer_job job = scrubber->timer ? scrubber->timer->jobs.items[number]
                                           : (struct timer_job){number, number + 1, 0};
    const struct perf_chunk *first = recording->file->chunks.items + job.first_chunk;
    const struct perf_chunk *end = recording->file->chunks.items + job.end_chunk;
    size_t size = 0;
    for (const struct perf_chunk *chunk = first; chunk < end; chunk++) {
        if (chunk->sample_count && !perf_file_read(recording->file, chunk->stream, chunk->position,
                                                   worker->original + size, chunk->size, error))
            return false;
        size += chunk->sample_count ? chunk->size : 0;
    }
    memcpy(worker->kept, worker->original, size);
    struct cursor in = cursor_over(worker->original, size);
    for (struct perf_record record; perf_record_next(&in, &record);)
        if (record.type == RECORD_SAMPLE)
            scrub_sample(recording, worker, &record);
    if (scrubber->timer && !timer_keep_needed(scrubber->timer, worker->timer, &worker->bytes, size))
        return FAIL_MEMORY(error);
    if (scrubber->has_trace)
        keep_for_trace(recording, &worker->bytes, size);
    size = 0;
    for (const struct perf_chunk *chunk = first; chunk < end; chunk++) {
        if (chunk->sample_count &&
            !perf_copy_replace_chunk(scrubber->copy, chunk, worker->kept + size, error))
            return false;
        size += chunk->sample_count ? chunk->size : 0;
    }
    return true;
}

static bool scrub_samples(struct recording *recording, struct perf_copy *copy, struct error *error)
{
    struct scrubber scrubber = {.recording = recording,
                                .copy = copy,
                                .timer = (const struct timer_source *)recording_ticks(recording),
                                .has_trace = recording_traces_accesses(recording)};
    scrubber.job_count =
        scrubber.timer ? scrubber.timer->jobs.count : recording->file->chunks.count;
    bool ok = pool_run(recording->workers, scrubber.job_count, scrub_job, &scrubber, error);
    for (size_t i = 0; i < COUNT_OF(scrubber.workers); i++) {
        struct scrub_worker *worker = scrubber.workers[i];
        if (worker && worker->refiner)
            refiner_destroy(worker->refiner);
        if (worker)
            timer_source_type.worker_destroy(worker->timer);
        free(worker);
    }
    return ok;
}

bool recording_scrub(struct recording *recording, struct perf_copy *copy, struct error *error)
{
    bool is_private = false;
    VEC_EACH (event, &recording->file->events)
        is_private |= has_private_fields(event);
    return (!is_private ||
            (scrub_samples(recording, copy, error) && perf_copy_wipe_unread(copy, error))) &&
           perf_copy_wipe_arguments(copy, error);
}
