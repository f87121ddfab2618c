#include "symbols/heap/heap_index.h"

#include <stdlib.h>

#include "symbols/heap/heap_sieve.h"

struct region_key {
    uint64_t space, number;
};

struct region_slot {
    struct region_key key;
    struct heap_region *region;
};

struct stack_slot {
    uint64_t id;
    const uint64_t *callers;
    size_t count;
};

struct index_builder {
    struct heap_index *index;
    struct region_slot recent;
    struct heap_sieve sieve;
};

void heap_index_init(struct heap_index *index, const struct perf_file *file,
                     const struct spaces *spaces, struct warnings *warnings)
{
    index->file = file;
    index->spaces = spaces;
    index->regions = TABLE_OF(struct region_slot, struct region_key);
    index->stacks = TABLE_OF(struct stack_slot, uint64_t);
    atomic_init(&index->out_of_memory, false);
    once_init(&index->reading);
    const struct own_part *part = perf_file_part(file, PART_HEAP, NULL);
    index->present = part && part->version == HEAP_LOG_VERSION;
    if (part && !index->present)
        warnings_add(warnings, "%s: its heap log is of version %u, which needs a newer auxc2c.",
                     file->path, part->version);
}

void heap_index_free(struct heap_index *index)
{
    for (size_t i = 0; i < index->regions.count; i++) {
        struct heap_region *region = ((struct region_slot *)table_at(&index->regions, i))->region;
        if (!region)
            continue;
        buffer_free(&region->packed);
        VEC_FREE(&region->boundaries);
        VEC_FREE(&region->blocks);
        arena_free(&region->arena);
        free(region);
    }
    table_free(&index->regions);
    table_free(&index->stacks);
    interned_free(&index->callers);
    index->callers = (struct interned){0};
    VEC_FREE(&index->questions);
}

void heap_index_warn(struct heap_index *index, struct warnings *warnings)
{
    if (atomic_load(&index->out_of_memory))
        warnings_add(warnings, "%s: its heap log does not fit in memory, so blocks have no names.",
                     index->file->path);
    else if (once_is_done(&index->reading) && index->damaged)
        warnings_add(warnings, "%s: its heap log is damaged, so some blocks have no names.",
                     index->file->path);
}

struct heap_region *heap_index_region(const struct heap_index *index, const struct space *space,
                                      uint64_t number)
{
    struct region_key key = {space->index, number};
    const struct region_slot *slot = table_find(&index->regions, &key);
    return slot ? slot->region : NULL;
}

void heap_index_callers(const struct heap_index *index, uint64_t stack, struct heap_block *block)
{
    const struct stack_slot *slot = table_find(&index->stacks, &stack);
    block->callers.items = slot ? slot->callers : NULL;
    block->callers.count = slot ? slot->count : 0;
}

/* From here on, false and NULL mean that memory ran out. */
static struct heap_region *region_for(struct index_builder *builder, const struct space *space,
                                      uint64_t number)
{
    struct region_key key = {space->index, number};
    if (builder->recent.region && memcmp(&key, &builder->recent.key, sizeof key) == 0)
        return builder->recent.region;
    struct region_slot *slot = table_insert(&builder->index->regions, &key, NULL);
    if (!slot)
        return NULL;
    if (!slot->region && (slot->region = calloc(1, sizeof *slot->region)))
        once_init(&slot->region->indexing);
    builder->recent = *slot;
    return slot->region;
}

static bool add_small(struct index_builder *builder, const struct heap_event *event, uint64_t size)
{
    struct heap_region *region =
        region_for(builder, event->space, event->address / HEAP_REGION_SIZE);
    if (!region)
        return false;
    uint8_t entry[4 * HEAP_LONGEST_NUMBER];
    uint8_t *end = heap_put_number(entry, heap_fold_sign(event->time - region->packed_time));
    end = heap_put_number(heap_put_number(end, event->address % HEAP_REGION_SIZE), size);
    if (size)
        end = heap_put_number(end, event->stack);
    region->packed_time = event->time;
    buffer_append(&region->packed, entry, (size_t)(end - entry));
    return !region->packed.failed;
}

static bool add_large(struct index_builder *builder, const struct heap_event *event,
                      uint64_t content)
{
    struct heap_region *region = region_for(builder, event->space, LARGE_BLOCKS);
    struct range_layer layer = {event->address, add_saturating(event->address, event->size),
                                event->time, content};
    return region && VEC_PUSH(&region->blocks, layer);
}

static bool add_event(void *context, const struct heap_event *event)
{
    struct index_builder *builder = context;
    if (event->kind == HEAP_MAP || event->kind == HEAP_UNMAP)
        return add_large(builder, event,
                         event->kind == HEAP_MAP ? event->stack | LAYER_MAPPED : LAYER_UNMAPPED);
    if (event->size > HEAP_REGION_SIZE)
        return add_large(builder, event, event->stack) && add_small(builder, event, 0);
    return add_small(builder, event, event->size);
}

static bool sift_event(void *context, const struct heap_event *event)
{
    return heap_sieve_take(&((struct index_builder *)context)->sieve, event);
}

static bool add_stack(void *context, uint64_t id, const uint64_t *callers, size_t count)
{
    struct heap_index *index = ((struct index_builder *)context)->index;
    const uint64_t *kept = intern_bytes(&index->callers, callers, count * sizeof *callers);
    struct stack_slot *slot = kept ? table_insert(&index->stacks, &id, NULL) : NULL;
    if (slot)
        *slot = (struct stack_slot){id, kept, count};
    return slot != NULL;
}

void heap_index_read(struct heap_index *index)
{
    if (!once_begin(&index->reading))
        return;
    bool sifts = index->questions.count;
    struct index_builder builder = {.index = index,
                                    .sieve = {.pass = add_event, .context = &builder}};
    struct heap_listener listener = {
        .take_event = sifts ? sift_event : add_event, .take_stack = add_stack, .context = &builder};
    bool ok = (!sifts || heap_sieve_init(&builder.sieve, &index->questions, index->spaces)) &&
              heap_log_read(index->file, index->spaces, &listener) &&
              (!sifts || heap_sieve_finish(&builder.sieve));
    index->stopped_at = listener.stopped_at;
    index->damaged = listener.damaged;
    atomic_store(&index->out_of_memory, !ok);
    heap_sieve_free(&builder.sieve);
    once_end(&index->reading);
}
