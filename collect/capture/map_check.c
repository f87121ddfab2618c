#include "collect/capture/map_check.h"

#include <sys/mman.h>

#include "base/hash.h"
#include "base/text.h"
#include "symbols/spaces/backing.h"
#include "symbols/spaces/range_history.h"

enum {
    /* The checks take at most one part in this many of the time, after a first allowance. */
    PATIENCE = 200,
    ENDLESS_PATIENCE = 800,
    ALLOWANCE_NS = 5000000,
    /* A young process is checked more often, since it may not live to see the next check. */
    SHORTEST_PAUSE_NS = 2000000,
    LONGEST_PAUSE_NS = 100000000,
    MOST_UNCHECKED = 1 << 16, /* mappings; a check forgets those that have gone */
};

struct announced_mapping {
    uint64_t start, end, time;
    bool has_file, is_shared;
    uint64_t origin; /* where the file's first byte would lie */
    uint64_t device, inode, name;
};

typedef VEC(struct announced_mapping) announcements;

struct checked_process {
    uint32_t pid;
    uint32_t threads;
    bool is_followed, is_listed; /* the second: it is in `alive` */
    bool has_run;                /* since its last check */
    announcements mappings;      /* as of the last check, then those announced since */
    size_t checked_count;
    uint64_t checked_time; /* by the records' clock; its birth, before the first check */
    uint64_t pause, due;

    struct buffer list;  /* read and not yet compared */
    size_t listed_count; /* of `mappings` when it was read */
    uint64_t listed_time;
};

void map_check_init(struct map_check *check, const struct system *system, bool wants_all,
                    bool is_endless)
{
    *check = (struct map_check){.system = system,
                                .processes = TABLE_OF(struct checked_process, uint32_t),
                                .wants_all = wants_all,
                                .patience = is_endless ? ENDLESS_PATIENCE : PATIENCE,
                                .began = monotonic_now()};
}

static void forget(struct checked_process *process)
{
    VEC_FREE(&process->mappings);
    buffer_free(&process->list);
    *process = (struct checked_process){.pid = process->pid, .is_listed = process->is_listed};
}

void map_check_free(struct map_check *check)
{
    for (size_t i = 0; i < check->processes.count; i++)
        forget(table_at(&check->processes, i));
    table_free(&check->processes);
    VEC_FREE(&check->alive);
}

static struct checked_process *followed(const struct map_check *check, uint32_t pid)
{
    struct checked_process *process = table_find(&check->processes, &pid);
    return process && process->is_followed ? process : NULL;
}

static struct checked_process *begin(struct map_check *check, const struct sideband_record *record)
{
    struct checked_process *process = table_insert(&check->processes, &record->pid, NULL);
    if (!process || (!process->is_listed &&
                     !VEC_PUSH(&check->alive, (uint32_t)table_index(&check->processes, process))))
        return NULL;
    forget(process);
    process->is_followed = process->is_listed = true;
    process->threads = 1;
    process->checked_time = record->time;
    return process;
}

static bool follow_fork(struct map_check *check, const struct sideband_record *fork)
{
    if (fork->pid != fork->tid) {
        struct checked_process *process = followed(check, fork->pid);
        if (process)
            process->threads++;
        return true;
    }
    struct checked_process *child = begin(check, fork);
    if (!child || (fork->misc & PERF_RECORD_MISC_FORK_EXEC))
        return child != NULL;
    struct checked_process *parent = followed(check, fork->task.parent_pid);
    if (!parent || parent == child)
        return true;
    /* What is found in the parent also holds for children that are gone before their own check. */
    parent->has_run = true;
    VEC_EACH (mapping, &parent->mappings)
        if (!VEC_PUSH(&child->mappings, *mapping))
            return false;
    child->checked_count = child->mappings.count;
    return true;
}

static struct announced_mapping announce(const struct mmap_record *mmap, uint64_t time)
{
    const char *name = text_base_name(mmap->path);
    bool is_shared = mmap->flags & MAP_SHARED;
    return (struct announced_mapping){.start = mmap->start,
                                      .end = add_saturating(mmap->start, mmap->length),
                                      .time = time,
                                      .has_file = is_shared || mmap->inode,
                                      .is_shared = is_shared,
                                      .origin = mmap->start - mmap->file_offset,
                                      .device = (uint64_t)mmap->major << 32 | mmap->minor,
                                      .inode = mmap->inode,
                                      .name = hash_bytes(name, path_length_undeleted(name))};
}

bool map_check_follow(struct map_check *check, const struct sideband_record *record)
{
    if (record->type == RECORD_FORK)
        return follow_fork(check, record);
    if (record->type == RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC))
        return begin(check, record) != NULL;
    struct checked_process *process = followed(check, record->pid);
    if (process && record->type == RECORD_EXIT && --process->threads == 0)
        forget(process);
    return !process || record->type != RECORD_MMAP ||
           VEC_PUSH(&process->mappings, announce(&record->mmap, record->time));
}

void map_check_see_sample(struct map_check *check, uint32_t pid)
{
    struct checked_process *process = table_find(&check->processes, &pid);
    if (process)
        process->has_run = true;
}

static uint64_t own_cpu_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void drop_the_dead(struct map_check *check)
{
    size_t kept = 0;
    VEC_EACH (index, &check->alive) {
        struct checked_process *process = table_at(&check->processes, *index);
        process->is_listed = process->is_followed;
        if (process->is_listed)
            check->alive.items[kept++] = *index;
    }
    check->alive.count = kept;
}

static bool read_list(struct map_check *check, struct checked_process *process, uint64_t time)
{
    uint64_t before = own_cpu_time();
    bool is_read = procfs_read_mappings(check->system, process->pid, &process->list);
    /* The comparison will cost about as much again. */
    check->spent += 2 * (own_cpu_time() - before);
    if (!is_read) {
        forget(process);
        return false;
    }
    process->listed_count = process->mappings.count;
    process->listed_time = time;
    process->has_run = false;
    process->pause = min_u64(LONGEST_PAUSE_NS, max_u64(SHORTEST_PAUSE_NS, 2 * process->pause));
    process->due = monotonic_now() + process->pause;
    return true;
}

bool map_check_read(struct map_check *check, uint64_t time, bool is_last)
{
    drop_the_dead(check);
    uint64_t now = monotonic_now(), budget = ALLOWANCE_NS + (now - check->began) / check->patience;
    /* A quiet hour does not buy a stall. */
    check->spent = max_u64(check->spent, budget - ALLOWANCE_NS);
    bool has_read = false;
    for (size_t step = 0, first = check->turn; step < check->alive.count; step++) {
        size_t at = (first + step) % check->alive.count;
        struct checked_process *process = table_at(&check->processes, check->alive.items[at]);
        bool is_due = is_last || (now >= process->due && check->spent < budget);
        bool is_bloated = process->mappings.count > process->checked_count + MOST_UNCHECKED;
        if (!is_bloated && !(is_due && (process->has_run || check->wants_all)))
            continue;
        has_read |= read_list(check, process, time);
        check->turn = at + 1;
    }
    return has_read;
}

static bool is_same_memory(const struct announced_mapping *a, const struct announced_mapping *b)
{
    if (!a->has_file || !b->has_file)
        return a->has_file == b->has_file;
    /* On overlayfs, the records and the list may give the numbers of different layers. */
    return a->is_shared == b->is_shared && a->origin == b->origin &&
           (a->inode == b->inode || (a->device != b->device && a->name == b->name));
}

/* A change gets the earliest time that it can have had, so that it covers all of its samples. */
static bool announce_changes(const struct checked_process *process,
                             const struct range_history *history, const struct mmap_record *listed,
                             const struct sideband_sink *sink, struct error *error)
{
    struct announced_mapping truth = announce(listed, 0);
    for (uint64_t start = truth.start, end; start < truth.end; start = end) {
        struct range_hit hit = range_history_find(history, start, UINT64_MAX);
        end = min_u64(hit.last_address, truth.end - 1) + 1;
        const struct announced_mapping *told =
            hit.current == NO_LAYER ? NULL : &process->mappings.items[hit.current];
        if (told && (hit.current >= process->listed_count || is_same_memory(told, &truth)))
            continue;
        struct sideband_record record = procfs_mapping_record(process->pid, listed);
        record.time = max_u64(process->checked_time, told ? told->time : 0) + 1;
        record.mmap.start = start;
        record.mmap.length = end - start;
        record.mmap.file_offset += start - listed->start;
        if (!sink->take(sink->context, &record, error))
            return false;
    }
    return true;
}

static bool index_announcements(const announcements *mappings, struct range_history *history,
                                struct arena *arena)
{
    struct range_layer *layers = arena_array(arena, mappings->count + 1, sizeof *layers);
    for (size_t i = 0; layers && i < mappings->count; i++)
        layers[i] =
            (struct range_layer){.start = mappings->items[i].start, .end = mappings->items[i].end};
    return layers && range_history_build(history, layers, mappings->count, arena);
}

static bool compare(struct checked_process *process, const struct sideband_sink *sink,
                    struct error *error)
{
    struct arena scratch = {0};
    struct range_history history;
    announcements current = {0};
    bool ok = index_announcements(&process->mappings, &history, &scratch) || FAIL_MEMORY(error);
    char *rest = process->list.bytes;
    for (struct mmap_record listed; ok && procfs_next_mapping(&rest, &listed);) {
        /* [vvar], [vsyscall] and the like are never announced, and hold nothing of the program's.
         */
        if (!text_starts_with(listed.path, "[v"))
            ok = announce_changes(process, &history, &listed, sink, error) &&
                 (VEC_PUSH(&current, announce(&listed, 0)) || FAIL_MEMORY(error));
    }
    process->checked_count = current.count;
    for (size_t i = process->listed_count; ok && i < process->mappings.count; i++)
        ok = VEC_PUSH(&current, process->mappings.items[i]) || FAIL_MEMORY(error);
    arena_free(&scratch);
    VEC_FREE(&process->mappings);
    buffer_free(&process->list);
    process->mappings = current;
    process->checked_time = max_u64(process->checked_time, process->listed_time);
    return ok;
}

bool map_check_compare(struct map_check *check, const struct sideband_sink *sink,
                       struct error *error)
{
    VEC_EACH (index, &check->alive) {
        struct checked_process *process = table_at(&check->processes, *index);
        if (process->list.size && !compare(process, sink, error))
            return false;
    }
    return true;
}
