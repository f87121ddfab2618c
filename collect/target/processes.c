#include "collect/target/processes.h"

#include "base/search.h"
#include "symbols/jit/captured_code.h"
#include "symbols/spaces/inner_ids.h"

enum {
    MOST_INNER_ID_BYTES = 32 << 20,
};

struct thread {
    uint32_t tid;
    bool is_sampled;
    uint64_t born;
};

void processes_init(struct processes *processes, const struct system *system)
{
    *processes = (struct processes){.system = system,
                                    .by_pid = TABLE_OF(struct process, uint32_t),
                                    .threads = TABLE_OF(struct thread, uint32_t)};
}

void processes_free(struct processes *processes)
{
    for (size_t i = 0; i < processes->by_pid.count; i++) {
        struct process *process = table_at(&processes->by_pid, i);
        VEC_FREE(&process->generated_code);
        VEC_FREE(&process->binary_code);
        VEC_FREE(&process->unsampled);
    }
    table_free(&processes->by_pid);
    table_free(&processes->threads);
    buffer_free(&processes->inner_ids);
}

struct process *processes_get(struct processes *processes, uint32_t pid)
{
    return table_insert(&processes->by_pid, &pid, NULL);
}

static struct process *start_afresh(struct processes *processes, uint32_t pid)
{
    struct process *process = processes_get(processes, pid);
    if (process) {
        VEC_FREE(&process->generated_code);
        VEC_FREE(&process->binary_code);
        VEC_FREE(&process->unsampled);
        *process = (struct process){.pid = pid, .is_described = true};
    }
    return process;
}

bool processes_see_fork(struct processes *processes, const struct sideband_record *fork)
{
    struct thread *thread = table_find(&processes->threads, &fork->tid);
    if (thread)
        *thread = (struct thread){.tid = fork->tid, .born = fork->time};
    if (fork->pid != fork->tid)
        return true;
    struct process *child = start_afresh(processes, fork->pid);
    if (!child || (fork->misc & PERF_RECORD_MISC_FORK_EXEC))
        return child != NULL;
    const struct process *parent = table_find(&processes->by_pid, &fork->task.parent_pid);
    child->is_described = parent && parent->is_described;
    if (!parent)
        return true;
    child->containers = parent->containers;
    VEC_EACH (range, &parent->generated_code)
        if (!VEC_PUSH(&child->generated_code, *range))
            return false;
    VEC_EACH (range, &parent->binary_code)
        if (!VEC_PUSH(&child->binary_code, *range))
            return false;
    VEC_EACH (range, &parent->unsampled)
        if (!VEC_PUSH(&child->unsampled, *range))
            return false;
    return true;
}

bool processes_see_exec(struct processes *processes, uint32_t pid)
{
    return start_afresh(processes, pid) != NULL;
}

struct process *processes_see_sample(struct processes *processes,
                                     const struct sample_origin *sample)
{
    struct process *process = processes_get(processes, sample->pid);
    /* The threads of a process outside any container need no look of their own. */
    if (!process || (process->is_sampled && !process->is_contained))
        return process;
    struct thread *thread = table_insert(&processes->threads, &sample->tid, NULL);
    if (!thread)
        return NULL;
    if (thread->is_sampled)
        return process;
    thread->is_sampled = true;
    struct task_status status;
    if (!procfs_task_status(processes->system, sample->pid, sample->tid, &status))
        return process;
    process->is_sampled = true;
    process->is_contained = status.inner_pid != UNKNOWN_ID;
    if (process->is_contained && processes->inner_ids.size < MOST_INNER_ID_BYTES)
        inner_ids_encode(&processes->inner_ids, &(struct inner_id){sample->tid, status.inner_pid,
                                                                   status.inner_tid, thread->born});
    return process;
}

/* The index of the first range that ends at or after `address`. */
static size_t first_reaching(const range_set *set, uint64_t address)
{
    size_t low = 0;
    SEARCH_PAST(low, set->count, set->items[low].end < address);
    return low;
}

bool range_set_add(range_set *set, uint64_t start, uint64_t end)
{
    size_t count = set->count;
    if (!VEC_RESERVE(set, count + 1))
        return false;
    struct address_range *ranges = set->items;
    size_t first = first_reaching(set, start), after = first;
    for (; after < count && ranges[after].start <= end; after++) {
        start = min_u64(start, ranges[after].start);
        end = max_u64(end, ranges[after].end);
    }
    memmove(&ranges[first + 1], &ranges[after], (count - after) * sizeof *ranges);
    ranges[first] = (struct address_range){start, end};
    set->count = first + 1 + count - after;
    return true;
}

uint32_t process_first_sample(struct process *process, uint64_t address)
{
    if (address / CODE_PAGE_SIZE == process->last_page)
        return UINT32_MAX;
    struct binary_range *ranges = process->unsampled.items;
    for (size_t i = process->unsampled.count; i--;) {
        if (address < ranges[i].start || address >= ranges[i].end)
            continue;
        uint32_t build = ranges[i].build;
        memmove(&ranges[i], &ranges[i + 1], (--process->unsampled.count - i) * sizeof *ranges);
        return build;
    }
    process->last_page = address / CODE_PAGE_SIZE;
    return UINT32_MAX;
}

bool process_add_binary(struct process *process, struct binary_range range)
{
    process->last_page = 0;
    VEC_EACH (known, &process->unsampled) {
        if (known->start == range.start) {
            *known = range;
            return true;
        }
    }
    return VEC_PUSH(&process->unsampled, range);
}

bool range_set_has(const range_set *set, uint64_t address)
{
    size_t index = first_reaching(set, add_saturating(address, 1));
    return index < set->count && set->items[index].start <= address;
}

bool processes_write_inner_ids(const struct processes *processes, struct perf_writer *writer,
                               struct error *error)
{
    const struct buffer *text = &processes->inner_ids;
    if (text->failed)
        return FAIL_MEMORY(error);
    return !text->size || perf_writer_add_part(writer, PART_NAMESPACES, INNER_IDS_VERSION,
                                               text->bytes, text->size, error);
}
