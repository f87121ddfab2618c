#include "perfdata/taken.h"

#include "perfdata/layout.h"

static uint64_t trace_size(const struct perf_record *record)
{
    return record->type == RECORD_AUXTRACE ? load_u64(record->bytes + RECORD_HEADER_SIZE) : 0;
}

bool taken_record_next(struct cursor *records, struct perf_record *record)
{
    return perf_record_next(records, record) && cursor_take(records, trace_size(record));
}

static bool next_part(struct cursor *parts, struct own_part *part, struct cursor *content)
{
    part->tag = cursor_u32(parts);
    part->version = cursor_u32(parts);
    part->size = cursor_u64(parts);
    *content = cursor_over(parts->at, part->size);
    return cursor_take(parts, align_up(part->size, 8)) && !parts->failed;
}

uint32_t taken_note_tag(const struct perf_record *record, struct cursor *content)
{
    if (record->type != RECORD_NOTE || load_u64(record->bytes + NOTE_HEAD_SIZE - 8) != FEATURE_OWN)
        return 0;
    struct cursor rest = cursor_over(record->bytes + NOTE_HEAD_SIZE, record->size - NOTE_HEAD_SIZE);
    struct cursor ignored;
    struct own_part part;
    return next_part(&rest, &part, content ? content : &ignored) ? part.tag : 0;
}

static bool write_trace(struct perf_writer *writer, const struct perf_record *record,
                        struct error *error)
{
    struct cursor body =
        cursor_over(record->bytes + RECORD_HEADER_SIZE, AUXTRACE_RECORD_SIZE - RECORD_HEADER_SIZE);
    struct aux_buffer buffer = {.size = cursor_u64(&body)};
    buffer.offset = cursor_u64(&body);
    buffer.reference = cursor_u64(&body);
    buffer.queue = cursor_u32(&body);
    buffer.tid = cursor_u32(&body);
    buffer.cpu = cursor_u32(&body);
    return perf_writer_aux(writer, &buffer, record->bytes + record->size, error);
}

bool taken_write_records(struct perf_writer *writer, const struct buffer *records,
                         struct error *error)
{
    struct cursor rest = cursor_over(buffer_text(records), records->size);
    for (struct perf_record record; taken_record_next(&rest, &record);)
        if (!(record.type == RECORD_AUXTRACE
                  ? write_trace(writer, &record, error)
                  : perf_writer_records(writer, record.bytes, record.size, error)))
            return false;
    return true;
}

bool taken_write_parts(struct perf_writer *writer, const struct buffer *parts, uint64_t left_out,
                       struct error *error)
{
    struct cursor rest = cursor_over(buffer_text(parts), parts->size), content;
    for (struct own_part part; next_part(&rest, &part, &content);)
        if (!(left_out & BIT(part.tag)) &&
            !perf_writer_add_part(writer, (enum own_part_tag)part.tag, part.version, content.at,
                                  part.size, error))
            return false;
    return true;
}
