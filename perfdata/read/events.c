/* The events of a recording, and finding the one that a record belongs to. */
#include "base/limits.h"
#include "perfdata/read/reader.h"

struct event_attr decode_attr(const uint8_t *bytes, size_t size, bool swap)
{
    static const uint8_t widths[] = {4, 4, 8, 8, 8, 8, 8, 4, 4, 8, 8, 8,
                                     8, 4, 4, 8, 4, 2, 2, 4, 4, 8, 8, 8};
    struct event_attr attr = {0};
    memcpy(&attr, bytes, min_u64(size, sizeof attr));
    if (swap) {
        uint64_t flags = swap_bit_fields(attr.flags);
        uint8_t *field = (uint8_t *)&attr;
        for (size_t i = 0; i < COUNT_OF(widths); field += widths[i++]) {
            for (size_t low = 0, high = widths[i] - 1u; low < high; low++, high--) {
                uint8_t byte = field[low];
                field[low] = field[high];
                field[high] = byte;
            }
        }
        attr.flags = flags;
    }
    attr.size = (uint32_t)size;
    return attr;
}

void add_event_id(struct reader *reader, uint32_t event, uint64_t id)
{
    const uint64_t widest_array = 1 << 20;
    struct event_index *index = &reader->private->index;
    bool added;
    struct event_id *entry = table_insert(&index->all, &id, &added);
    reader->out_of_memory |= !entry;
    if (!entry || !added)
        return;
    entry->event = event;
    if (index->all.count == 1)
        index->first_id = id - min_u64(id, 4096);
    uint64_t slot = id - index->first_id;
    if (slot >= widest_array || !VEC_RESERVE(&index->near, slot + 1))
        return;
    while (index->near.count <= slot)
        index->near.items[index->near.count++] = 0;
    index->near.items[slot] = (uint16_t)(event + 1);
}

bool add_event(struct reader *reader, const struct event_attr *attr, struct cursor ids,
               struct error *error)
{
    struct perf_file_private *private = reader->private;
    uint32_t number = (uint32_t) private->events.count;
    if (number >= LIMIT_EVENTS)
        return FAIL(error, ERROR_LIMIT, "%s: more than %u events; record fewer", reader->file->path,
                    LIMIT_EVENTS);
    struct perf_event event = {
        .attr = *attr, .layout = perf_sample_layout(attr), .group_leader = number};
    event.ids.count = cursor_left(&ids) / 8;
    event.ids.items = arena_array(&private->memory.arena, event.ids.count + 1, sizeof(uint64_t));
    if (!event.ids.items || !VEC_PUSH(&private->events, event))
        return FAIL_MEMORY(error);
    reader->file->events.items = private->events.items;
    reader->file->events.count = private->events.count;
    for (size_t i = 0; i < event.ids.count; i++) {
        event.ids.items[i] = cursor_u64(&ids);
        add_event_id(reader, number, event.ids.items[i]);
    }
    if (number == 0)
        return true;
    const struct perf_event *first = private->events.items;
    if (event.layout.id != first->layout.id ||
        (!event.layout.id && attr->sample_type != first->attr.sample_type))
        return FAIL(error, ERROR_INPUT,
                    "%s: the samples of its events cannot be told apart; the file is damaged",
                    reader->file->path);
    private->index.sample_offset = event.layout.id;
    return true;
}

bool add_piped_event(struct reader *reader, struct cursor body, struct error *error)
{
    struct cursor head = body;
    cursor_u32(&head);
    size_t size = cursor_u32(&head);
    size = size ? size : SMALLEST_ATTR_SIZE;
    const uint8_t *bytes = cursor_take(&body, size);
    if (!bytes || size < SMALLEST_ATTR_SIZE) {
        reader->file->damaged_records++;
        return true;
    }
    struct event_attr attr = decode_attr(bytes, size, body.swap);
    return add_event(reader, &attr, body, error);
}

const struct perf_event *event_of_trailer(const struct perf_file_private *private,
                                          const struct perf_record *record, bool swap)
{
    const struct perf_event *first = private->events.items;
    if (!private->index.sample_offset || !trailer_size(&first->attr))
        return first;
    uint64_t type = first->attr.sample_type;
    size_t back = 8;
    if (!(type & PERF_SAMPLE_IDENTIFIER))
        back += 8 * (size_t)__builtin_popcountll(type & (PERF_SAMPLE_CPU | PERF_SAMPLE_STREAM_ID));
    if (record->size < RECORD_HEADER_SIZE + back)
        return first;
    uint64_t id = load_u64(record->bytes + record->size - back);
    uint32_t event = event_with_id(&private->index, swap ? __builtin_bswap64(id) : id);
    return event == UNKNOWN_ID ? first : first + event;
}

const struct perf_event *perf_sample_event(const struct perf_file *file,
                                           const struct perf_record *record)
{
    uint32_t event = event_of_sample(file->private, record->bytes, record->size);
    return event == UNKNOWN_ID ? NULL : &file->events.items[event];
}
