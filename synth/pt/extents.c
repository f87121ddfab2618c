#include <stdlib.h>

#include "base/search.h"
#include "perfdata/sample.h"
#include "synth/pt/streams.h"

enum {
    PADDING = 8,        /* perf pads each buffer to a multiple of this */
    SHORTEST_TAIL = 64, /* all PSBs begin alike, so a shorter one would match any */
    FINGERPRINT = 256,  /* bytes that tell one stretch of trace from another */
};

/* Where the kernel said that a full buffer made it stop tracing. */
struct truncation {
    uint64_t owner; /* a CPU, or else a thread */
    uint64_t offset;
};

typedef VEC(struct truncation) truncation_list;

static bool add_buffers(struct pt_streams *streams, struct error *error)
{
    VEC_EACH (buffer, &streams->file->aux_buffers) {
        struct pt_extent extent = {
            buffer->stream, buffer->queue,     buffer->tid,
            buffer->cpu,    buffer->position,  buffer->size,
            buffer->offset, buffer->reference, .order = streams->extents.count};
        if (extent.size && !VEC_PUSH(&streams->extents, extent))
            return FAIL_MEMORY(error);
    }
    return true;
}

struct id_place {
    uint64_t id;
    uint32_t cpu;
};

struct sample_places {
    struct table queues; /* the owners, in the order of their queues */
    struct table cpus;   /* struct id_place */
};

static bool read_id_index(const struct perf_record *record, struct table *cpus)
{
    struct cursor in = cursor_over(record->bytes + 8, record->size - 8u);
    for (uint64_t count = cursor_u64(&in); count && cursor_left(&in) >= 32; count--) {
        const uint8_t *entry = cursor_take(&in, 32);
        struct id_place *place = table_insert(cpus, &(uint64_t){load_u64(entry)}, NULL);
        if (!place)
            return false;
        place->cpu = (uint32_t)load_u64(entry + 16);
    }
    return true;
}

static bool add_samples_of(struct pt_streams *streams, const struct pt_setup *setup,
                           const struct perf_chunk *chunk, const uint8_t *bytes,
                           struct sample_places *places)
{
    struct cursor records = cursor_over(bytes, chunk->size);
    for (struct perf_record record; perf_record_next(&records, &record);) {
        if (record.type == RECORD_ID_INDEX && !read_id_index(&record, &places->cpus))
            return false;
        const struct perf_event *event =
            record.type == RECORD_SAMPLE ? perf_sample_event(streams->file, &record) : NULL;
        struct perf_sample sample;
        if (!event || !(event->attr.sample_type & PERF_SAMPLE_AUX) ||
            !perf_sample_parse(event, &record, &sample) || !sample.aux.size)
            continue;
        const struct id_place *place = table_find(&places->cpus, &sample.id);
        if (sample.cpu == UNKNOWN_ID && place)
            sample.cpu = place->cpu;
        /* Without the CPU, the id of the event's own instance tells the buffers apart. */
        uint64_t owner = !setup->is_per_cpu         ? sample.tid
                         : sample.cpu != UNKNOWN_ID ? sample.cpu
                                                    : sample.id;
        const void *queue = table_insert(&places->queues, &owner, NULL);
        if (!queue)
            return false;
        struct pt_extent extent = {
            .stream = chunk->stream,
            .queue = (uint32_t)table_index(&places->queues, queue),
            .tid = sample.tid,
            .cpu = setup->is_per_cpu ? sample.cpu : UNKNOWN_ID,
            .position = chunk->position + (uint64_t)(sample.aux.bytes - bytes),
            .size = sample.aux.size,
            .reference = pt_setup_tsc(setup, sample.time),
            .order = sample.time,
        };
        if (!VEC_PUSH(&streams->extents, extent))
            return false;
    }
    return true;
}

static bool add_samples(struct pt_streams *streams, const struct pt_setup *setup,
                        struct error *error)
{
    const struct perf_file *file = streams->file;
    struct sample_places places = {TABLE_OF(uint64_t, uint64_t),
                                   TABLE_OF(struct id_place, uint64_t)};
    uint8_t *bytes = malloc(PERF_CHUNK_CAPACITY);
    bool ok = bytes || FAIL_MEMORY(error);
    for (size_t i = 0; ok && i < file->chunks.count; i++) {
        const struct perf_chunk *chunk = &file->chunks.items[i];
        ok = perf_file_read(file, chunk->stream, chunk->position, bytes, chunk->size, error) &&
             (add_samples_of(streams, setup, chunk, bytes, &places) || FAIL_MEMORY(error));
    }
    free(bytes);
    table_free(&places.queues);
    table_free(&places.cpus);
    return ok;
}

static int by_queue(const void *left, const void *right)
{
    const struct pt_extent *a = left, *b = right;
    if (a->queue != b->queue)
        return compare_u64(a->queue, b->queue);
    return a->order != b->order ? compare_u64(a->order, b->order)
                                : compare_u64(a->position, b->position);
}

/* Whether `size` bytes of two extents are the same, judging by how they begin and end. */
static bool same_trace(const struct pt_streams *streams, size_t earlier, uint64_t start,
                       uint64_t later_start, uint64_t size, bool *same, struct error *error)
{
    uint8_t a[FINGERPRINT], b[FINGERPRINT];
    size_t part = min_u64(size, FINGERPRINT);
    const uint64_t places[] = {0, size - part};
    *same = true;
    for (size_t i = 0; *same && i < COUNT_OF(places); i++) {
        if (!pt_streams_read(streams, earlier, start + places[i], a, part, error) ||
            !pt_streams_read(streams, earlier + 1, later_start + places[i], b, part, error))
            return false;
        *same = memcmp(a, b, part) == 0;
    }
    return true;
}

/* A snapshot's last PSB, and its size without the padding. `*psb` is that size if it has none. */
static bool find_tail(struct pt_psb_search *search, const struct pt_streams *streams, size_t index,
                      uint64_t *psb, uint64_t *size, struct error *error)
{
    uint8_t last[PADDING];
    uint64_t whole = streams->extents.items[index].size;
    size_t count = min_u64(whole, PADDING - 1);
    if (!pt_streams_read(streams, index, whole - count, last, count, error))
        return false;
    for (*size = whole; count && !last[count - 1]; count--)
        --*size;
    *psb = *size;
    pt_psb_search_start(search, streams, index, *size);
    for (uint64_t offset; pt_psb_search_next(search, &offset, error); *psb = offset)
        if (*size - offset < SHORTEST_TAIL)
            return true;
    return false;
}

/* How many bytes at the start of the next extent repeat this one, which then gets `*size`. */
static bool find_overlap(struct pt_psb_search *search, const struct pt_streams *streams,
                         size_t index, uint64_t *size, uint64_t *overlap, struct error *error)
{
    uint64_t psb, later_size = streams->extents.items[index + 1].size;
    *overlap = 0;
    if (!find_tail(search, streams, index, &psb, size, error))
        return false;
    uint64_t tail = *size - psb;
    pt_psb_search_start(search, streams, index + 1, later_size);
    for (uint64_t offset; tail && !*overlap;) {
        bool same;
        if (!pt_psb_search_next(search, &offset, error))
            return false;
        if (later_size - offset < tail)
            break;
        if (!same_trace(streams, index, psb, offset, tail, &same, error))
            return false;
        *overlap = same ? offset + tail : 0;
    }
    return true;
}

/* Last to first, so that each is compared with the whole of the one before. */
static bool join_snapshots(struct pt_streams *streams, struct error *error)
{
    struct pt_psb_search *search = malloc(sizeof *search);
    struct pt_extent *extents = streams->extents.items;
    bool ok = search || FAIL_MEMORY(error);
    for (size_t i = streams->extents.count; ok && i--;) {
        uint64_t size = 0, overlap = 0;
        if (i && extents[i - 1].queue == extents[i].queue)
            ok = find_overlap(search, streams, i - 1, &size, &overlap, error);
        extents[i].starts_run = !overlap;
        if (!overlap)
            continue;
        extents[i - 1].size = size;
        extents[i].position += overlap;
        extents[i].offset += overlap;
        extents[i].size -= overlap;
    }
    free(search);
    return ok;
}

static void join_buffers(struct pt_streams *streams)
{
    struct pt_extent *extents = streams->extents.items;
    for (size_t i = 0; i < streams->extents.count; i++) {
        extents[i].starts_run = !i || extents[i - 1].queue != extents[i].queue;
        if (extents[i].starts_run || extents[i].offset <= extents[i - 1].offset)
            continue;
        uint64_t distance = extents[i].offset - extents[i - 1].offset;
        if (distance > extents[i - 1].size)
            extents[i].starts_run = extents[i - 1].ends_in_loss = true;
        else if (extents[i - 1].size - distance < PADDING)
            extents[i - 1].size = distance; /* a packet may straddle the two */
    }
}

static uint64_t owner_of(const struct pt_setup *setup, uint32_t cpu, uint32_t tid)
{
    return setup->is_per_cpu ? cpu : tid;
}

static int by_place(const void *left, const void *right)
{
    const struct truncation *a = left, *b = right;
    return a->owner != b->owner ? compare_u64(a->owner, b->owner)
                                : compare_u64(a->offset, b->offset);
}

static size_t first_after(const truncation_list *list, struct truncation place)
{
    size_t low = 0;
    SEARCH_PAST(low, list->count, by_place(&list->items[low], &place) <= 0);
    return low;
}

/* Makes no more splits than there are truncations, whatever offsets the buffers claim. */
static bool split_extents(struct pt_streams *streams, const struct pt_setup *setup,
                          const truncation_list *list)
{
    struct pt_streams old = *streams;
    bool ok = true, follows_loss = false;
    size_t splits = 0;
    streams->extents = (struct pt_streams){0}.extents;
    VEC_EACH (rest, &old.extents) {
        uint64_t owner = owner_of(setup, rest->cpu, rest->tid);
        rest->starts_run |= follows_loss;
        for (size_t i = first_after(list, (struct truncation){owner, rest->offset});
             ok && i < list->count && splits < list->count && list->items[i].owner == owner &&
             list->items[i].offset - rest->offset <= rest->size;
             i++, splits++) {
            struct pt_extent head = *rest;
            head.size = list->items[i].offset - rest->offset;
            head.ends_in_loss = rest->starts_run = true;
            ok = !head.size || VEC_PUSH(&streams->extents, head);
            rest->position += head.size;
            rest->offset += head.size;
            rest->size -= head.size;
        }
        follows_loss = !rest->size;
        ok = ok && (!rest->size || VEC_PUSH(&streams->extents, *rest));
    }
    VEC_FREE(&old.extents);
    return ok;
}

static bool split_at_truncations(struct pt_streams *streams, const struct pt_setup *setup)
{
    truncation_list list = {0};
    bool ok = true;
    VEC_EACH (record, &streams->file->sideband)
        if (ok && record->type == RECORD_AUX && (record->aux.flags & PERF_AUX_FLAG_TRUNCATED))
            ok = VEC_PUSH(&list, (struct truncation){owner_of(setup, record->cpu, record->tid),
                                                     record->aux.offset + record->aux.size});
    VEC_SORT(&list, by_place);
    ok = ok && (!list.count || split_extents(streams, setup, &list));
    VEC_FREE(&list);
    return ok;
}

bool pt_extents_gather(struct pt_streams *streams, const struct pt_setup *setup,
                       struct error *error)
{
    bool is_sampled = false;
    VEC_EACH (event, &streams->file->events)
        is_sampled |= (event->attr.sample_type & PERF_SAMPLE_AUX) && event->sample_count;
    is_sampled &= !streams->file->aux_buffers.count;
    if (!(is_sampled ? add_samples(streams, setup, error) : add_buffers(streams, error)))
        return false;
    VEC_SORT(&streams->extents, by_queue);
    if (is_sampled || setup->is_snapshot)
        return join_snapshots(streams, error);
    join_buffers(streams);
    return split_at_truncations(streams, setup) || FAIL_MEMORY(error);
}
