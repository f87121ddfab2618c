/* G and L: one pass over the trace notes the call stack and last branches at each recorded sample.
 */
#include "base/search.h"
#include "synth/pt/state.h"

#ifdef HAVE_LIBIPT
#include <stdlib.h>

struct sample_key {
    uint64_t time, ip, tid;
};

struct annotation {
    struct sample_key key;
    struct words callchain, branches;
};

struct sampled_moment {
    uint32_t owner; /* the CPU or thread whose trace covers it */
    struct sample_key key;
};

struct annotation_pass {
    struct pt_source *source;
    VEC(struct sampled_moment) moments; /* by owner and time */
    size_t next;
    uint32_t owner;
};

static int by_owner(const void *left, const void *right)
{
    const struct sampled_moment *a = left, *b = right;
    return a->owner != b->owner ? compare_u64(a->owner, b->owner)
                                : compare_u64(a->key.time, b->key.time);
}

static bool add_moments(struct annotation_pass *pass, const uint8_t *bytes, size_t size)
{
    struct cursor records = cursor_over(bytes, size);
    for (struct perf_record record; perf_record_next(&records, &record);) {
        const struct perf_event *event =
            record.type == RECORD_SAMPLE ? perf_sample_event(pass->source->recording->file, &record)
                                         : NULL;
        struct perf_sample sample;
        if (!event || !perf_sample_parse(event, &record, &sample) || !sample.time)
            continue;
        struct sampled_moment moment = {pass->source->setup.is_per_cpu ? sample.cpu : sample.tid,
                                        {sample.time, sample.ip, sample.tid}};
        if (!VEC_PUSH(&pass->moments, moment))
            return false;
    }
    return true;
}

static bool list_moments(struct annotation_pass *pass, struct error *error)
{
    const struct perf_file *file = pass->source->recording->file;
    uint8_t *bytes = malloc(PERF_CHUNK_CAPACITY);
    bool ok = bytes || FAIL_MEMORY(error);
    VEC_EACH (chunk, &file->chunks)
        if (ok && chunk->sample_count)
            ok = perf_file_read(file, chunk->stream, chunk->position, bytes, chunk->size, error) &&
                 (add_moments(pass, bytes, chunk->size) || FAIL_MEMORY(error));
    free(bytes);
    VEC_SORT(&pass->moments, by_owner);
    return ok;
}

static bool keep_words(struct arena *arena, struct words from, struct words *to)
{
    if (from.count)
        *to = (struct words){arena_copy(arena, from.bytes, from.count, 8), from.count};
    return !from.count || to->bytes;
}

static void annotate_before(struct pt_worker *worker, uint64_t time)
{
    struct annotation_pass *pass = worker->context;
    struct pt_annotations *annotations = &pass->source->annotations;
    for (; pass->next < pass->moments.count; pass->next++) {
        const struct sampled_moment *moment = &pass->moments.items[pass->next];
        if (moment->owner != pass->owner || moment->key.time >= time)
            return;
        if (moment->key.tid != worker->now->tid)
            continue;
        struct sample_detail detail = {0};
        bool was_in_kernel = worker->now->in_kernel;
        worker->now->in_kernel =
            machine_is_kernel_address(pass->source->recording->machine, moment->key.ip);
        flow_history(worker->flow, moment->key.ip, &detail);
        worker->now->in_kernel = was_in_kernel;
        struct annotation *entry = table_insert(&annotations->by_sample, &moment->key, NULL);
        worker->out_of_memory |=
            !entry || !keep_words(&annotations->arena, detail.callchain, &entry->callchain) ||
            !keep_words(&annotations->arena, detail.branches, &entry->branches);
    }
}

static size_t first_moment(const struct annotation_pass *pass)
{
    size_t low = 0;
    SEARCH_PAST(low, pass->moments.count, pass->moments.items[low].owner < pass->owner);
    return low;
}

static bool run_queues(struct annotation_pass *pass, struct error *error)
{
    const struct pt_source *source = pass->source;
    const struct pt_streams *streams = &source->streams;
    struct flow_plan plan = {.itrace = source->plan.itrace, .arch = source->plan.arch};
    plan.itrace.letters = (itrace_has(&source->plan.itrace, 'G') ? itrace_bit('g') : 0) |
                          (itrace_has(&source->plan.itrace, 'L') ? itrace_bit('l') : 0);
    struct pt_worker *worker = pt_worker_create(source, &plan, error);
    if (!worker)
        return false;
    worker->before_time = annotate_before;
    worker->context = pass;
    bool ok = true;
    for (struct pt_job job = {0}; ok && job.end_piece < streams->pieces.count;) {
        struct sample_sink nowhere = {0};
        const struct pt_extent *extent = pt_extent_of(streams, job.end_piece);
        job.first_piece = job.end_piece;
        while (job.end_piece < streams->pieces.count &&
               pt_extent_of(streams, job.end_piece)->queue == extent->queue)
            job.end_piece++;
        pass->owner = source->setup.is_per_cpu ? extent->cpu : extent->tid;
        pass->next = first_moment(pass);
        ok = progress_update(&source->recording->progress, "Rebuilding call stacks",
                             job.first_piece, streams->pieces.count, error) &&
             pt_worker_run(worker, job, &nowhere, error);
    }
    pt_worker_destroy(worker);
    return ok;
}

bool pt_annotations_build(struct pt_source *source, struct error *error)
{
    struct recording *recording = source->recording;
    uint64_t added = (itrace_has(&source->plan.itrace, 'G') ? PERF_SAMPLE_CALLCHAIN : 0) |
                     (itrace_has(&source->plan.itrace, 'L') ? PERF_SAMPLE_BRANCH_STACK : 0);
    if (!added)
        return true;
    if (!source->setup.has_time) {
        warnings_add(&recording->warnings, "--itrace: G and L need a trace with timestamps.");
        return true;
    }
    source->annotations.by_sample = TABLE_OF(struct annotation, struct sample_key);
    VEC_EACH (event, &recording->events)
        if (event->recorded && event->recorded->sample_count)
            event->attr.sample_type |= added;
    struct annotation_pass pass = {.source = source};
    bool ok = list_moments(&pass, error) && (!pass.moments.count || run_queues(&pass, error));
    VEC_FREE(&pass.moments);
    return ok;
}

void pt_annotations_free(struct pt_source *source)
{
    VEC_EACH (event, &source->recording->events)
        if (event->recorded)
            event->attr = event->recorded->attr;
    table_free(&source->annotations.by_sample);
    arena_free(&source->annotations.arena);
}

void pt_annotations_add(const struct source *source, const struct sample *sample,
                        struct sample_detail *detail)
{
    const struct pt_source *pt = (const struct pt_source *)source;
    const struct table *table = &pt->annotations.by_sample;
    struct sample_key key = {sample->time, sample->ip, sample->tid};
    const struct annotation *entry = table->count ? table_find(table, &key) : NULL;
    if (entry && !detail->callchain.count)
        detail->callchain = entry->callchain;
    if (entry && !detail->branches.count)
        detail->branches = entry->branches;
    /* Where the trace knows no caller, the chain is the sample's own place. */
    if (!detail->callchain.count && itrace_has(&pt->plan.itrace, 'G'))
        detail->callchain = (struct words){(const uint8_t *)&sample->ip, 1};
}
#endif
