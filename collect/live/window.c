#include "collect/live/window.h"

#include "base/table.h"
#include "collect/events/kernel_records.h"
#include "collect/live/heirs.h"
#include "perfdata/sleep_part.h"
#include "perfdata/taken.h"

/* The recorder's present parts say the same, or more. */
#define OUTDATED_PARTS (BIT(PART_RECORDER) | BIT(PART_VDSO) | BIT(PART_CLOCK_MAP))

static void slice_free(struct window_slice *slice)
{
    buffer_free(&slice->lasting);
    buffer_free(&slice->passing);
    VEC_FREE(&slice->pids);
    buffer_free(&slice->parts);
    buffer_free(&slice->description);
}

void window_free(struct slice_window *window)
{
    VEC_EACH (slice, &window->slices)
        slice_free(slice);
    VEC_FREE(&window->slices);
    buffer_free(&window->opening);
    buffer_free(&window->opening_parts);
    buffer_free(&window->past);
}

static struct cursor records_in(const struct buffer *records)
{
    return cursor_over(buffer_text(records), records->size);
}

static bool is_lasting(const struct perf_record *record)
{
    const uint64_t types = BIT(RECORD_MMAP) | BIT(RECORD_MMAP2) | BIT(RECORD_COMM) |
                           BIT(RECORD_FORK) | BIT(RECORD_EXIT) | BIT(RECORD_NAMESPACES) |
                           BIT(RECORD_CGROUP) | BIT(RECORD_KSYMBOL) | BIT(RECORD_BPF_EVENT) |
                           BIT(RECORD_TEXT_POKE) | BIT(RECORD_AUX_OUTPUT_HW_ID);
    if (record->type < 64)
        return types & BIT(record->type);
    uint32_t tag = taken_note_tag(record, NULL);
    return tag && tag != PART_SLEEPS;
}

static bool note_pid(id_list *pids, uint32_t pid)
{
    return (pids->count && pids->items[pids->count - 1] == pid) || VEC_PUSH(pids, pid);
}

static bool note_pids(const struct event_plan *plan, const struct perf_record *record,
                      id_list *pids)
{
    struct sample_origin sample;
    struct cursor part;
    if (record->type == RECORD_SAMPLE)
        return !kernel_sample_origin(plan, record, &sample) || note_pid(pids, sample.pid);
    if (taken_note_tag(record, &part) != PART_SLEEPS)
        return true;
    const uint8_t *sleep = part.at + sizeof(struct sleep_head);
    for (uint32_t left = load_u32(part.at + offsetof(struct sleep_head, sleep_count)); left;
         left--, sleep += sizeof(struct stored_sleep))
        if (!note_pid(pids, load_u32(sleep + offsetof(struct stored_sleep, pid))))
            return false;
    return true;
}

bool window_add(struct slice_window *window, const struct buffer *records, struct usage_part usage)
{
    struct window_slice slice = {.usage = usage};
    struct cursor rest = records_in(records);
    bool ok = true;
    for (struct perf_record record; ok && taken_record_next(&rest, &record);) {
        ok = note_pids(window->plan, &record, &slice.pids);
        /* A slice is one round, since its records change their order. */
        if (record.type != RECORD_FINISHED_ROUND)
            buffer_append(is_lasting(&record) ? &slice.lasting : &slice.passing, record.bytes,
                          (size_t)(rest.at - record.bytes));
    }
    id_list_normalise(&slice.pids);
    if (ok && !slice.lasting.failed && describe_heirs_as_forks(window->plan, &slice.lasting) &&
        !slice.passing.failed && VEC_PUSH(&window->slices, slice))
        return true;
    slice_free(&slice);
    return false;
}

bool window_start_afresh(struct slice_window *window, struct buffer *parts,
                         struct buffer *description)
{
    struct window_slice *last = &window->slices.items[window->slices.count - 1];
    last->is_last_of_run = true;
    last->parts = *parts;
    last->description = *description;
    *parts = *description = (struct buffer){0};
    return describe_heirs_as_forks(window->plan, &last->description);
}

bool window_drop_first(struct slice_window *window)
{
    struct window_slice *first = window->slices.items;
    if (first->is_last_of_run) {
        buffer_free(&window->past);
        window->past = first->description;
        first->description = (struct buffer){0};
    } else {
        buffer_append(&window->past, first->lasting.bytes, first->lasting.size);
    }
    slice_free(first);
    memmove(first, first + 1, --window->slices.count * sizeof *first);
    return !window->past.failed;
}

size_t window_first_within(const struct slice_window *window, uint64_t ns, uint64_t bytes)
{
    uint64_t length = 0, size = 0;
    for (size_t first = window->slices.count; first; first--) {
        const struct window_slice *slice = &window->slices.items[first - 1];
        size += slice->lasting.size + slice->passing.size;
        /* No slice is exactly as long as it was meant to be, so one counts if half of it fits. */
        if (first < window->slices.count &&
            (length + slice->usage.wall_ns / 2 > ns || size > bytes))
            return first;
        length += slice->usage.wall_ns;
    }
    return 0;
}

struct usage_part window_usage(const struct slice_window *window, size_t first)
{
    struct usage_part sum = {.cut = CUT_NONE, .saw_end = true};
    for (size_t i = first; i < window->slices.count; i++) {
        const struct usage_part *usage = &window->slices.items[i].usage;
        sum.has_times |= usage->has_times;
        sum.wall_ns += usage->wall_ns;
        sum.user_ns += usage->user_ns;
        sum.kernel_ns += usage->kernel_ns;
        sum.lost_samples += usage->lost_samples;
    }
    return sum;
}

/*
 * Most processes of a machine are idle, and most of a build's are gone. Their mappings would be
 * most of the file, and of the work of reading it.
 */
struct known_process {
    uint32_t pid;
    bool has_exited, is_needed;
};

struct descent {
    uint32_t child, parent;
};

struct process_roll {
    struct table processes;
    VEC(struct descent) descents;
};

static bool enrol(struct process_roll *roll, const struct event_plan *plan,
                  const struct buffer *lasting)
{
    struct cursor rest = records_in(lasting);
    struct sideband_record task;
    for (struct perf_record record; perf_record_next(&rest, &record);) {
        if ((record.type != RECORD_FORK && record.type != RECORD_EXIT) ||
            !kernel_sideband(plan, &record, &task) || task.pid != task.tid)
            continue;
        struct known_process *process = table_insert(&roll->processes, &task.pid, NULL);
        if (!process ||
            (task.type == RECORD_FORK &&
             !VEC_PUSH(&roll->descents, (struct descent){task.pid, task.task.parent_pid})))
            return false;
        process->has_exited = task.type == RECORD_EXIT;
    }
    return true;
}

static bool is_needed(const struct process_roll *roll, uint32_t pid)
{
    const struct known_process *process = table_find(&roll->processes, &pid);
    return !process || process->is_needed;
}

/* A child has its parent's mappings. */
static void need_ancestors(const struct process_roll *roll)
{
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (size_t i = roll->descents.count; i--;) {
            const struct descent *descent = &roll->descents.items[i];
            struct known_process *parent = table_find(&roll->processes, &descent->parent);
            if (parent && !parent->is_needed && is_needed(roll, descent->child))
                has_grown = parent->is_needed = true;
        }
    }
}

static bool call_roll(const struct slice_window *window, size_t first, struct process_roll *roll)
{
    /* Which processes ran is hidden in a trace until it is decoded. */
    VEC_EACH (event, &window->plan->events)
        if (event->has_aux)
            return true;
    bool ok = enrol(roll, window->plan, &window->past);
    VEC_EACH (slice, &window->slices)
        ok = ok && enrol(roll, window->plan, &slice->lasting);
    for (size_t i = 0; i < roll->processes.count; i++) {
        struct known_process *process = table_at(&roll->processes, i);
        process->is_needed = !process->has_exited && !window->omits_idle;
        for (size_t at = first; !process->is_needed && at < window->slices.count; at++) {
            const id_list *pids = &window->slices.items[at].pids;
            process->is_needed = ids_contain(pids->items, pids->count, process->pid);
        }
    }
    need_ancestors(roll);
    return ok;
}

static bool write_lasting(const struct slice_window *window, const struct process_roll *roll,
                          const struct buffer *lasting, struct perf_writer *writer,
                          struct error *error)
{
    struct cursor rest = records_in(lasting);
    struct sideband_record parsed;
    for (struct perf_record record; perf_record_next(&rest, &record);)
        if ((!kernel_sideband(window->plan, &record, &parsed) || is_needed(roll, parsed.pid)) &&
            !perf_writer_records(writer, record.bytes, record.size, error))
            return false;
    return true;
}

bool window_write(const struct slice_window *window, size_t first, struct perf_writer *writer,
                  struct error *error)
{
    struct process_roll roll = {.processes = TABLE_OF(struct known_process, uint32_t)};
    struct usage_part usage = window_usage(window, first);
    bool ok =
        (call_roll(window, first, &roll) || FAIL_MEMORY(error)) &&
        perf_writer_add_part(writer, PART_USAGE, USAGE_PART_VERSION, &usage, sizeof usage, error) &&
        taken_write_records(writer, &window->opening, error) &&
        taken_write_parts(writer, &window->opening_parts, 0, error) &&
        write_lasting(window, &roll, &window->past, writer, error);
    for (size_t i = 0; ok && i < window->slices.count; i++) {
        const struct window_slice *slice = &window->slices.items[i];
        ok = write_lasting(window, &roll, &slice->lasting, writer, error) &&
             (i < first || taken_write_records(writer, &slice->passing, error)) &&
             perf_writer_user_record(writer, RECORD_FINISHED_ROUND, "", 0, error) &&
             taken_write_parts(writer, &slice->parts, OUTDATED_PARTS, error);
    }
    table_free(&roll.processes);
    VEC_FREE(&roll.descents);
    return ok;
}
