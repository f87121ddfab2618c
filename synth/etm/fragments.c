/* Matches the AUX records, which say what a sink wrote and when, with the AUX buffers. */
#include <inttypes.h>

#include "synth/etm/trace.h"

enum {
    FLAG_RAW = 0x100,
};

/* A stretch of the byte stream of one CPU, or of one thread. */
struct stretch {
    uint32_t owner;
    uint64_t start, end;
    const struct aux_buffer *buffer;      /* either this... */
    const struct sideband_record *record; /* ...or this */
    bool is_claimed;
};

typedef VEC(struct stretch) stretches;

static int order_stretches(const void *left, const void *right)
{
    const struct stretch *a = left, *b = right;
    if (a->owner != b->owner)
        return compare_u64(a->owner, b->owner);
    if (a->start != b->start)
        return compare_u64(a->start, b->start);
    if (a->end != b->end)
        return compare_u64(a->end, b->end);
    return a->buffer ? (a->buffer > b->buffer) - (a->buffer < b->buffer)
                     : (a->record > b->record) - (a->record < b->record);
}

/* Padding, and snapshots taken in quick succession, reach into the next stretch. */
static void sort_and_trim(stretches *list)
{
    VEC_SORT(list, order_stretches);
    for (size_t i = 1; i < list->count; i++)
        if (list->items[i - 1].owner == list->items[i].owner)
            list->items[i - 1].end = min_u64(list->items[i - 1].end, list->items[i].start);
}

static bool list_stretches(const struct etm_trace *trace, stretches *buffers, stretches *records)
{
    const struct perf_file *file = trace->recording->file;
    VEC_EACH (buffer, &file->aux_buffers) {
        struct stretch stretch = {.owner = trace->is_per_thread ? buffer->tid : buffer->cpu,
                                  .start = buffer->offset,
                                  .end = add_saturating(buffer->offset, buffer->size),
                                  .buffer = buffer};
        if (buffer->size && !VEC_PUSH(buffers, stretch))
            return false;
    }
    VEC_EACH (record, &file->sideband) {
        if (record->type != RECORD_AUX || !record->aux.size)
            continue;
        uint64_t offset = record->aux.offset, size = record->aux.size;
        bool gives_end = record->aux.flags & PERF_AUX_FLAG_OVERWRITE;
        struct stretch stretch = {.owner = trace->is_per_thread ? record->tid : record->cpu,
                                  .start = gives_end ? offset - min_u64(offset, size) : offset,
                                  .end = gives_end ? offset : add_saturating(offset, size),
                                  .record = record};
        if (!VEC_PUSH(records, stretch))
            return false;
    }
    sort_and_trim(buffers);
    sort_and_trim(records);
    return true;
}

static bool add_extent(struct etm_trace *trace, struct etm_fragment *fragment,
                       const struct stretch *buffer, uint64_t start, uint64_t end)
{
    struct etm_extent extent = {buffer->buffer->stream,
                                buffer->buffer->position + (start - buffer->start), end - start};
    if (!fragment->extent_count++)
        fragment->first_extent = trace->extents.count;
    fragment->size += extent.size;
    return VEC_PUSH(&trace->extents, extent);
}

static bool add_fragment(struct etm_trace *trace, struct etm_fragment fragment)
{
    fragment.unit = etm_unit_of_cpu(trace, fragment.cpu);
    fragment.sink =
        fragment.unit == UNKNOWN_ID ? UNKNOWN_ID : trace->units.items[fragment.unit].sink;
    return !fragment.extent_count || VEC_PUSH(&trace->fragments, fragment);
}

static struct etm_fragment fragment_of(const struct sideband_record *record)
{
    return (struct etm_fragment){.time = record->time,
                                 .pid = record->pid,
                                 .tid = record->tid,
                                 .cpu = record->cpu,
                                 .format = record->aux.flags & FLAG_RAW ? ETM_RAW : ETM_FRAMES,
                                 .is_truncated = record->aux.flags & PERF_AUX_FLAG_TRUNCATED};
}

static bool lies_before(const struct stretch *a, const struct stretch *b)
{
    return a->owner != b->owner ? a->owner < b->owner : a->end <= b->start;
}

/* Adds what the buffers from `next` on hold of a record. Takes those bytes off `missing`. */
static bool claim(struct etm_trace *trace, const struct stretch *record, stretches *buffers,
                  size_t next, uint64_t *missing)
{
    struct etm_fragment fragment = fragment_of(record->record);
    uint64_t reached = record->start;
    for (; next < buffers->count && !lies_before(record, &buffers->items[next]); next++) {
        struct stretch *buffer = &buffers->items[next];
        uint64_t start = max_u64(record->start, buffer->start);
        uint64_t end = min_u64(record->end, buffer->end);
        if (start >= end)
            continue;
        if (start != reached && fragment.extent_count) {
            fragment.is_truncated = true;
            if (!add_fragment(trace, fragment))
                return false;
            fragment = fragment_of(record->record);
        }
        buffer->is_claimed = true;
        reached = end;
        *missing -= end - start;
        if (!add_extent(trace, &fragment, buffer, start, end))
            return false;
    }
    fragment.is_truncated |= reached != record->end;
    return add_fragment(trace, fragment);
}

static bool add_recorded(struct etm_trace *trace, stretches *buffers, const stretches *records)
{
    uint64_t lost = 0;
    size_t next = 0;
    VEC_EACH (record, records) {
        while (next < buffers->count && lies_before(&buffers->items[next], record))
            next++;
        uint64_t missing = record->end - record->start;
        if (!claim(trace, record, buffers, next, &missing))
            return false;
        if (!(record->record->aux.flags & PERF_AUX_FLAG_OVERWRITE))
            lost = add_saturating(lost, missing);
    }
    if (lost)
        warnings_add(&trace->recording->warnings,
                     "%" PRIu64 " bytes of CoreSight trace were collected but never saved. Record "
                     "with a larger AUX buffer, or trace less.",
                     lost);
    return true;
}

/* A buffer whose AUX records were lost still decodes, as one fragment without a time. */
static bool add_unrecorded(struct etm_trace *trace, const stretches *buffers,
                           const stretches *records)
{
    bool is_raw = records->count ? records->items[0].record->aux.flags & FLAG_RAW
                                 : trace->units.items[0].protocol == ETM_ETE;
    uint64_t time = 0;
    size_t next = 0;
    VEC_EACH (buffer, buffers) {
        for (; next < records->count && lies_before(&records->items[next], buffer); next++)
            time = records->items[next].record->time;
        if (buffer->is_claimed || buffer->start == buffer->end)
            continue;
        bool has_time = next && records->items[next - 1].owner == buffer->owner;
        struct etm_fragment fragment = {.time = has_time ? time : 0,
                                        .pid = UNKNOWN_ID,
                                        .tid = buffer->buffer->tid,
                                        .cpu = buffer->buffer->cpu,
                                        .format = is_raw ? ETM_RAW : ETM_FRAMES};
        if (!add_extent(trace, &fragment, buffer, buffer->start, buffer->end) ||
            !add_fragment(trace, fragment))
            return false;
    }
    return true;
}

static int order_fragments(const void *left, const void *right)
{
    const struct etm_fragment *a = left, *b = right;
    return a->time != b->time ? compare_u64(a->time, b->time)
                              : compare_u64(a->first_extent, b->first_extent);
}

bool etm_find_fragments(struct etm_trace *trace, struct error *error)
{
    const struct perf_file *file = trace->recording->file;
    trace->is_per_thread = file->aux_buffers.count && file->aux_buffers.items[0].cpu == UNKNOWN_ID;
    stretches buffers = {0}, records = {0};
    bool ok = list_stretches(trace, &buffers, &records) &&
              add_recorded(trace, &buffers, &records) && add_unrecorded(trace, &buffers, &records);
    VEC_FREE(&buffers);
    VEC_FREE(&records);
    VEC_SORT(&trace->fragments, order_fragments);
    return ok || FAIL_MEMORY(error);
}
