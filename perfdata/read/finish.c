/* What is left to do once all records have been seen. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "perfdata/read/reader.h"

struct time_sort_key {
    uint64_t time;
    size_t index;
};

static int order_keys(const void *a, const void *b)
{
    const struct time_sort_key *first = a, *second = b;
    int order = compare_u64(first->time, second->time);
    return order ? order : compare_u64(first->index, second->index);
}

/* Sorts in place, keeping ties in their order. False without memory. */
static bool sort_by_time(void *array, size_t count, size_t size, size_t time_offset)
{
    uint8_t *items = array, held[sizeof(struct sideband_record)];
    struct time_sort_key *keys = malloc((count + 1) * sizeof *keys);
    if (!keys)
        return false;
    for (size_t i = 0; i < count; i++)
        keys[i] = (struct time_sort_key){load_u64(items + i * size + time_offset), i};
    sort_items(keys, count, sizeof *keys, order_keys);
    for (size_t first = 0; first < count; first++) {
        size_t to = first;
        memcpy(held, items + first * size, size);
        for (size_t from; (from = keys[to].index) != first; to = from) {
            memcpy(items + to * size, items + from * size, size);
            keys[to].index = to;
        }
        memcpy(items + to * size, held, size);
        keys[to].index = to;
    }
    free(keys);
    return true;
}

static bool add_traced_switches_of(struct perf_file *file, const struct perf_event *event,
                                   struct cursor chunk)
{
    /* After the common fields, the previous task and its state (a long), and the next's name. */
    bool narrow = file->features.arch == ARCH_I386 || file->features.arch == ARCH_ARM;
    size_t next_tid = narrow ? 52 : 56;
    struct perf_record record;
    struct perf_sample sample;
    while (perf_record_next(&chunk, &record)) {
        if (record.type != RECORD_SAMPLE || perf_sample_event(file, &record) != event ||
            !perf_sample_parse(event, &record, &sample) || sample.raw.size < next_tid + 4)
            continue;
        struct switch_record entry = {sample.time, sample.cpu, UNKNOWN_ID,
                                      load_u32(sample.raw.bytes + next_tid)};
        if (!VEC_PUSH(&file->switches, entry))
            return false;
    }
    return true;
}

/* Before Linux 4.3 had switch records, traces were attributed by this tracepoint. */
static bool add_traced_switches(struct perf_file *file, struct error *error)
{
    const struct perf_event *tracepoint = NULL;
    VEC_EACH (event, &file->events)
        if (text_starts_with(event->name, "sched:sched_switch"))
            tracepoint = event;
    if (!tracepoint || !file->aux_kind || file->is_foreign_order ||
        file->record_counts[RECORD_SWITCH] || file->record_counts[RECORD_SWITCH_CPU_WIDE])
        return true;
    uint8_t *bytes = malloc(PERF_CHUNK_CAPACITY);
    bool ok = bytes || FAIL_MEMORY(error);
    VEC_EACH (chunk, &file->chunks)
        if (ok && chunk->sample_count)
            ok = perf_file_read(file, chunk->stream, chunk->position, bytes, chunk->size, error) &&
                 (add_traced_switches_of(file, tracepoint, cursor_over(bytes, chunk->size)) ||
                  FAIL_MEMORY(error));
    free(bytes);
    return ok;
}

bool finish_records(struct reader *reader, struct error *error)
{
    struct perf_file *file = reader->file;
    if (file->sideband.count < reader->sideband_seen)
        return FAIL(error, ERROR_MEMORY,
                    "%s: out of memory for its %" PRIu64 " mappings and tasks, which need %" PRIu64
                    " MiB",
                    file->path, reader->sideband_seen,
                    reader->sideband_seen * sizeof(struct sideband_record) >> 20);
    file->lost_samples = add_saturating(max_u64(reader->lost_in_rings, reader->lost_at_end),
                                        reader->lost_in_hardware);
    if (file->damaged_records)
        warnings_add(reader->warnings,
                     "%s: left out %" PRIu64 " damaged record%s (too short, or of no known event).",
                     file->path, file->damaged_records, text_plural(file->damaged_records));
    if (reader->own_pieces.start < reader->own_pieces.end && !file->is_cut_short) {
        file->is_cut_short = true;
        warnings_add(reader->warnings,
                     "%s: the end is cut short; allocations or the names of code may be missing.",
                     file->path);
    }
    if (!add_traced_switches(file, error))
        return false;
    return (sort_by_time(file->sideband.items, file->sideband.count, sizeof(struct sideband_record),
                         offsetof(struct sideband_record, time)) &&
            sort_by_time(file->switches.items, file->switches.count, sizeof(struct switch_record),
                         offsetof(struct switch_record, time))) ||
           FAIL_MEMORY(error);
}
