#include "synth/replay/producers.h"

#include <stdlib.h>

enum {
    BLOCK_SAMPLES = 2 * SAMPLE_BATCH,
    BLOCK_TEXT = 24 * 1024,
    BLOCK_BUDGET = 512, /* shared by the open runs, though each may have one block ready */
    WAKE_BLOCKS = 16,   /* waking the consumer for less costs more than it gains */
    THREAD_STACK_SIZE = 2 << 20,
};

struct job_run {
    struct sample_sink sink; /* first, so that the sink leads back here */
    struct producers *producers;
    size_t source, job, slot;
    bool needs_sorting;
    struct sample_block *filling; /* the job's thread's own */
    void *rendering;              /* likewise: the renderer's state */
    struct sample_block *taken;   /* the consumer's own */
    /* Under the lock. */
    struct job_run *next_waiting;
    struct sample_block *ready, *last_ready;
    size_t ready_count;
    bool is_blocked, is_done, succeeded;
    pthread_cond_t has_room;
    struct error error;
};

typedef VEC(void *) worker_list;

struct producers {
    const struct recording *recording;
    struct sample_sink *sink;
    const struct sample_renderer *renderer;
    uint32_t kinds;
    bool with_records;
    VEC(pthread_t) threads;
    pthread_mutex_t lock;
    pthread_cond_t has_work, has_blocks;
    VEC(struct job_run *) runs;
    struct job_run *waiting, *last_waiting; /* for a thread */
    size_t unfinished;                      /* runs that have or need a thread */
    const struct job_run *awaited;          /* by the consumer */
    struct sample_block *spare_blocks;
    worker_list *spare_workers; /* by source */
    worker_list spare_renderings;
    bool is_stopping;
};

static void wake_consumer(struct job_run *run)
{
    if (run->producers->awaited == run)
        pthread_cond_signal(&run->producers->has_blocks);
}

static void publish(struct job_run *run)
{
    *(run->ready ? &run->last_ready->next : &run->ready) = run->filling;
    run->last_ready = run->filling;
    run->ready_count++;
    run->filling = NULL;
}

static void take_spare_block(struct job_run *run)
{
    struct producers *producers = run->producers;
    if ((run->filling = producers->spare_blocks)) {
        producers->spare_blocks = run->filling->next;
        run->filling->next = NULL;
    }
}

/* Publishes the full block and waits for room. False if the replay has ended. */
static bool hand_over(struct job_run *run)
{
    struct producers *producers = run->producers;
    pthread_mutex_lock(&producers->lock);
    publish(run);
    run->is_blocked = run->ready_count * producers->runs.count >= BLOCK_BUDGET;
    if (run->is_blocked || run->ready_count >= WAKE_BLOCKS)
        wake_consumer(run);
    while (run->is_blocked && !producers->is_stopping)
        pthread_cond_wait(&run->has_room, &producers->lock);
    take_spare_block(run);
    bool goes_on = !producers->is_stopping;
    pthread_mutex_unlock(&producers->lock);
    return goes_on;
}

static bool is_full(const struct sample_block *block, size_t coming)
{
    return block->samples.count + coming > BLOCK_SAMPLES || block->text.size >= BLOCK_TEXT;
}

static bool collect(struct sample_sink *sink, const struct sample *samples, size_t count,
                    struct error *error)
{
    struct job_run *run = (struct job_run *)sink;
    const struct sample_renderer *renderer = run->producers->renderer;
    if (run->filling && !run->needs_sorting && is_full(run->filling, count) && !hand_over(run))
        return FAIL(error, ERROR_CANCELLED, "cancelled");
    if (!run->filling && !(run->filling = calloc(1, sizeof *run->filling)))
        return FAIL_MEMORY(error);
    return (renderer ? block_render(run->filling, samples, count, renderer, run->rendering)
                     : block_append(run->filling, samples, count, run->producers->with_records)) ||
           FAIL_MEMORY(error);
}

static bool produce(struct job_run *run, const struct source *source, void **worker)
{
    const struct source_type *type = source->type;
    const struct sample_renderer *renderer = run->producers->renderer;
    if (renderer && !run->rendering && !(run->rendering = renderer->create(run->producers->sink)))
        return FAIL_MEMORY(&run->error);
    if (!*worker && type->worker_create && !(*worker = type->worker_create(source, &run->error)))
        return false;
    return type->run_job(source, *worker, run->job, &run->sink, &run->error) &&
           (!run->needs_sorting || !run->filling || block_sort(run->filling) ||
            FAIL_MEMORY(&run->error));
}

static void *take_spare(worker_list *spares)
{
    return spares->count ? spares->items[--spares->count] : NULL;
}

/* Called, and returns, with the lock held. */
static void perform(struct producers *producers, struct job_run *run)
{
    const struct source *source = producers->recording->sources.items[run->source];
    worker_list *spares = &producers->spare_workers[run->source];
    void *worker = take_spare(spares);
    run->rendering = take_spare(&producers->spare_renderings);
    take_spare_block(run);
    pthread_mutex_unlock(&producers->lock);
    bool succeeded = produce(run, source, &worker);
    pthread_mutex_lock(&producers->lock);
    if (worker && !VEC_PUSH(spares, worker))
        source->type->worker_destroy(worker);
    if (run->rendering && !VEC_PUSH(&producers->spare_renderings, run->rendering))
        producers->renderer->destroy(run->rendering);
    if (run->filling && run->filling->samples.count)
        publish(run);
    run->succeeded = succeeded;
    run->is_done = true;
    producers->unfinished--;
    wake_consumer(run);
}

static void *serve(void *argument)
{
    struct producers *producers = argument;
    pthread_mutex_lock(&producers->lock);
    while (!producers->is_stopping) {
        struct job_run *run = producers->waiting;
        if (run) {
            producers->waiting = run->next_waiting;
            perform(producers, run);
        } else {
            pthread_cond_wait(&producers->has_work, &producers->lock);
        }
    }
    pthread_mutex_unlock(&producers->lock);
    return NULL;
}

static bool add_thread(struct producers *producers, struct error *error)
{
    pthread_attr_t attributes;
    if (!VEC_RESERVE(&producers->threads, producers->threads.count + 1) ||
        pthread_attr_init(&attributes) != 0)
        return FAIL_MEMORY(error);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
    int failure = pthread_create(&producers->threads.items[producers->threads.count], &attributes,
                                 serve, producers);
    pthread_attr_destroy(&attributes);
    if (failure)
        return FAIL(error, ERROR_SYSTEM,
                    "cannot start thread %zu to merge the traces (%s); raise 'ulimit -u'",
                    producers->threads.count + 1, strerror(failure));
    producers->threads.count++;
    return true;
}

struct producers *producers_create(const struct recording *recording, struct sample_sink *sink,
                                   const struct sample_renderer *renderer)
{
    struct producers *producers = malloc(sizeof *producers);
    worker_list *spares = calloc(recording->sources.count + 1, sizeof *spares);
    if (!producers || !spares) {
        free(producers);
        free(spares);
        return NULL;
    }
    *producers = (struct producers){.recording = recording,
                                    .sink = sink,
                                    .renderer = renderer,
                                    .kinds = sink->kinds,
                                    .with_records = !sink->ignores_records,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .has_work = PTHREAD_COND_INITIALIZER,
                                    .has_blocks = PTHREAD_COND_INITIALIZER,
                                    .spare_workers = spares};
    return producers;
}

static void free_run(struct job_run *run)
{
    blocks_free(run->filling);
    blocks_free(run->ready);
    blocks_free(run->taken);
    pthread_cond_destroy(&run->has_room);
    free(run);
}

void producers_destroy(struct producers *producers)
{
    if (!producers)
        return;
    pthread_mutex_lock(&producers->lock);
    producers->is_stopping = true;
    pthread_cond_broadcast(&producers->has_work);
    VEC_EACH (run, &producers->runs)
        pthread_cond_signal(&(*run)->has_room);
    pthread_mutex_unlock(&producers->lock);
    VEC_EACH (thread, &producers->threads)
        pthread_join(*thread, NULL);
    VEC_EACH (run, &producers->runs)
        free_run(*run);
    for (size_t i = 0; i < producers->recording->sources.count; i++) {
        VEC_EACH (worker, &producers->spare_workers[i])
            producers->recording->sources.items[i]->type->worker_destroy(*worker);
        VEC_FREE(&producers->spare_workers[i]);
    }
    VEC_EACH (rendering, &producers->spare_renderings)
        producers->renderer->destroy(*rendering);
    VEC_FREE(&producers->spare_renderings);
    blocks_free(producers->spare_blocks);
    VEC_FREE(&producers->threads);
    VEC_FREE(&producers->runs);
    free(producers->spare_workers);
    free(producers);
}

struct job_run *producers_start(struct producers *producers, size_t source, size_t job,
                                bool needs_sorting, struct error *error)
{
    struct job_run *run = malloc(sizeof *run);
    if (!run) {
        error_set_memory(error);
        return NULL;
    }
    uint32_t repeated =
        producers->recording->sources.items[source]->repeats_trace ? 1u << SAMPLE_MEMORY : 0;
    *run = (struct job_run){.sink = {.kinds = producers->kinds & ~repeated,
                                     .deliver = collect,
                                     .ignores_records = !producers->with_records},
                            .producers = producers,
                            .source = source,
                            .job = job,
                            .slot = producers->runs.count,
                            .needs_sorting = needs_sorting,
                            .has_room = PTHREAD_COND_INITIALIZER};
    pthread_mutex_lock(&producers->lock);
    /* Any thread may be waiting for the consumer, so each unfinished run needs its own. */
    bool ok = (producers->unfinished < producers->threads.count || add_thread(producers, error)) &&
              (VEC_PUSH(&producers->runs, run) || FAIL_MEMORY(error));
    if (ok) {
        *(producers->waiting ? &producers->last_waiting->next_waiting : &producers->waiting) = run;
        producers->last_waiting = run;
        producers->unfinished++;
        pthread_cond_signal(&producers->has_work);
    }
    pthread_mutex_unlock(&producers->lock);
    if (ok)
        return run;
    free_run(run);
    return NULL;
}

static void recycle(struct producers *producers, struct sample_block *block)
{
    arena_free(&block->copies);
    block->samples.count = 0;
    buffer_truncate(&block->text, 0);
    pthread_mutex_lock(&producers->lock);
    block->next = producers->spare_blocks;
    producers->spare_blocks = block;
    pthread_mutex_unlock(&producers->lock);
}

const struct sample_block *job_run_next(struct job_run *run)
{
    struct producers *producers = run->producers;
    struct sample_block *used = run->taken;
    if (used && used->next) {
        run->taken = used->next;
    } else {
        pthread_mutex_lock(&producers->lock);
        producers->awaited = run;
        while (!run->ready && !run->is_done)
            pthread_cond_wait(&producers->has_blocks, &producers->lock);
        producers->awaited = NULL;
        run->taken = run->ready;
        run->ready = NULL;
        run->ready_count = 0;
        run->is_blocked = false;
        pthread_cond_signal(&run->has_room);
        pthread_mutex_unlock(&producers->lock);
    }
    if (used)
        recycle(producers, used);
    return run->taken;
}

bool job_run_finish(struct job_run *run, struct scan_counts *counts, struct error *error)
{
    struct producers *producers = run->producers;
    pthread_mutex_lock(&producers->lock);
    struct job_run *moved = producers->runs.items[--producers->runs.count];
    producers->runs.items[moved->slot = run->slot] = moved;
    pthread_mutex_unlock(&producers->lock);
    counts->decode_errors += run->sink.counts.decode_errors;
    counts->lost += run->sink.counts.lost;
    counts->resolved += run->sink.counts.resolved;
    counts->unresolved += run->sink.counts.unresolved;
    bool succeeded = run->succeeded;
    if (!succeeded)
        *error = run->error;
    free_run(run);
    return succeeded;
}
