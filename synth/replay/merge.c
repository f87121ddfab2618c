/*
 * Merges all jobs by time. A lane is a sequence of jobs whose samples ascend: one queue of a
 * source, or a single job that belongs to none. Equal times go to the lower lane, so the order
 * does not depend on the threads, and traces without time come queue by queue.
 */
#include <stdlib.h>

#include "synth/replay/producers.h"

struct planned_job {
    uint64_t first_time, likely_time;
    uint32_t source, queue;
    size_t number;
    struct job_run *run;
    bool was_started;
};

struct lane {
    size_t job, end; /* into the plan */
    bool is_open;
    const struct sample *next, *last; /* what is left of the current block */
    const char *text;                 /* that block's */
};

/* A lane with the time of its next sample or, unopened, the earliest that can be; or a job. */
struct turn {
    uint64_t time;
    size_t index;
};

struct merge {
    struct recording *recording;
    struct sample_sink *sink;
    const struct sample_renderer *renderer; /* or NULL */
    struct producers *producers;
    VEC(struct planned_job) plan;
    VEC(struct lane) lanes;
    VEC(struct turn) heap;
    VEC(struct turn) upcoming; /* the jobs in the order in which they should be needed */
    size_t next_upcoming, started_early, finished;
    uint64_t to_skip; /* synthesised samples, for --itrace=sN */
};

static int order_jobs(const void *a, const void *b)
{
    const struct planned_job *first = a, *second = b;
    int order = compare_u64(first->source, second->source);
    order = order ? order : compare_u64(first->queue, second->queue);
    return order ? order : compare_u64(first->number, second->number);
}

static int order_turns(const void *a, const void *b)
{
    const struct turn *first = a, *second = b;
    int order = compare_u64(first->time, second->time);
    return order ? order : compare_u64(first->index, second->index);
}

static bool list_jobs(struct merge *merge)
{
    for (uint32_t i = 0; i < merge->recording->sources.count; i++) {
        const struct source *source = merge->recording->sources.items[i];
        for (size_t number = 0; number < source->job_count; number++) {
            struct source_job job = source->type->describe_job(source, number);
            if (!VEC_PUSH(&merge->plan, (struct planned_job){job.first_time, job.likely_time, i,
                                                             job.queue, number, NULL, false}))
                return false;
        }
    }
    VEC_SORT(&merge->plan, order_jobs);
    return true;
}

static bool make_lanes(struct merge *merge)
{
    uint64_t time = 0;
    for (size_t i = 0; i < merge->plan.count; i++) {
        const struct planned_job *job = &merge->plan.items[i];
        if (i && job->queue != UNKNOWN_ID && job->queue == job[-1].queue &&
            job->source == job[-1].source) {
            merge->lanes.items[merge->lanes.count - 1].end++;
            time = max_u64(time, job->first_time);
        } else {
            time = job->first_time;
            if (!VEC_PUSH(&merge->heap, (struct turn){time, merge->lanes.count}) ||
                !VEC_PUSH(&merge->lanes, (struct lane){.job = i, .end = i + 1}))
                return false;
        }
        if (!VEC_PUSH(&merge->upcoming, (struct turn){max_u64(time, job->likely_time), i}))
            return false;
    }
    VEC_SORT(&merge->heap, order_turns); /* a sorted array is a heap */
    VEC_SORT(&merge->upcoming, order_turns);
    return true;
}

static inline bool is_before(struct turn a, struct turn b)
{
    return a.time < b.time || (a.time == b.time && a.index < b.index);
}

static void sink_top(struct merge *merge)
{
    struct turn *heap = merge->heap.items, moving = heap[0];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < merge->heap.count; at = child) {
        child += child + 1 < merge->heap.count && is_before(heap[child + 1], heap[child]);
        if (!is_before(heap[child], moving))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

static bool start_job(struct merge *merge, struct planned_job *job, struct error *error)
{
    job->was_started = true;
    job->run = producers_start(merge->producers, job->source, job->number, job->queue == UNKNOWN_ID,
                               error);
    return job->run;
}

/* Starts the lane's next job, and some that will be needed soon, to keep all cores decoding. */
static bool open_lane(struct merge *merge, struct lane *lane, struct error *error)
{
    struct planned_job *job = &merge->plan.items[lane->job];
    lane->is_open = true;
    if (job->was_started)
        merge->started_early--;
    else if (!start_job(merge, job, error))
        return false;
    while (merge->started_early < 2 * ((size_t)merge->recording->workers - 1) &&
           merge->next_upcoming < merge->upcoming.count) {
        job = &merge->plan.items[merge->upcoming.items[merge->next_upcoming++].index];
        if (job->was_started)
            continue;
        if (!start_job(merge, job, error))
            return false;
        merge->started_early++;
    }
    return true;
}

/* Gives the top lane its next block or its next job, or takes it off the heap. */
static bool refill_top(struct merge *merge, struct lane *lane, struct error *error)
{
    struct turn *top = merge->heap.items;
    struct job_run *run = merge->plan.items[lane->job].run;
    const struct sample_block *block = job_run_next(run);
    if (block) {
        lane->next = block->samples.items;
        lane->last = lane->next + block->samples.count;
        lane->text = block->text.bytes;
        top->time = lane->next->time;
        return true;
    }
    lane->is_open = false;
    if (++lane->job < lane->end)
        top->time = merge->plan.items[lane->job].first_time;
    else
        *top = merge->heap.items[--merge->heap.count];
    return job_run_finish(run, &merge->sink->counts, error) &&
           progress_update(&merge->recording->progress, "Decoding", ++merge->finished,
                           merge->plan.count, error);
}

/* Pieces that lie together go out together. */
static bool write_pieces(struct merge *merge, const char *text, const struct sample *piece,
                         const struct sample *end, struct error *error)
{
    while (piece < end) {
        uint64_t start = piece->address, size = 0;
        for (; piece < end && piece->address == start + size; piece++)
            size += piece->period;
        if (!merge->renderer->write(merge->sink, text + start, size, error))
            return false;
    }
    return true;
}

/* Delivers from the top lane as long as no other has anything earlier. */
static bool deliver_top(struct merge *merge, struct lane *lane, struct error *error)
{
    struct turn *heap = merge->heap.items, rival = {UINT64_MAX, SIZE_MAX};
    for (size_t child = 1; child <= 2 && child < merge->heap.count; child++)
        if (is_before(heap[child], rival))
            rival = heap[child];
    const struct sample *first = lane->next, *end = first + 1;
    const struct sample *limit = first + min_u64((uint64_t)(lane->last - first), SAMPLE_BATCH);
    bool is_skipped =
        merge->to_skip && first->kind != SAMPLE_ERROR && !(first->flags & SAMPLE_RECORDED);
    if (merge->to_skip)
        limit = end;
    merge->to_skip -= is_skipped;
    if (is_before((struct turn){limit[-1].time, heap->index}, rival))
        end = limit;
    while (end < limit && is_before((struct turn){end->time, heap->index}, rival))
        end++;
    lane->next = end;
    if (end < lane->last)
        heap->time = end->time;
    if (merge->renderer)
        return write_pieces(merge, lane->text, first, end, error);
    return is_skipped || merge->sink->deliver(merge->sink, first, (size_t)(end - first), error);
}

static bool run_merge(struct merge *merge, struct error *error)
{
    while (merge->heap.count) {
        struct lane *lane = &merge->lanes.items[merge->heap.items->index];
        if (!(lane->is_open ? deliver_top(merge, lane, error) : open_lane(merge, lane, error)))
            return false;
        if (lane->next == lane->last && !refill_top(merge, lane, error))
            return false;
        sink_top(merge);
    }
    return true;
}

bool recording_render(struct recording *recording, struct sample_sink *sink,
                      const struct sample_renderer *renderer, struct error *error)
{
    struct merge merge = {.recording = recording,
                          .sink = sink,
                          .renderer = renderer,
                          .to_skip = renderer ? 0 : recording->itrace.skip,
                          .producers = producers_create(recording, sink, renderer)};
    bool ok = merge.producers && list_jobs(&merge) && make_lanes(&merge) ? run_merge(&merge, error)
                                                                         : FAIL_MEMORY(error);
    producers_destroy(merge.producers);
    VEC_FREE(&merge.plan);
    VEC_FREE(&merge.lanes);
    VEC_FREE(&merge.heap);
    VEC_FREE(&merge.upcoming);
    return ok;
}

bool recording_replay(struct recording *recording, struct sample_sink *sink, struct error *error)
{
    return recording_render(recording, sink, NULL, error);
}
