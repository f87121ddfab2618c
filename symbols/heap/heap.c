#include "base/search.h"
#include "symbols/machine_private.h"

enum {
    DEEPEST_FORK = 64,
};

static int by_offset_then_time(const void *left, const void *right)
{
    const struct heap_boundary *a = left, *b = right;
    return a->offset != b->offset ? compare_u64(a->offset, b->offset)
                                  : compare_u64(a->time, b->time);
}

static int by_time(const void *left, const void *right)
{
    const struct range_layer *a = left, *b = right;
    return a->time != b->time ? compare_u64(a->time, b->time) : compare_u64(a->start, b->start);
}

static bool unpack(struct heap_region *region, uint64_t number)
{
    struct cursor in = cursor_over(region->packed.bytes, region->packed.size);
    for (uint64_t time = 0; cursor_left(&in);) {
        time += heap_unfold_sign(heap_take_number(&in));
        uint64_t offset = heap_take_number(&in), size = heap_take_number(&in);
        uint64_t start = number * HEAP_REGION_SIZE + offset;
        struct range_layer block = {start, add_saturating(start, size), time,
                                    size ? heap_take_number(&in) : 0};
        if (!VEC_PUSH(&region->boundaries, (struct heap_boundary){time, (uint16_t)offset}) ||
            (size && !VEC_PUSH(&region->blocks, block)))
            return false;
    }
    buffer_free(&region->packed);
    VEC_SORT(&region->boundaries, by_offset_then_time);
    VEC_SORT(&region->blocks, by_time);
    return range_history_build(&region->history, region->blocks.items, region->blocks.count,
                               &region->arena);
}

static const struct heap_region *indexed_region(struct heap_index *index, const struct space *space,
                                                uint64_t number)
{
    struct heap_region *region = heap_index_region(index, space, number);
    if (region && once_begin(&region->indexing)) {
        if (!unpack(region, number))
            atomic_store(&index->out_of_memory, true);
        once_end(&region->indexing);
    }
    return region;
}

/* When the block at `start` ended: the first time after `since` that anything happened there. */
static uint64_t end_time(struct heap_index *index, const struct space *space, uint64_t start,
                         uint64_t since)
{
    const struct heap_region *region = indexed_region(index, space, start / HEAP_REGION_SIZE);
    if (!region)
        return UINT64_MAX;
    struct heap_boundary key = {since, (uint16_t)(start % HEAP_REGION_SIZE)};
    size_t low = 0;
    SEARCH_PAST(low, region->boundaries.count,
                by_offset_then_time(&region->boundaries.items[low], &key) <= 0);
    bool found =
        low < region->boundaries.count && region->boundaries.items[low].offset == key.offset;
    return found ? region->boundaries.items[low].time : UINT64_MAX;
}

/* When a mapping ended at `address`, which may be before the rest of it did. */
static uint64_t unmap_time(struct heap_index *index, const struct space *space, uint64_t address,
                           uint64_t since)
{
    const struct heap_region *large = indexed_region(index, space, LARGE_BLOCKS);
    uint32_t next = large ? range_history_find(&large->history, address, since).next : NO_LAYER;
    return next == NO_LAYER ? UINT64_MAX : large->blocks.items[next].time;
}

struct found_block {
    const struct range_layer *layer;
    uint64_t freed;
    uint32_t pid;
};

/* Sets when this space let go of the block, and tells whether that was after `time`. */
static bool is_live(struct heap_index *index, const struct space *space, uint64_t time,
                    uint64_t address, struct found_block *found)
{
    const struct range_layer *layer = found->layer;
    found->freed = layer->content & LAYER_MAPPED
                       ? unmap_time(index, space, address, layer->time)
                       : end_time(index, space, layer->start, layer->time);
    return time < found->freed;
}

static bool find_block(struct heap_index *index, const struct space *space, uint64_t time,
                       uint64_t address, unsigned depth, struct found_block *found)
{
    uint64_t own = address / HEAP_REGION_SIZE;
    const uint64_t numbers[] = {own, own ? own - 1 : own, LARGE_BLOCKS};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        const struct heap_region *region = indexed_region(index, space, numbers[i]);
        uint32_t top =
            region ? range_history_find(&region->history, address, time).current : NO_LAYER;
        if (top == NO_LAYER || (region->blocks.items[top].content & LAYER_UNMAPPED))
            continue;
        *found = (struct found_block){&region->blocks.items[top], 0, space->pid};
        if (is_live(index, space, time, address, found))
            return true;
    }
    return space->forked_from && depth < DEEPEST_FORK &&
           find_block(index, space->forked_from, space->start_time, address, depth + 1, found) &&
           is_live(index, space, time, address, found);
}

bool machine_has_heap_log(const struct machine *machine)
{
    return machine->heap.present;
}

uint64_t machine_heap_log_size(const struct machine *machine)
{
    uint64_t size = 0;
    for (const struct own_part *part = NULL;
         (part = perf_file_part(machine->file, PART_HEAP, part));)
        size += part->size;
    return size;
}

void machine_heap_expect(struct machine *machine, heap_questions questions)
{
    struct heap_index *index = &machine->heap;
    if (!questions.count && !index->questions.count)
        return;
    heap_index_free(index);
    index->questions = questions;
    once_init(&index->reading);
}

bool machine_heap_block(struct machine *machine, uint32_t pid, uint64_t time, uint64_t address,
                        struct heap_block *block)
{
    struct heap_index *index = &machine->heap;
    const struct space *space = index->present ? spaces_find(&machine->spaces, pid, time) : NULL;
    if (!space || machine_is_kernel_address(machine, address))
        return false;
    heap_index_read(index);
    struct found_block found;
    /* Once the log has stopped, a block that seems live may long be gone. */
    if ((index->stopped_at && time >= index->stopped_at) || atomic_load(&index->out_of_memory) ||
        !find_block(index, space, time, address, 0, &found))
        return false;
    *block = (struct heap_block){
        .start = found.layer->start,
        .size = found.layer->end - found.layer->start,
        .allocated = found.layer->time,
        .freed = found.freed,
        .pid = found.pid,
    };
    heap_index_callers(index, found.layer->content & ~LAYER_MAPPED, block);
    return true;
}
