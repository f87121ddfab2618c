/* Finds steps. Blocks that cannot hold the answer are never unpacked. */
#include "base/search.h"
#include "pipeline/calls/store.h"

enum {
    NEARBY_STEPS = 256,
};

bool call_tree_check(const struct call_tree *tree, struct error *error)
{
    return step_store_check(tree->store, error);
}

const char *traced_thread_role(struct buffer *out, const struct traced_thread *thread)
{
    buffer_puts(out, !thread->tid                ? "idle"
                     : thread->tid == UNKNOWN_ID ? "unknown thread"
                                                 : "thread");
    if (thread->cpu != UNKNOWN_ID)
        buffer_printf(out, " on CPU %u", thread->cpu);
    return buffer_text(out);
}

size_t call_tree_callee_count(const struct call_tree *tree)
{
    return tree->callees->all.count;
}

const struct callee *call_tree_callee(const struct call_tree *tree, uint32_t index)
{
    return callee_at(tree->callees, index);
}

static const struct step_block *block_of(const struct call_tree *tree, size_t thread,
                                         uint64_t position)
{
    const block_list *blocks = step_store_blocks(tree->store, thread);
    size_t after = 1;
    SEARCH_PAST(after, blocks->count, blocks->items[after].position <= position);
    return &blocks->items[after - 1];
}

struct call_step call_tree_step(struct call_tree *tree, size_t thread, uint64_t position)
{
    const struct step_block *block = block_of(tree, thread, position);
    return step_store_read(tree->store, block)[position - block->position];
}

/* The position past the block in that direction, which wraps round before the first. */
static uint64_t past(const struct step_block *block, int stride)
{
    return stride > 0 ? block->position + block->count : block->position - 1;
}

/* The nearest step beyond `position` that is no deeper than `depth`. */
static uint64_t find_depth(struct call_tree *tree, size_t thread, uint64_t position, int stride,
                           uint32_t depth)
{
    position += (uint64_t)stride;
    while (position < tree->threads.items[thread].steps) {
        const struct step_block *block = block_of(tree, thread, position);
        if (block->least_depth <= depth) {
            const struct call_step *steps = step_store_read(tree->store, block);
            for (uint64_t at = position - block->position; at < block->count;
                 at += (uint64_t)stride)
                if (steps[at].depth <= depth)
                    return block->position + at;
        }
        position = past(block, stride);
    }
    return NO_STEP;
}

uint64_t call_tree_partner(struct call_tree *tree, size_t thread, uint64_t position)
{
    struct call_step step = call_tree_step(tree, thread, position);
    uint64_t partner = find_depth(tree, thread, position, step.leaves ? -1 : 1, step.depth);
    return partner == NO_STEP ? position : partner;
}

uint64_t call_tree_caller(struct call_tree *tree, size_t thread, uint64_t position)
{
    uint32_t depth = call_tree_step(tree, thread, position).depth;
    return depth ? find_depth(tree, thread, position, -1, depth - 1) : NO_STEP;
}

uint64_t call_tree_open_call(struct call_tree *tree, size_t thread, uint64_t position)
{
    return call_tree_step(tree, thread, position).leaves ? call_tree_caller(tree, thread, position)
                                                         : position;
}

uint64_t call_tree_step_at(struct call_tree *tree, size_t thread, uint64_t time)
{
    const block_list *blocks = step_store_blocks(tree->store, thread);
    size_t after = 1, later = 1;
    SEARCH_PAST(after, blocks->count, blocks->items[after].first_time <= time);
    const struct step_block *block = &blocks->items[after - 1];
    const struct call_step *steps = step_store_read(tree->store, block);
    SEARCH_PAST(later, block->count, steps[later].time <= time);
    return block->position + later - 1;
}

uint64_t call_tree_step_in(struct call_tree *tree, size_t thread, uint64_t time, uint64_t ip)
{
    const struct traced_thread *who = &tree->threads.items[thread];
    uint32_t callee = spot_of(tree->callees, who->pid, time, ip)->callee;
    uint64_t middle = call_tree_step_at(tree, thread, time);
    for (uint64_t tries = 0; tries < 2 * (uint64_t)NEARBY_STEPS; tries++) {
        uint64_t position = tries % 2 ? middle + (tries + 1) / 2 : middle - tries / 2;
        uint64_t call =
            position < who->steps ? call_tree_open_call(tree, thread, position) : NO_STEP;
        if (call != NO_STEP &&
            callees_are_same(tree->callees, call_tree_step(tree, thread, call).callee, callee))
            return position;
    }
    return middle;
}

bool call_tree_find(struct call_tree *tree, size_t thread, const bool *wanted, int stride,
                    uint64_t *position, const struct progress *progress, struct error *error)
{
    uint64_t count = tree->threads.items[thread].steps;
    while (*position < count) {
        const struct step_block *block = block_of(tree, thread, *position);
        const struct call_step *steps = step_store_read(tree->store, block);
        for (uint64_t at = *position - block->position; at < block->count; at += (uint64_t)stride) {
            if (!steps[at].leaves && wanted[steps[at].callee]) {
                *position = block->position + at;
                return true;
            }
        }
        if (!progress_update(progress, "Searching", stride > 0 ? *position : count - *position,
                             count, error))
            return false;
        *position = past(block, stride);
    }
    *position = NO_STEP;
    return true;
}
