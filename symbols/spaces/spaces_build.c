/* Follows the mapping, fork and exec records once, and indexes what each space had when. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/limits.h"
#include "symbols/binary/binaries.h"
#include "symbols/spaces/backing.h"
#include "symbols/spaces/loners.h"
#include "symbols/spaces/recycled.h"
#include "symbols/spaces/shared_spaces.h"
#include "symbols/spaces/spaces.h"

enum {
    DEEPEST_INHERITANCE = 32,            /* beyond this many forks a space gets its own copy */
    BREAK_REACH = (1 << 30) + (1 << 20), /* how far the kernel may put brk from the program */
    ARENA_SIZE = 64 << 20,               /* and alignment, of glibc's heaps for further threads */
    MOST_STARTUP_MAPPINGS = 16,
};

struct live_process {
    uint32_t pid;
    struct space *space;
};

struct spaces_builder {
    struct spaces *spaces;
    struct binaries *binaries;
    struct backings backings;
    struct table processes, shared_spaces;
};

static struct space *current_space(const struct spaces_builder *builder, uint32_t pid)
{
    const struct live_process *process = table_find(&builder->processes, &pid);
    return process ? process->space : NULL;
}

static struct space *begin_space(struct spaces_builder *builder, uint32_t pid, uint64_t time,
                                 const struct space *parent)
{
    struct spaces *spaces = builder->spaces;
    struct space *space = ARENA_NEW(&spaces->arena, struct space);
    struct live_process *process = table_insert(&builder->processes, &pid, NULL);
    if (!space || !process || !VEC_PUSH(&spaces->all, space))
        return NULL;
    *space = (struct space){
        .index = (uint32_t)spaces->all.count - 1,
        .pid = pid,
        .start_time = time,
        .forked_from = parent,
        .program = parent ? parent->program : (struct mapping){0},
        .base = parent,
        .base_time = time,
    };
    process->space = space;
    return space;
}

static bool join_space(struct spaces_builder *builder, const struct sideband_record *fork,
                       uint32_t other)
{
    struct space *joined = current_space(builder, other);
    if (!joined && !(joined = begin_space(builder, other, 0, NULL)))
        return false;
    struct space *stand_in = begin_space(builder, fork->pid, fork->time, NULL);
    if (!stand_in)
        return false;
    struct live_process *process = table_find(&builder->processes, &fork->pid);
    joined->has_threads = true;
    stand_in->same_as = process->space = joined;
    return true;
}

static bool follow_fork(struct spaces_builder *builder, const struct sideband_record *record)
{
    if (record->pid == record->task.parent_pid || record->pid != record->tid)
        return true;
    uint32_t other = shared_spaces_find(&builder->shared_spaces, record);
    if (other != UNKNOWN_ID)
        return join_space(builder, record, other);
    /* A fork made up for a process that was already running says nothing of its memory. */
    bool made_up = record->misc & PERF_RECORD_MISC_FORK_EXEC;
    if ((made_up || record->time == 0) && current_space(builder, record->pid))
        return true;
    const struct space *parent = made_up ? NULL : current_space(builder, record->task.parent_pid);
    struct space *space = begin_space(builder, record->pid, record->time, parent);
    if (space)
        space->has_threads = !parent;
    return space != NULL;
}

/* The kernel announces the first stretch of the brk heap before it knows it as "[heap]". */
static bool starts_break(const struct space *space, const struct mmap_record *mmap)
{
    const struct placed_mapping *placed = space->mappings.items;
    size_t at = 0, count = min_u64(space->mappings.count, MOST_STARTUP_MAPPINGS);
    while (at < count && placed[at].mapping.kind != MAPPING_FILE)
        at++;
    if (at == count)
        return false;
    /* The first file is the program. Its other segments and its .bss follow without a gap. */
    const char *program = placed[at].mapping.path;
    uint64_t end = 0;
    for (; at < count; at++)
        if (placed[at].mapping.start == end || strcmp(placed[at].mapping.path, program) == 0)
            end = max_u64(end, placed[at].mapping.end);
    return mmap->start > end && mmap->start - end <= BREAK_REACH;
}

static bool is_malloc_memory(const struct space *space, const struct mmap_record *mmap)
{
    if ((mmap->protection & (PROT_WRITE | PROT_EXEC)) != PROT_WRITE)
        return false;
    return (mmap->start % ARENA_SIZE == 0 && mmap->length <= ARENA_SIZE) ||
           starts_break(space, mmap);
}

static bool follow_mmap(struct spaces_builder *builder, const struct sideband_record *record)
{
    const struct mmap_record *mmap = &record->mmap;
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
        return true;
    struct space *space = &builder->spaces->kernel;
    struct backing backing = {.kind = MAPPING_KERNEL, .content = 1};
    if (record->pid != UNKNOWN_ID && !(mode == PERF_RECORD_MISC_KERNEL && record->pid == 0)) {
        space = current_space(builder, record->pid);
        if (!space)
            space = begin_space(builder, record->pid, 0, NULL);
        if (!space || !backings_identify(&builder->backings, record, space->index, &backing))
            return false;
        if (backing.kind == MAPPING_ANONYMOUS && is_malloc_memory(space, mmap))
            backing.kind = MAPPING_HEAP;
    }
    struct placed_mapping placed = {
        .mapping = {.start = mmap->start,
                    .end = add_saturating(mmap->start, mmap->length),
                    .file_offset = mmap->file_offset,
                    .path = mmap->path,
                    .kind = backing.kind,
                    .shared = backing.shared,
                    .executable = mmap->protection & PROT_EXEC},
        .time = record->time,
        .tid = record->tid,
        .is_writable = mmap->protection & PROT_WRITE,
        .object = backing.object,
        .content = backing.content,
    };
    builder->spaces->mapping_count++;
    if (!binaries_attach(builder->binaries, mmap, record->time, &placed.mapping))
        return false;
    if (!space->program.binary && placed.mapping.binary && backing.kind == MAPPING_FILE)
        space->program = placed.mapping;
    return VEC_PUSH(&space->mappings, placed);
}

static bool follow(struct spaces_builder *builder, const struct sideband_record *record)
{
    if (!backings_follow(&builder->backings, record))
        return false;
    struct space *threaded =
        record->pid != record->tid ? current_space(builder, record->pid) : NULL;
    if (threaded)
        threaded->has_threads = true;
    if (record->type == RECORD_MMAP)
        return follow_mmap(builder, record);
    if (record->type == RECORD_FORK)
        return follow_fork(builder, record);
    if (record->type == RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC)) {
        /* What the process did before belongs to a space of its own, though we know none of it. */
        if (!current_space(builder, record->pid) && !begin_space(builder, record->pid, 0, NULL))
            return false;
        return begin_space(builder, record->pid, record->time, NULL) != NULL;
    }
    return true;
}

static bool is_plain(const struct placed_mapping *placed)
{
    return placed->content == ANONYMOUS_CONTENT && !placed->mapping.executable;
}

static bool index_mappings(const struct space *space, bool with_plain,
                           struct range_history *history, struct arena *arena)
{
    struct range_layer *layers = arena_array(arena, space->mappings.count + 1, sizeof *layers);
    if (!layers)
        return false;
    size_t count = 0;
    VEC_EACH (placed, &space->mappings)
        if (with_plain || !is_plain(placed))
            layers[count++] = (struct range_layer){placed->mapping.start, placed->mapping.end,
                                                   placed->time, placed->content};
    return range_history_build(history, layers, count, arena);
}

/* Whether the space never has anything but plain memory in the range. */
static bool is_always_plain(const struct space *space, const struct range_history *others,
                            uint64_t start, uint64_t end)
{
    struct range_hit hit = range_history_find(others, start, UINT64_MAX);
    struct memory_span span = {.last_address = hit.last_address};
    const struct placed_mapping *inherited =
        space_mapping_at(space->base, space->base_time, start, &span);
    return hit.current == NO_LAYER && (!inherited || is_plain(inherited)) &&
           span.last_address >= end - 1;
}

struct growing_mapping {
    uint64_t anchor; /* the end that stays put */
    size_t index;
};

/*
 * The kernel announces a heap, an arena or a stack anew each time it grows. Giving the first
 * announcement the final size leaves one wide span in place of thousands of slivers.
 */
static bool fold_growth(struct space *space, const struct range_history *others)
{
    struct table growing = TABLE_OF(struct growing_mapping, uint64_t);
    size_t kept = 0;
    bool ok = true;
    VEC_EACH (placed, &space->mappings) {
        const struct mapping *now = &placed->mapping;
        if (ok && is_plain(placed) && now->start < now->end) {
            uint64_t anchor = now->kind == MAPPING_STACK ? now->end - 1 : now->start;
            bool added;
            struct growing_mapping *entry = table_insert(&growing, &anchor, &added);
            ok = entry != NULL;
            struct mapping *first =
                ok && !added ? &space->mappings.items[entry->index].mapping : NULL;
            if (first && first->kind == now->kind && first->start >= now->start &&
                first->end <= now->end && is_always_plain(space, others, now->start, now->end)) {
                *first = *now;
                continue;
            }
            if (ok)
                entry->index = kept;
        }
        space->mappings.items[kept++] = *placed;
    }
    space->mappings.count = kept;
    table_free(&growing);
    return ok;
}

/* Puts what the space inherits before its own mappings, so that it needs no base. */
static bool copy_inheritance(struct spaces *spaces, struct space *space)
{
    struct space copy = {0};
    bool ok = true;
    for (uint64_t address = 0; ok;) {
        struct memory_span span = {.last_address = UINT64_MAX};
        const struct placed_mapping *placed =
            space_mapping_at(space->base, space->base_time, address, &span);
        if (placed) {
            struct placed_mapping piece = *placed;
            piece.mapping.file_offset += address - piece.mapping.start;
            piece.mapping.start = address;
            piece.mapping.end = span.last_address + 1;
            piece.time = 0;
            ok = VEC_PUSH(&copy.mappings, piece);
        }
        if (span.last_address == UINT64_MAX)
            break;
        address = span.last_address + 1;
    }
    spaces->mapping_count += copy.mappings.count;
    VEC_EACH (placed, &space->mappings)
        ok = ok && VEC_PUSH(&copy.mappings, *placed);
    VEC_FREE(&space->mappings);
    space->mappings = copy.mappings;
    space->base = NULL;
    space->depth = 0;
    return ok;
}

static bool index_space(struct spaces *spaces, struct space *space)
{
    const struct space *base = space->base;
    if (base && (!base->mappings.count || base->mappings.items[0].time > space->base_time)) {
        space->base_time = base->base_time;
        space->base = base->base;
    }
    space->depth = space->base ? space->base->depth + 1 : 0;
    if (space->mappings.count == 0)
        return true;
    struct arena scratch = {0};
    struct range_history others;
    bool ok = space_find_recycled(space) && index_mappings(space, false, &others, &scratch) &&
              fold_growth(space, &others);
    arena_free(&scratch);
    return ok && (space->depth < DEEPEST_INHERITANCE || copy_inheritance(spaces, space)) &&
           index_mappings(space, true, &space->history, &spaces->arena);
}

/* An old pipe does not name its architecture. */
static bool is_narrow(const struct space *kernel, enum arch arch)
{
    uint64_t highest = 0;
    VEC_EACH (placed, &kernel->mappings)
        highest = max_u64(highest, placed->mapping.start);
    return arch == ARCH_I386 || arch == ARCH_ARM ||
           (arch == ARCH_UNKNOWN && highest >= BIT(30) && highest <= UINT32_MAX);
}

static uint64_t find_kernel_start(const struct space *kernel, enum arch arch)
{
    /* Below this, an Arm address is a user pointer with a tag in its top byte. */
    if (arch == ARCH_AARCH64)
        return UINT64_C(0xff) << 56;
    if (!is_narrow(kernel, arch))
        return BIT(63);
    uint64_t start = 0xc0000000;
    VEC_EACH (placed, &kernel->mappings)
        if (placed->mapping.start >= BIT(30))
            start = min_u64(start, placed->mapping.start & ~(BIT(24) - 1));
    return start;
}

static int by_pid_then_age(const void *left, const void *right)
{
    const struct space *a = *(struct space *const *)left, *b = *(struct space *const *)right;
    return a->pid != b->pid ? compare_u64(a->pid, b->pid) : compare_u64(a->index, b->index);
}

bool spaces_build(struct spaces *spaces, const struct perf_file *file, struct binaries *binaries,
                  struct warnings *warnings, struct error *error)
{
    struct spaces_builder builder = {
        .spaces = spaces,
        .binaries = binaries,
        .processes = TABLE_OF(struct live_process, uint32_t),
    };
    if (!shared_spaces_load(&builder.shared_spaces, file, warnings, error)) {
        table_free(&builder.shared_spaces);
        return false;
    }
    bool ok = backings_init(&builder.backings, file);
    VEC_EACH (record, &file->sideband)
        ok = ok && follow(&builder, record);
    backings_free(&builder.backings);
    table_free(&builder.processes);
    table_free(&builder.shared_spaces);

    spaces->kernel_start = find_kernel_start(&spaces->kernel, file->features.arch);
    ok = ok && spaces_find_loners(spaces, file) && index_space(spaces, &spaces->kernel);
    VEC_EACH (space, &spaces->all) {
        if (spaces->mapping_count > LIMIT_MAPPINGS)
            return FAIL(error, ERROR_LIMIT, "%s: more than %u mappings; record a shorter time",
                        file->path, LIMIT_MAPPINGS);
        ok = ok && index_space(spaces, *space);
    }
    if (ok && spaces->all.count) {
        size_t size = sizeof *spaces->by_pid;
        spaces->by_pid = arena_copy(&spaces->arena, spaces->all.items, spaces->all.count, size);
        ok = spaces->by_pid != NULL;
        if (ok)
            sort_items(spaces->by_pid, spaces->all.count, size, by_pid_then_age);
    }
    return ok || FAIL_MEMORY(error);
}

void spaces_free(struct spaces *spaces)
{
    VEC_EACH (space, &spaces->all) {
        VEC_FREE(&(*space)->mappings);
        VEC_FREE(&(*space)->recycled);
    }
    VEC_FREE(&spaces->all);
    VEC_FREE(&spaces->kernel.mappings);
    arena_free(&spaces->arena);
}
