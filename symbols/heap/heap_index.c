#include "symbols/heap/heap_index.h"

#include <stdlib.h>

#include "perfdata/clock_map.h"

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

struct home_slot {
    uint64_t offset;
    uint32_t pid;
};

struct log_reader {
    struct heap_index *index;
    struct table homes;
    struct region_slot recent;
    const struct space *space;
    uint64_t logged_time, time; /* by the log's clock, and by the samples' */
    uint64_t address;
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
static struct heap_region *region_for(struct log_reader *reader, uint64_t number)
{
    struct region_key key = {reader->space->index, number};
    if (reader->recent.region && memcmp(&key, &reader->recent.key, sizeof key) == 0)
        return reader->recent.region;
    struct region_slot *slot = table_insert(&reader->index->regions, &key, NULL);
    if (!slot)
        return NULL;
    if (!slot->region && (slot->region = calloc(1, sizeof *slot->region)))
        once_init(&slot->region->indexing);
    reader->recent = *slot;
    return slot->region;
}

static bool add_small(struct log_reader *reader, uint64_t size, uint64_t stack)
{
    struct heap_region *region = region_for(reader, reader->address / HEAP_REGION_SIZE);
    if (!region)
        return false;
    uint8_t entry[4 * HEAP_LONGEST_NUMBER];
    uint8_t *end = heap_put_number(entry, heap_fold_sign(reader->time - region->packed_time));
    end = heap_put_number(heap_put_number(end, reader->address % HEAP_REGION_SIZE), size);
    if (size)
        end = heap_put_number(end, stack);
    region->packed_time = reader->time;
    buffer_append(&region->packed, entry, (size_t)(end - entry));
    return !region->packed.failed;
}

static bool add_large(struct log_reader *reader, uint64_t size, uint64_t content)
{
    struct heap_region *region = region_for(reader, LARGE_BLOCKS);
    struct range_layer layer = {reader->address, add_saturating(reader->address, size),
                                reader->time, content};
    return region && VEC_PUSH(&region->blocks, layer);
}

static bool read_stack(struct heap_index *index, struct cursor *in)
{
    uint64_t id = heap_take_number(in), count = heap_take_number(in);
    uint64_t callers[HEAP_MOST_CALLERS] = {0};
    in->failed |= count > HEAP_MOST_CALLERS;
    for (size_t i = 0; i < count && !in->failed; i++)
        callers[i] = (i ? callers[i - 1] : 0) + heap_unfold_sign(heap_take_number(in));
    if (in->failed)
        return true;
    const uint64_t *kept = intern_bytes(&index->callers, callers, count * sizeof *callers);
    struct stack_slot *slot = kept ? table_insert(&index->stacks, &id, NULL) : NULL;
    if (slot)
        *slot = (struct stack_slot){id, kept, (size_t)count};
    return slot != NULL;
}

static bool read_entry(struct log_reader *reader, struct cursor *in)
{
    uint64_t head = heap_take_number(in), kind = bits_of(head, 0, HEAP_ENTRY_BITS - 1);
    reader->logged_time += head >> HEAP_ENTRY_BITS;
    reader->time = perf_file_time_of(reader->index->file, reader->logged_time);
    if (kind == HEAP_STACK)
        return read_stack(reader->index, in);
    reader->address += heap_unfold_sign(heap_take_number(in));
    uint64_t size = kind == HEAP_FREE ? 0 : heap_take_number(in);
    uint64_t stack = kind == HEAP_ALLOCATE || kind == HEAP_MAP ? heap_take_number(in) : 0;
    in->failed |= kind > HEAP_STACK || stack >= LAYER_UNMAPPED;
    if (in->failed || !reader->space)
        return true;
    if (kind == HEAP_MAP || kind == HEAP_UNMAP)
        return add_large(reader, size, kind == HEAP_MAP ? stack | LAYER_MAPPED : LAYER_UNMAPPED);
    if (size > HEAP_REGION_SIZE)
        return add_large(reader, size, stack) && add_small(reader, 0, 0);
    return add_small(reader, size, stack);
}

static bool read_chunks(struct log_reader *reader, struct cursor in)
{
    struct heap_index *index = reader->index;
    in.swap = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__;
    uint64_t stopped_at = cursor_u64(&in);
    if (stopped_at)
        index->stopped_at = perf_file_time_of(index->file, stopped_at);
    while (cursor_left(&in) && !in.failed) {
        uint32_t length = cursor_u32(&in), pid = cursor_u32(&in);
        uint64_t offset = cursor_u64(&in);
        reader->logged_time = cursor_u64(&in);
        reader->time = perf_file_time_of(index->file, reader->logged_time);
        reader->address = 0;
        const uint8_t *bytes = cursor_take(&in, length);
        const struct home_slot *home = table_find(&reader->homes, &offset);
        reader->space = spaces_find(index->spaces, home ? home->pid : pid, reader->time);
        struct cursor entries = cursor_over(bytes, bytes ? length : 0);
        while (cursor_left(&entries) && !entries.failed)
            if (!read_entry(reader, &entries))
                return false;
        index->damaged |= entries.failed;
    }
    index->damaged |= in.failed;
    return true;
}

/* In a pid namespace a process misnames itself, but the kernel recorded who mapped its slot. */
static bool find_homes(const struct perf_file *file, struct table *homes)
{
    VEC_EACH (record, &file->sideband) {
        if (record->type != RECORD_MMAP || !strstr(record->mmap.path, HEAP_LOG_NAME))
            continue;
        struct home_slot *home = table_insert(homes, &record->mmap.file_offset, NULL);
        if (!home)
            return false;
        home->pid = record->pid;
    }
    return true;
}

void heap_index_read(struct heap_index *index)
{
    if (!once_begin(&index->reading))
        return;
    const struct perf_file *file = index->file;
    struct log_reader reader = {.index = index, .homes = TABLE_OF(struct home_slot, uint64_t)};
    struct buffer bytes = {0};
    bool ok = find_homes(file, &reader.homes);
    for (const struct own_part *part = NULL;
         ok && (part = perf_file_part(file, PART_HEAP, part));) {
        struct error ignored;
        buffer_truncate(&bytes, 0);
        ok = buffer_extend(&bytes, (size_t)part->size) != NULL;
        if (ok && perf_file_read_part(file, part, 0, bytes.bytes, bytes.size, &ignored))
            ok = read_chunks(&reader, cursor_over(bytes.bytes, bytes.size));
        else
            index->damaged = true;
    }
    if (!ok)
        atomic_store(&index->out_of_memory, true);
    buffer_free(&bytes);
    table_free(&reader.homes);
    once_end(&index->reading);
}
