#include <stdlib.h>

#include "synth/replay/producers.h"

static bool keep_bytes(struct arena *arena, const uint8_t **bytes, size_t size)
{
    *bytes = size && *bytes ? arena_copy(arena, *bytes, size, 1) : NULL;
    return *bytes || !size;
}

static bool keep_detail(struct arena *arena, struct sample *sample)
{
    struct sample_detail *detail = arena_copy(arena, sample->detail, 1, sizeof *detail);
    sample->detail = detail;
    return detail && keep_bytes(arena, &detail->callchain.bytes, 8 * detail->callchain.count) &&
           keep_bytes(arena, &detail->branches.bytes, 8 * detail->branches.count) &&
           keep_bytes(arena, &detail->registers.values,
                      8 * (size_t)__builtin_popcountll(detail->registers.mask)) &&
           keep_bytes(arena, &detail->user_stack.bytes, detail->user_stack.size) &&
           keep_bytes(arena, &detail->raw.bytes, detail->raw.size) &&
           (!detail->text || (detail->text = arena_strdup(arena, detail->text)));
}

bool block_append(struct sample_block *block, const struct sample *samples, size_t count,
                  bool with_records)
{
    if (!count)
        return true;
    if (!VEC_RESERVE(&block->samples, block->samples.count + count))
        return false;
    struct sample *copies = block->samples.items + block->samples.count;
    memcpy(copies, samples, count * sizeof *samples);
    for (struct sample *copy = copies; copy < copies + count; copy++) {
        if (!with_records)
            copy->record = NULL;
        if (copy->record && !keep_bytes(&block->copies, &copy->record, load_u16(copy->record + 6)))
            return false;
        if (copy->detail && !keep_detail(&block->copies, copy))
            return false;
    }
    block->samples.count += count;
    return true;
}

bool block_render(struct sample_block *block, const struct sample *samples, size_t count,
                  const struct sample_renderer *renderer, void *state)
{
    size_t ends[SAMPLE_BATCH], start = block->text.size;
    if (!renderer->render(state, samples, count, &block->text, ends) ||
        !VEC_RESERVE(&block->samples, block->samples.count + count))
        return false;
    for (size_t i = 0; i < count; i++) {
        if ((i + 1 < count && samples[i + 1].time == samples[i].time) || ends[i] == start)
            continue;
        struct sample *piece = &block->samples.items[block->samples.count++];
        piece->time = samples[i].time;
        piece->address = start;
        piece->period = ends[i] - start;
        start = ends[i];
    }
    return true;
}

static size_t ascending_end(const struct sample *samples, size_t start, size_t count)
{
    size_t end = min_u64(start + 1, count);
    while (end < count && samples[end - 1].time <= samples[end].time)
        end++;
    return end;
}

/* Merges neighbouring ascending runs, of which there are few: one for each ring buffer. */
static void merge_runs(const struct sample *from, struct sample *to, size_t count)
{
    for (size_t left = 0; left < count;) {
        size_t middle = ascending_end(from, left, count), end = ascending_end(from, middle, count);
        for (size_t right = middle; left < middle || right < end;) {
            bool take_left = right == end || (left < middle && from[left].time <= from[right].time);
            *to++ = from[take_left ? left++ : right++];
        }
        left = end;
    }
}

bool block_sort(struct sample_block *block)
{
    size_t count = block->samples.count;
    struct sample *spare = NULL;
    while (ascending_end(block->samples.items, 0, count) < count) {
        struct sample *merged = spare ? spare : malloc(count * sizeof *spare);
        if (!merged)
            return false;
        spare = block->samples.items;
        merge_runs(spare, merged, count);
        block->samples.items = merged;
        block->samples.capacity = count;
    }
    free(spare);
    return true;
}

void blocks_free(struct sample_block *block)
{
    for (struct sample_block *next; block; block = next) {
        next = block->next;
        VEC_FREE(&block->samples);
        arena_free(&block->copies);
        buffer_free(&block->text);
        free(block);
    }
}
