/* Finds each unit's share of each fragment, and groups the shares into jobs. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "synth/etm/trace.h"

enum {
    JOB_BYTES = 128 * 1024,
};

static bool add_piece(struct etm_trace *trace, size_t index, uint32_t unit)
{
    if (trace->units.items[unit].is_refused)
        return true;
    const struct etm_fragment *fragment = &trace->fragments.items[index];
    struct etm_piece piece = {.fragment = index,
                              .unit = unit,
                              .queue = trace->is_per_thread ? fragment->tid
                                                            : trace->units.items[unit].cpu,
                              .size = fragment->size};
    /* That value would mean a job in no order. */
    piece.queue -= piece.queue == UNKNOWN_ID;
    return VEC_PUSH(&trace->pieces, piece);
}

/* `strangers` counts the shares of units that the recording does not describe. */
static bool add_pieces(struct etm_trace *trace, size_t index, struct etm_reader *reader,
                       uint64_t *strangers, struct error *error)
{
    const struct etm_fragment *fragment = &trace->fragments.items[index];
    size_t first = trace->pieces.count;
    if (fragment->format == ETM_RAW) {
        /* A thread's trace need not say where it ran; a machine's cores mostly trace alike. */
        uint32_t unit = fragment->cpu == UNKNOWN_ID ? 0 : fragment->unit;
        *strangers += unit == UNKNOWN_ID;
        if (unit != UNKNOWN_ID && !add_piece(trace, index, unit))
            return FAIL_MEMORY(error);
    } else {
        for (etm_reader_start(reader, trace, fragment, 0); etm_reader_has_more(reader);)
            if (!etm_reader_next(reader, ETM_WINDOW, error))
                return false;
        for (unsigned id = 1; id <= ETM_LAST_TRACE_ID; id++) {
            if (!reader->frames.has_data[id])
                continue;
            uint32_t unit = etm_find_unit(trace, fragment->sink, (uint8_t)id);
            *strangers += unit == UNKNOWN_ID;
            if (unit != UNKNOWN_ID && !add_piece(trace, index, unit))
                return FAIL_MEMORY(error);
        }
    }
    if (trace->pieces.count == first + 1)
        trace->pieces.items[first].is_alone = true;
    return true;
}

static int order_pieces(const void *left, const void *right)
{
    const struct etm_piece *a = left, *b = right;
    if (a->queue != b->queue)
        return compare_u64(a->queue, b->queue);
    return a->fragment != b->fragment ? compare_u64(a->fragment, b->fragment)
                                      : compare_u64(a->unit, b->unit);
}

/* When tracing began, as near as the records tell; 0 if they do not. */
static uint64_t first_time_of(const struct perf_file *file)
{
    VEC_EACH (change, &file->switches)
        if (change->time)
            return change->time;
    VEC_EACH (record, &file->sideband)
        if (record->time)
            return record->time;
    return 0;
}

/* A piece begins after the one before it, and a task's own trace after the task was switched in. */
static void find_start_times(struct etm_trace *trace)
{
    const struct recording *recording = trace->recording;
    uint64_t first_time = first_time_of(recording->file), reached = 0;
    bool spans_tasks = recording->file->record_counts[RECORD_SWITCH_CPU_WIDE];
    VEC_EACH (piece, &trace->pieces) {
        const struct etm_fragment *fragment = &trace->fragments.items[piece->fragment];
        if (piece == trace->pieces.items || piece[-1].queue != piece->queue)
            reached = first_time;
        struct switch_record task;
        uint64_t until;
        if (piece->is_alone && !spans_tasks && fragment->time &&
            machine_task_on_cpu(recording->machine, trace->units.items[piece->unit].cpu,
                                fragment->time - 1, &task, &until) &&
            task.tid == fragment->tid)
            reached = max_u64(reached, task.time);
        piece->start_time = reached ? min_u64(reached, fragment->time) : fragment->time;
        reached = max_u64(reached, fragment->time);
    }
}

static bool group_pieces(struct etm_trace *trace, bool whole_queues)
{
    uint64_t size = 0;
    for (size_t i = 0; i < trace->pieces.count; i++) {
        const struct etm_piece *piece = &trace->pieces.items[i];
        if (!i || piece[-1].queue != piece->queue || (!whole_queues && size >= JOB_BYTES)) {
            size = 0;
            if (!VEC_PUSH(&trace->jobs, (struct etm_job){i, 0}))
                return false;
        }
        trace->jobs.items[trace->jobs.count - 1].piece_count++;
        size += piece->size;
    }
    return true;
}

bool etm_plan_jobs(struct etm_trace *trace, bool whole_queues, struct error *error)
{
    struct etm_reader *reader = malloc(sizeof *reader);
    bool ok = reader || FAIL_MEMORY(error);
    uint64_t strangers = 0;
    for (size_t i = 0; ok && i < trace->fragments.count; i++)
        ok = add_pieces(trace, i, reader, &strangers, error);
    free(reader);
    if (!ok)
        return false;
    if (strangers)
        warnings_add(&trace->recording->warnings,
                     "%" PRIu64 " part%s of the CoreSight trace came from no described core, and "
                     "cannot be decoded: software trace (STM, ITM), or damage.",
                     strangers, text_plural(strangers));
    VEC_SORT(&trace->pieces, order_pieces);
    find_start_times(trace);
    return group_pieces(trace, whole_queues) || FAIL_MEMORY(error);
}
