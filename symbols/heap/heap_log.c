#include "symbols/heap/heap_log.h"

#include <stdlib.h>

#include "base/table.h"
#include "perfdata/clock_map.h"

struct home_slot {
    uint64_t offset;
    uint32_t pid;
};

struct logged_chunk {
    const struct own_part *part;
    uint64_t offset, length; /* of its entries in the part */
    uint64_t logged_time;    /* by the log's clock */
    struct heap_event event; /* the next one; before it is opened, only the space and the time */
    uint8_t *bytes;
    struct cursor rest;
};

struct log_reader {
    const struct perf_file *file;
    const struct spaces *spaces;
    struct heap_listener *listener;
    struct table homes;
    VEC(struct logged_chunk) chunks;   /* by time */
    VEC(struct logged_chunk *) opened; /* a binary heap, by the next event's time */
    bool out_of_memory;
};

/* In a pid namespace a process misnames itself, but the kernel recorded who mapped its slot. */
static bool find_homes(struct log_reader *reader)
{
    VEC_EACH (record, &reader->file->sideband) {
        if (record->type != RECORD_MMAP || !strstr(record->mmap.path, HEAP_LOG_NAME))
            continue;
        struct home_slot *home = table_insert(&reader->homes, &record->mmap.file_offset, NULL);
        if (!home)
            return false;
        home->pid = record->pid;
    }
    return true;
}

/* Gives an empty cursor, and notes the damage, if the part ends first. */
static struct cursor read_range(struct log_reader *reader, const struct own_part *part,
                                uint64_t offset, void *bytes, size_t size)
{
    struct error ignored;
    bool ok = perf_file_read_part(reader->file, part, offset, bytes, size, &ignored);
    struct cursor in = cursor_over(bytes, ok ? size : 0);
    in.swap = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__;
    reader->listener->damaged |= !ok;
    return in;
}

static bool list_chunks(struct log_reader *reader, const struct own_part *part)
{
    uint8_t head[sizeof(struct heap_chunk)];
    struct cursor in = read_range(reader, part, 0, head, sizeof(uint64_t));
    uint64_t stopped_at = cursor_u64(&in);
    if (stopped_at)
        reader->listener->stopped_at = perf_file_time_of(reader->file, stopped_at);
    for (uint64_t at = sizeof stopped_at; at < part->size;) {
        in = read_range(reader, part, at, head, sizeof head);
        struct logged_chunk chunk = {.part = part, .offset = at + sizeof head};
        chunk.length = cursor_u32(&in);
        uint32_t pid = cursor_u32(&in);
        uint64_t slot = cursor_u64(&in);
        chunk.logged_time = cursor_u64(&in);
        at = chunk.offset + chunk.length;
        if (in.failed || at > part->size) {
            reader->listener->damaged = true;
            break;
        }
        const struct home_slot *home = table_find(&reader->homes, &slot);
        chunk.event.time = perf_file_time_of(reader->file, chunk.logged_time);
        chunk.event.space = spaces_find(reader->spaces, home ? home->pid : pid, chunk.event.time);
        if (chunk.length && !VEC_PUSH(&reader->chunks, chunk))
            return false;
    }
    return true;
}

static void read_stack(struct log_reader *reader, struct cursor *in)
{
    uint64_t id = heap_take_number(in), count = heap_take_number(in);
    uint64_t callers[HEAP_MOST_CALLERS] = {0};
    in->failed |= count > HEAP_MOST_CALLERS;
    for (size_t i = 0; i < count && !in->failed; i++)
        callers[i] = (i ? callers[i - 1] : 0) + heap_unfold_sign(heap_take_number(in));
    struct heap_listener *listener = reader->listener;
    reader->out_of_memory |=
        !in->failed && !listener->take_stack(listener->context, id, callers, count);
}

/* Moves on to the chunk's next event. At its end, frees its bytes and returns false. */
static bool advance(struct log_reader *reader, struct logged_chunk *chunk)
{
    struct cursor *in = &chunk->rest;
    struct heap_event *event = &chunk->event;
    while (cursor_left(in) && !in->failed) {
        uint64_t head = heap_take_number(in), kind = bits_of(head, 0, HEAP_ENTRY_BITS - 1);
        chunk->logged_time += head >> HEAP_ENTRY_BITS;
        if (kind == HEAP_STACK) {
            read_stack(reader, in);
            continue;
        }
        event->kind = (enum heap_entry)kind;
        event->time = perf_file_time_of(reader->file, chunk->logged_time);
        event->address += heap_unfold_sign(heap_take_number(in));
        event->size = kind == HEAP_FREE ? 0 : heap_take_number(in);
        event->stack = kind == HEAP_ALLOCATE || kind == HEAP_MAP ? heap_take_number(in) : 0;
        in->failed |= kind > HEAP_STACK || event->stack >= HEAP_STACK_LIMIT;
        if (!in->failed && event->space)
            return true;
    }
    reader->listener->damaged |= in->failed;
    free(chunk->bytes);
    chunk->bytes = NULL;
    return false;
}

static int by_start(const void *left, const void *right)
{
    const struct logged_chunk *a = left, *b = right;
    return compare_u64(a->logged_time, b->logged_time);
}

static bool comes_before(const struct logged_chunk *a, const struct logged_chunk *b)
{
    return a->event.time != b->event.time ? a->event.time < b->event.time : a < b;
}

static void open_chunk(struct log_reader *reader, struct logged_chunk *chunk)
{
    if (!(chunk->bytes = malloc(chunk->length)) ||
        !VEC_RESERVE(&reader->opened, reader->opened.count + 1)) {
        reader->out_of_memory = true;
        return;
    }
    chunk->rest = read_range(reader, chunk->part, chunk->offset, chunk->bytes, chunk->length);
    if (!advance(reader, chunk))
        return;
    struct logged_chunk **heap = reader->opened.items;
    size_t at = reader->opened.count++;
    for (; at && comes_before(chunk, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = chunk;
}

static void deliver_earliest(struct log_reader *reader)
{
    struct logged_chunk **heap = reader->opened.items, *chunk = heap[0];
    reader->out_of_memory |=
        !reader->listener->take_event(reader->listener->context, &chunk->event);
    if (!advance(reader, chunk))
        chunk = heap[--reader->opened.count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < reader->opened.count; at = child) {
        child += child + 1 < reader->opened.count && comes_before(heap[child + 1], heap[child]);
        if (!comes_before(heap[child], chunk))
            break;
        heap[at] = heap[child];
    }
    heap[at] = chunk;
}

bool heap_log_read(const struct perf_file *file, const struct spaces *spaces,
                   struct heap_listener *listener)
{
    struct log_reader reader = {.file = file,
                                .spaces = spaces,
                                .listener = listener,
                                .homes = TABLE_OF(struct home_slot, uint64_t)};
    bool ok = find_homes(&reader);
    for (const struct own_part *part = NULL; ok && (part = perf_file_part(file, PART_HEAP, part));)
        ok = list_chunks(&reader, part);
    VEC_SORT(&reader.chunks, by_start);
    for (size_t next = 0; ok && (next < reader.chunks.count || reader.opened.count);) {
        if (next < reader.chunks.count &&
            (!reader.opened.count ||
             comes_before(&reader.chunks.items[next], reader.opened.items[0])))
            open_chunk(&reader, &reader.chunks.items[next++]);
        else
            deliver_earliest(&reader);
        ok = !reader.out_of_memory;
    }
    VEC_EACH (chunk, &reader.chunks)
        free(chunk->bytes);
    VEC_FREE(&reader.chunks);
    VEC_FREE(&reader.opened);
    table_free(&reader.homes);
    return ok;
}
