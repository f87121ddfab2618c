#include "synth/flow/ticks.h"

#include "base/search.h"

#include <stdlib.h>

enum {
    CLOCK_SLACK_NS = 500, /* a little more than lies between two timing packets */
};

static bool is_precise(const struct perf_event *event)
{
    return event->attr.flags & ATTR_PRECISE(3);
}

/* A precise event's user registers may be those of its interrupt, which comes later. */
static bool is_tick(const struct perf_event *event)
{
    const uint64_t needed = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    uint64_t type = event->attr.sample_type;
    return (type & needed) == needed && !(event->attr.flags & ATTR_USE_CLOCKID) &&
           (type & (PERF_SAMPLE_REGS_INTR | (is_precise(event) ? 0 : PERF_SAMPLE_REGS_USER)));
}

static int by_thread_and_time(const void *left, const void *right)
{
    const struct traced_tick *a = left, *b = right;
    if (a->tid != b->tid)
        return compare_u64(a->tid, b->tid);
    return a->time != b->time ? compare_u64(a->time, b->time)
                              : compare_u64(a->position, b->position);
}

static bool list_chunk(struct traced_ticks *ticks, const struct perf_chunk *chunk,
                       const uint8_t *bytes, bool takes_precise)
{
    struct cursor cursor = cursor_over(bytes, chunk->size);
    for (struct perf_record record; perf_record_next(&cursor, &record);) {
        if (record.type != RECORD_SAMPLE ||
            (record.misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER)
            continue;
        const struct perf_event *event = perf_sample_event(ticks->file, &record);
        struct perf_sample sample;
        if (!event || !is_tick(event) || !perf_sample_parse(event, &record, &sample))
            continue;
        uint64_t position = chunk->position + (uint64_t)(record.bytes - bytes);
        struct traced_tick tick = {
            sample.time, sample.ip,     position,    sample.tid,
            sample.cpu,  chunk->stream, record.size, record.misc & PERF_RECORD_MISC_EXACT_IP};
        if ((takes_precise || !is_precise(event)) &&
            !VEC_PUSH(is_precise(event) ? &ticks->precise : &ticks->interrupts, tick))
            return false;
    }
    return true;
}

bool traced_ticks_list(struct traced_ticks *ticks, const struct perf_file *file, bool takes_precise,
                       struct error *error)
{
    *ticks = (struct traced_ticks){.file = file};
    bool has_any = false;
    VEC_EACH (event, &file->events)
        has_any |= event->sample_count && is_tick(event);
    if (!has_any)
        return true;
    uint8_t *bytes = malloc(PERF_CHUNK_CAPACITY);
    bool ok = bytes || FAIL_MEMORY(error);
    VEC_EACH (chunk, &file->chunks)
        if (ok && chunk->sample_count)
            ok = perf_file_read(file, chunk->stream, chunk->position, bytes, chunk->size, error) &&
                 (list_chunk(ticks, chunk, bytes, takes_precise) || FAIL_MEMORY(error));
    free(bytes);
    VEC_SORT(&ticks->interrupts, by_thread_and_time);
    VEC_SORT(&ticks->precise, by_thread_and_time);
    return ok;
}

void traced_ticks_free(struct traced_ticks *ticks)
{
    VEC_FREE(&ticks->interrupts);
    VEC_FREE(&ticks->precise);
}

/* The index of the thread's first at that time or later, if it has one. */
static size_t search(const tick_list *list, uint32_t tid, uint64_t time)
{
    const struct traced_tick earliest = {.time = time, .tid = tid};
    size_t low = 0;
    SEARCH_PAST(low, list->count, by_thread_and_time(&list->items[low], &earliest) < 0);
    return low;
}

const struct traced_tick *traced_ticks_next_precise(const struct traced_ticks *ticks, uint32_t tid,
                                                    uint64_t time)
{
    size_t index = search(&ticks->precise, tid, add_saturating(time, 1));
    return index < ticks->precise.count && ticks->precise.items[index].tid == tid
               ? &ticks->precise.items[index]
               : NULL;
}

/* How many of the thread's ticks lie within `slack` of the excursion; 2 for several. */
static unsigned count_within(const tick_list *list, const struct excursion *excursion,
                             uint64_t slack, const struct traced_tick **found)
{
    unsigned count = 0;
    for (size_t i = search(list, excursion->tid, excursion->from - min_u64(excursion->from, slack));
         i < list->count && count < 2; i++, count++) {
        const struct traced_tick *tick = &list->items[i];
        bool has_moved_on =
            tick->cpu != excursion->cpu && tick->cpu != UNKNOWN_ID && excursion->cpu != UNKNOWN_ID;
        if (tick->tid != excursion->tid || tick->time > add_saturating(excursion->until, slack) ||
            has_moved_on)
            break;
        *found = tick;
    }
    return count;
}

const struct traced_tick *traced_ticks_find(const struct traced_ticks *ticks,
                                            const struct excursion *excursion)
{
    const struct traced_tick *found = NULL;
    unsigned count = count_within(&ticks->interrupts, excursion, 0, &found);
    if (!count)
        count = count_within(&ticks->interrupts, excursion, CLOCK_SLACK_NS, &found);
    return count == 1 && found->ip == excursion->ip ? found : NULL;
}

bool traced_ticks_read(const struct traced_ticks *ticks, const struct traced_tick *tick,
                       uint8_t *bytes, struct perf_sample *sample, struct error *error)
{
    if (!perf_file_read(ticks->file, tick->stream, tick->position, bytes, tick->size, error))
        return false;
    struct perf_record record = {bytes, RECORD_SAMPLE, PERF_RECORD_MISC_USER, tick->size};
    const struct perf_event *event = perf_sample_event(ticks->file, &record);
    return (event && perf_sample_parse(event, &record, sample)) ||
           FAIL(error, ERROR_INPUT, "%s changed while it was being read; try again",
                ticks->file->path);
}
