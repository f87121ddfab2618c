/* Answers questions about address spaces; spaces_build.c makes them. */
#include "symbols/spaces/spaces.h"

#include "base/hash.h"
#include "base/search.h"
#include "symbols/spaces/backing.h"

#define KERNEL_MEMORY 1
/* Clocks differ a little between CPUs and trace units, so a sample may precede its mapping. */
#define EARLY_SAMPLE_NS UINT64_C(100000000)

static void narrow_addresses(struct memory_span *span, uint64_t first, uint64_t last)
{
    span->first_address = max_u64(span->first_address, first);
    span->last_address = min_u64(span->last_address, last);
}

static void narrow_times(struct memory_span *span, uint64_t first, uint64_t last)
{
    span->first_time = max_u64(span->first_time, first);
    span->last_time = min_u64(span->last_time, last);
}

static const struct space *find_space(const struct spaces *spaces, uint32_t pid, uint64_t time,
                                      struct memory_span *span)
{
    size_t low = 0;
    SEARCH_PAST(low, spaces->all.count,
                spaces->by_pid[low]->pid < pid ||
                    (spaces->by_pid[low]->pid == pid && spaces->by_pid[low]->start_time <= time));
    /* A pid's first space also stands for the time before it. */
    size_t at = low && spaces->by_pid[low - 1]->pid == pid ? low - 1 : low;
    if (at == spaces->all.count || spaces->by_pid[at]->pid != pid)
        return NULL;
    if (at && spaces->by_pid[at - 1]->pid == pid)
        narrow_times(span, spaces->by_pid[at]->start_time, UINT64_MAX);
    if (at + 1 < spaces->all.count && spaces->by_pid[at + 1]->pid == pid)
        narrow_times(span, 0, spaces->by_pid[at + 1]->start_time - 1);
    return spaces->by_pid[at]->same_as ? spaces->by_pid[at]->same_as : spaces->by_pid[at];
}

const struct space *spaces_find(const struct spaces *spaces, uint32_t pid, uint64_t time)
{
    struct memory_span unused = {0};
    return find_space(spaces, pid, time ? time : UINT64_MAX, &unused);
}

const struct placed_mapping *space_mapping_at(const struct space *space, uint64_t time,
                                              uint64_t address, struct memory_span *span)
{
    for (; space; time = space->base_time, space = space->base) {
        struct range_hit hit = range_history_find(&space->history, address, time);
        narrow_addresses(span, hit.first_address, hit.last_address);
        if (hit.current != NO_LAYER)
            return &space->mappings.items[hit.current];
    }
    return NULL;
}

/* `generation` tells apart the stays of one content at an address, with others between them. */
static const struct placed_mapping *resolve(const struct space *space, uint64_t time,
                                            uint64_t address, struct memory_span *span,
                                            uint32_t *generation)
{
    struct range_hit hit = range_history_find(&space->history, address, time);
    narrow_addresses(span, hit.first_address, hit.last_address);
    *generation = hit.replaced;
    const struct placed_mapping *next =
        hit.next == NO_LAYER ? NULL : &space->mappings.items[hit.next];
    if (next)
        narrow_times(span, 0, next->time - 1);
    if (hit.current != NO_LAYER) {
        narrow_times(span, space->mappings.items[hit.current].time, UINT64_MAX);
        return &space->mappings.items[hit.current];
    }
    const struct placed_mapping *inherited =
        space_mapping_at(space->base, space->base_time, address, span);
    if (inherited || !next)
        return inherited;
    uint64_t early = next->time - min_u64(next->time, EARLY_SAMPLE_NS);
    if (time < early) {
        narrow_times(span, 0, early - 1);
        return NULL;
    }
    narrow_times(span, early, UINT64_MAX);
    return next;
}

static void user_span(const struct spaces *spaces, uint32_t pid, uint64_t time, uint64_t address,
                      struct memory_span *span)
{
    span->last_address = spaces->kernel_start - 1;
    const struct space *space = find_space(spaces, pid, time, span);
    if (!space) {
        span->memory = hash_u64(BIT(32) | pid);
        return;
    }
    uint32_t generation;
    const struct placed_mapping *placed = resolve(space, time, address, span, &generation);
    span->mapping = placed ? &placed->mapping : NULL;
    if (placed && placed->mapping.shared) {
        span->memory = placed->object;
        span->bias = placed->mapping.file_offset - placed->mapping.start;
        return;
    }
    uint64_t stay = hash_u64((uint64_t)(space->index + 2) << 32 | generation);
    span->memory = hash_combine(stay, placed ? placed->content : ANONYMOUS_CONTENT);
}

void spaces_span(const struct spaces *spaces, uint32_t pid, uint64_t time, uint64_t address,
                 struct memory_span *span)
{
    *span =
        (struct memory_span){.last_address = UINT64_MAX, .first_time = 1, .last_time = UINT64_MAX};
    uint64_t when = time ? time : UINT64_MAX;
    if (address >= spaces->kernel_start) {
        uint32_t generation;
        span->first_address = spaces->kernel_start;
        span->memory = KERNEL_MEMORY;
        const struct placed_mapping *placed =
            resolve(&spaces->kernel, when, address, span, &generation);
        span->mapping = placed ? &placed->mapping : NULL;
    } else {
        user_span(spaces, pid, when, address, span);
    }
    if (time == 0)
        span->first_time = span->last_time = 0;
}
