#include "pipeline/calls/store.h"

#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>

#include "base/cursor.h"
#include "base/files.h"

#define FILE_NAME "the temporary file of calls"

enum {
    KEPT_BLOCKS = 16,
    PACKED_BYTES = BLOCK_STEPS * 3 * 10, /* three numbers of up to ten bytes for each step */
    COMPRESSED_BYTES = ZSTD_COMPRESSBOUND(PACKED_BYTES),
};

struct kept_block {
    const struct step_block *block;
    uint64_t last_use;
    struct call_step steps[BLOCK_STEPS];
};

struct step_store {
    const struct callees *callees;
    int fd;
    uint64_t size, uses;
    ZSTD_CCtx *compressor;
    VEC(block_list) threads;
    struct error failure;
    uint8_t packed[PACKED_BYTES], compressed[COMPRESSED_BYTES];
    struct kept_block kept[KEPT_BLOCKS];
};

struct step_store *step_store_create(const struct callees *callees, struct error *error)
{
    struct step_store *store = calloc(1, sizeof *store);
    if (!store) {
        error_set_memory(error);
        return NULL;
    }
    store->callees = callees;
    store->fd = temporary_file_create(error);
    if (store->fd >= 0 && ((store->compressor = ZSTD_createCCtx()) || FAIL_MEMORY(error)))
        return store;
    step_store_destroy(store);
    return NULL;
}

void step_store_destroy(struct step_store *store)
{
    if (!store)
        return;
    if (store->fd >= 0)
        close(store->fd);
    ZSTD_freeCCtx(store->compressor);
    VEC_EACH (blocks, &store->threads)
        VEC_FREE(blocks);
    VEC_FREE(&store->threads);
    free(store);
}

static inline uint8_t *put_number(uint8_t *at, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *at++ = (uint8_t)(number | 0x80);
    *at = (uint8_t)number;
    return at + 1;
}

/* Moves the block's counts past the step, and returns the step's depth. */
static inline int64_t count_step(const struct step_store *store, const struct call_step *step,
                                 struct step_block *counts)
{
    if (step->leaves)
        return --counts->depth;
    enum callee_kind kind = callee_at(store->callees, step->callee)->kind;
    counts->calls += kind == CALLEE_FUNCTION;
    counts->gaps += kind == CALLEE_GAP;
    return counts->depth++;
}

static bool write_block(struct step_store *store, const struct call_step *steps, uint32_t count,
                        struct step_block *block, struct error *error)
{
    struct step_block made = {
        .offset = store->size, .count = count, .first_time = steps->time, .least_depth = INT64_MAX};
    uint8_t *at = store->packed;
    uint64_t time = steps->time, branches = 0;
    for (const struct call_step *step = steps; step < steps + count; step++) {
        at = put_number(at,
                        (uint64_t)step->callee << 3 | (uint64_t)step->manner << 1 | step->leaves);
        at = put_number(at, step->time - time);
        at = put_number(at, step->branches - branches);
        time = step->time;
        branches = step->branches;
        int64_t depth = count_step(store, step, &made);
        made.least_depth = depth < made.least_depth ? depth : made.least_depth;
    }
    size_t size = ZSTD_compressCCtx(store->compressor, store->compressed, COMPRESSED_BYTES,
                                    store->packed, (size_t)(at - store->packed), 1);
    if (ZSTD_isError(size))
        return FAIL_MEMORY(error);
    made.size = (uint32_t)size;
    *block = made;
    store->size += size;
    return file_write_all(store->fd, FILE_NAME " in $TMPDIR", store->compressed, size, error);
}

bool step_store_write(struct step_store *store, const struct call_step *steps, size_t count,
                      block_list *blocks, size_t at, struct error *error)
{
    size_t more = (count + BLOCK_STEPS - 1) / BLOCK_STEPS;
    if (!more)
        return true;
    if (!VEC_RESERVE(blocks, blocks->count + more))
        return FAIL_MEMORY(error);
    struct step_block *room = blocks->items + at;
    memmove(room + more, room, (blocks->count - at) * sizeof *room);
    blocks->count += more;
    for (size_t i = 0; i < more; i++) {
        size_t first = i * count / more, end = (i + 1) * count / more;
        if (!write_block(store, steps + first, (uint32_t)(end - first), &room[i], error))
            return false;
    }
    return true;
}

bool step_store_adopt(struct step_store *store, block_list *blocks, struct traced_thread *thread)
{
    int64_t depth = 0;
    VEC_EACH (block, blocks) {
        struct step_block own = *block;
        block->position = thread->steps;
        block->calls = thread->calls;
        block->gaps = thread->gaps;
        block->depth = depth;
        block->least_depth += depth;
        thread->steps += own.count;
        thread->calls += own.calls;
        thread->gaps += own.gaps;
        depth += own.depth;
    }
    if (!VEC_PUSH(&store->threads, *blocks))
        return false;
    *blocks = (block_list){0};
    return true;
}

const block_list *step_store_blocks(const struct step_store *store, size_t thread)
{
    return &store->threads.items[thread];
}

static bool unpack(struct step_store *store, const struct step_block *block,
                   struct call_step *steps, struct error *error)
{
    if (!file_read_at(store->fd, FILE_NAME, block->offset, store->compressed, block->size, error))
        return false;
    size_t size = ZSTD_decompress(store->packed, PACKED_BYTES, store->compressed, block->size);
    struct cursor in = cursor_over(store->packed, ZSTD_isError(size) ? 0 : size);
    struct step_block counts = *block;
    struct call_step step = {.time = block->first_time};
    for (uint32_t i = 0; i < block->count && !in.failed; i++) {
        uint64_t what = cursor_uleb128(&in);
        step.callee = (uint32_t)min_u64(what >> 3, store->callees->all.count - 1);
        step.manner = what >> 1 & 3;
        step.leaves = what & 1;
        step.time += cursor_uleb128(&in);
        step.branches += cursor_uleb128(&in);
        step.depth = (uint32_t)count_step(store, &step, &counts);
        step.calls = counts.calls;
        step.gaps = counts.gaps;
        steps[i] = step;
    }
    return !in.failed || FAIL(error, ERROR_SYSTEM, "cannot unpack " FILE_NAME);
}

const struct call_step *step_store_read(struct step_store *store, const struct step_block *block)
{
    struct kept_block *kept = store->kept;
    for (size_t i = 1; i < KEPT_BLOCKS && kept->block != block; i++)
        if (store->kept[i].block == block || store->kept[i].last_use < kept->last_use)
            kept = &store->kept[i];
    if (kept->block != block && !unpack(store, block, kept->steps, &store->failure))
        memset(kept->steps, 0, sizeof kept->steps);
    kept->block = block;
    kept->last_use = ++store->uses;
    return kept->steps;
}

bool step_store_check(const struct step_store *store, struct error *error)
{
    if (store->failure.kind)
        *error = store->failure;
    return !store->failure.kind;
}
