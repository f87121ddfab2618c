#include "decoder/pt/paths.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_PATHS = 1 << 17, /* then the cache starts afresh, so that memory stays flat */
    MOST_PATH_BLOCKS = 64,
};

struct path_key {
    const struct ipt_block *first;
    uintptr_t bits;
};

struct placed_path {
    struct path_key key;
    struct ipt_path *path;
};

struct ipt_paths *ipt_paths_create(struct ipt_blocks *blocks)
{
    struct ipt_paths *paths = calloc(1, sizeof *paths);
    if (paths) {
        paths->blocks = blocks;
        paths->by_start = TABLE_OF(struct placed_path, struct path_key);
    }
    return paths;
}

void ipt_paths_destroy(struct ipt_paths *paths)
{
    if (paths) {
        arena_free(&paths->arena);
        table_free(&paths->by_start);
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

static struct ipt_path *find_path(struct ipt_paths *paths, uint64_t ip, uint8_t bits)
{
    const struct ipt_block *blocks[MOST_PATH_BLOCKS], *next = NULL;
    const struct draft empty = {ip, .unused_bits = ipt_bit_count(bits)};
    struct draft draft = empty;
    /* A path in doubt ends at its last bit, and leaves the blocks after that to the slow walk. */
    struct draft sure = draft;
    while (!next && draft.block_count < MOST_PATH_BLOCKS) {
        const struct ipt_block *block = ipt_blocks_at(paths->blocks, draft.ip);
        if (!block)
            return NULL;
        if (!block->count || paths->generation != paths->blocks->generation)
            break;
        blocks[draft.block_count] = block;
        if (!extend(&draft, bits, blocks))
            next = block;
        if (ipt_needs_packet(block))
            sure = draft;
    }
    if (paths->generation != paths->blocks->generation)
        sure = empty;
    size_t size = sure.block_count * sizeof(const struct ipt_block *);
    struct ipt_path *path = arena_array(&paths->arena, 1, sizeof *path + size);
    if (!path)
        return NULL;
    *path = (struct ipt_path){
        .start = ip,
        .bits = bits,
        .rest = (uint8_t)(BIT(sure.unused_bits) | (bits & (BIT(sure.unused_bits) - 1))),
        .stop = (uint8_t)(next ? stop_before(next) : IPT_STOP_IN_DOUBT),
        .block_count = (uint8_t)sure.block_count,
        .most_calls = (uint8_t)sure.most_calls,
        .instructions = (uint16_t)sure.instructions,
        .end = sure.ip,
        .next = next,
        .next_count = next ? next->count : 0,
        .next_end = next ? ipt_block_end(next) : 0,
        .taken = sure.taken,
        .calls = sure.calls};
    memcpy(path->blocks, blocks, size);
    paths->made++;
    return path;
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
