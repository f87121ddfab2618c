#include "decoder/pt/paths.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    MOST_PATHS = 1 << 17, /* then the cache starts afresh, so that memory stays flat */
    MOST_PATH_BLOCKS = 64,
    FEW_SUMMARIES = 1 << 14, /* until as many have been made */
    MANY_SUMMARIES = 1 << 18,
    HUGE_PAGE = 2 << 20,
};

struct path_key {
    const struct ipt_block *first;
    uintptr_t bits;
};

struct placed_path {
    struct path_key key;
    struct ipt_path *path;
};

static bool make_slots(struct ipt_paths *paths, size_t count)
{
    size_t size = count * sizeof *paths->summaries;
    struct ipt_summary *slots = aligned_alloc(min_u64(size, HUGE_PAGE), size);
    if (!slots)
        return false;
    /* A large program's lookups would otherwise miss the TLB. */
    if (size >= HUGE_PAGE)
        madvise(slots, size, MADV_HUGEPAGE);
    free(paths->summaries);
    paths->summaries = memset(slots, 0, size);
    paths->summary_mask = count - 1;
    return true;
}

struct ipt_paths *ipt_paths_create(struct ipt_blocks *blocks)
{
    struct ipt_paths *paths = calloc(1, sizeof *paths);
    if (!paths || !make_slots(paths, 1)) {
        free(paths);
        return NULL;
    }
    paths->blocks = blocks;
    paths->by_start = TABLE_OF(struct placed_path, struct path_key);
    return paths;
}

void ipt_paths_destroy(struct ipt_paths *paths)
{
    if (paths) {
        arena_free(&paths->arena);
        table_free(&paths->by_start);
        free(paths->summaries);
    }
    free(paths);
}

static void forget_all(struct ipt_paths *paths)
{
    arena_free(&paths->arena);
    table_free(&paths->by_start);
    memset(paths->recent, 0, sizeof paths->recent);
    paths->made = 0;
    paths->generation = paths->blocks->generation;
}

/* A path being found, as far as it has come. */
struct draft {
    uint64_t ip, taken, calls;
    unsigned unused_bits, block_count, instructions, open_calls, most_calls;
    bool has_gone_far; /* from its start, for a summary */
};

static enum ipt_stop stop_before(const struct ipt_block *block)
{
    return block->exit == IPT_EXIT_CONDITIONAL     ? IPT_STOP_FOR_BIT
           : block->exit == IPT_EXIT_RETURN        ? IPT_STOP_FOR_RETURN
           : block->exit == IPT_EXIT_INDIRECT_JUMP ? IPT_STOP_FOR_JUMP
           : block->exit == IPT_EXIT_INDIRECT_CALL ? IPT_STOP_FOR_CALL
                                                   : IPT_STOP_FOR_FAR_BRANCH;
}

/* Adds the last of `blocks`, unless it takes more than the bits to say where that leads. */
static bool extend(struct draft *draft, uint8_t bits, const struct ipt_block *const *blocks)
{
    const struct ipt_block *block = blocks[draft->block_count];
    uint64_t end = ipt_block_end(block), to = block->target;
    bool is_taken = block->exit >= IPT_EXIT_CONDITIONAL;
    if (ipt_needs_packet(block)) {
        if (block->exit > IPT_EXIT_RETURN || !draft->unused_bits)
            return false;
        is_taken = bits & BIT(draft->unused_bits - 1);
        if (block->exit == IPT_EXIT_RETURN) {
            if (!is_taken || !draft->calls)
                return false;
            unsigned caller = 63 - (unsigned)__builtin_clzll(draft->calls);
            to = ipt_block_end(blocks[caller]);
            draft->calls -= BIT(caller);
            draft->open_calls--;
        }
        draft->unused_bits--;
    } else if (ipt_is_noted_call(block)) {
        draft->calls |= BIT(draft->block_count);
        draft->most_calls = (unsigned)max_u64(draft->most_calls, ++draft->open_calls);
    }
    draft->taken |= (uint64_t)is_taken << draft->block_count++;
    draft->instructions += block->count;
    draft->ip = is_taken ? to : end;
    return true;
}

static bool is_near(uint64_t start, uint64_t ip)
{
    return (int64_t)(ip - start) == (int32_t)(ip - start);
}

static bool fits_summary(const struct draft *draft, uint64_t start)
{
    return draft->open_calls <= IPT_SUMMARY_CALLS && draft->most_calls < 32 &&
           !draft->has_gone_far && is_near(start, draft->ip);
}

struct ipt_route {
    struct draft draft;
    enum ipt_stop stop;
    const struct ipt_block *next, *blocks[MOST_PATH_BLOCKS];
};

/* False without memory. */
static inline bool find_route(struct ipt_blocks *cache, uint64_t ip, uint8_t bits, bool for_summary,
                              struct ipt_route *route)
{
    const struct draft empty = {ip, .unused_bits = ipt_bit_count(bits)};
    const uint64_t generation = cache->generation;
    struct draft draft = empty;
    /* A route in doubt ends at its last bit, and leaves the blocks after that to a slower walk. */
    route->draft = empty;
    route->stop = IPT_STOP_IN_DOUBT;
    route->next = NULL;
    for (struct ipt_block *block = NULL; draft.block_count < MOST_PATH_BLOCKS;) {
        block = block ? ipt_blocks_after(cache, block, draft.ip) : ipt_blocks_at(cache, draft.ip);
        if (!block)
            return false;
        if (generation != cache->generation) {
            route->draft = empty;
            return true;
        }
        if (!block->count)
            break;
        route->blocks[draft.block_count] = block;
        draft.has_gone_far |= !is_near(ip, ipt_block_end(block));
        bool goes_on = extend(&draft, bits, route->blocks);
        bool may_end = ipt_needs_packet(block) && (!for_summary || fits_summary(&draft, ip));
        if (may_end)
            route->draft = draft;
        if (may_end && !goes_on) {
            route->next = block;
            route->stop = stop_before(block);
        }
        if (!goes_on)
            break;
    }
    return true;
}

static uint8_t rest_of(uint8_t bits, const struct draft *draft)
{
    return (uint8_t)(BIT(draft->unused_bits) | (bits & (BIT(draft->unused_bits) - 1)));
}

static struct ipt_path *find_path(struct ipt_paths *paths, uint64_t ip, uint8_t bits)
{
    struct ipt_route route;
    if (!find_route(paths->blocks, ip, bits, false, &route))
        return NULL;
    const struct draft *draft = &route.draft;
    size_t size = draft->block_count * sizeof(const struct ipt_block *);
    struct ipt_path *path = arena_array(&paths->arena, 1, sizeof *path + size);
    if (!path)
        return NULL;
    *path = (struct ipt_path){.start = ip,
                              .bits = bits,
                              .rest = rest_of(bits, draft),
                              .stop = (uint8_t)route.stop,
                              .block_count = (uint8_t)draft->block_count,
                              .most_calls = (uint8_t)draft->most_calls,
                              .end = draft->ip,
                              .next = route.next,
                              .taken = draft->taken,
                              .calls = draft->calls};
    memcpy(path->blocks, route.blocks, size);
    paths->made++;
    return path;
}

void ipt_check_summaries(struct ipt_paths *paths)
{
    if (paths->era != paths->blocks->epoch >> 32)
        memset(paths->summaries, 0, (paths->summary_mask + 1) * sizeof *paths->summaries);
    paths->era = paths->blocks->epoch >> 32;
}

bool ipt_summarise(struct ipt_paths *paths, uint64_t ip, uint8_t bits)
{
    struct ipt_route route;
    size_t slots = ++paths->summarised < FEW_SUMMARIES ? FEW_SUMMARIES : MANY_SUMMARIES;
    if ((slots != paths->summary_mask + 1 && !make_slots(paths, slots)) ||
        !find_route(paths->blocks, ip, bits, true, &route))
        return false;
    const struct draft *draft = &route.draft;
    struct ipt_summary summary = {.start = ip,
                                  .epoch = (uint32_t)paths->blocks->epoch,
                                  .end = (int32_t)(draft->ip - ip),
                                  .bits = bits,
                                  .rest = rest_of(bits, draft),
                                  .most_calls = draft->most_calls & 31,
                                  .next_size = route.next ? route.next->size : 0,
                                  .next_count = route.next ? route.next->count : 0,
                                  .instructions = (uint16_t)draft->instructions};
    /* One that was cut short has used a bit, so the next can start where it ends. */
    summary.stop = (uint8_t)(route.next || summary.rest == bits ? route.stop : IPT_STOP_FOR_BIT);
    uint8_t oldest = (uint8_t)(BIT(draft->unused_bits) >> 1);
    if (summary.stop == IPT_STOP_FOR_RETURN && (summary.rest & oldest)) {
        summary.stop = IPT_STOP_FOR_CALLER;
        summary.rest -= (uint8_t)(2 * oldest);
    }
    summary.needs_bit = summary.rest != bits;
    if (summary.stop != IPT_STOP_FOR_BIT)
        summary.instructions += summary.next_count;
    for (uint64_t calls = draft->calls; calls; calls &= calls - 1)
        summary.returns[summary.open_calls++] =
            (int32_t)(ipt_block_end(route.blocks[__builtin_ctzll(calls)]) - ip);
    paths->summaries[ipt_summary_slot(ip, bits, paths->summary_mask)] = summary;
    return true;
}

static bool is_current(struct ipt_paths *paths, const struct ipt_block *block)
{
    return ipt_blocks_at(paths->blocks, block->start) == block &&
           paths->generation == paths->blocks->generation;
}

/* After a switch of process or a new mapping, most code is still the same. */
static bool still_holds(struct ipt_paths *paths, const struct ipt_path *path)
{
    if (path->epoch == paths->blocks->epoch)
        return true;
    for (unsigned i = 0; i < path->block_count; i++)
        if (!is_current(paths, path->blocks[i]))
            return false;
    return path->next && is_current(paths, path->next);
}

const struct ipt_path *ipt_paths_load(struct ipt_paths *paths, uint64_t ip, uint8_t bits)
{
    struct path_key key = {ipt_blocks_at(paths->blocks, ip), bits};
    if (paths->made >= MOST_PATHS || paths->generation != paths->blocks->generation)
        forget_all(paths);
    struct placed_path *entry = key.first ? table_insert(&paths->by_start, &key, NULL) : NULL;
    if (!entry)
        return NULL;
    if (!entry->path || !still_holds(paths, entry->path))
        entry->path = find_path(paths, ip, bits);
    if (!entry->path)
        return NULL;
    entry->path->epoch = paths->blocks->epoch;
    return paths->recent[ipt_path_slot(ip, bits)] = entry->path;
}
