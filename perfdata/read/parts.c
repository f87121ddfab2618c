/* Our own feature section: a magic, a version, and then tagged parts. See docs/file-format.md. */
#include <stdlib.h>
#include <zstd.h>

#include "base/files.h"
#include "base/text.h"
#include "perfdata/read/reader.h"

enum {
    HEAD_SIZE = 16, /* of the section, and of each part */
    LARGEST_RECORDER_TEXT = 1 << 20,
    MOST_USAGE_NOTES = 16, /* the recorder writes three, and each costs a pass over the parts */
};

static bool read_recorder_values(struct reader *reader, const struct own_part *part,
                                 struct error *error)
{
    struct perf_file_private *private = reader->private;
    size_t size = min_u64(part->size, LARGEST_RECORDER_TEXT);
    char *rest = arena_array(&private->memory.arena, size + 1, 1);
    if (!rest)
        return FAIL_MEMORY(error);
    if (!perf_file_read_part(reader->file, part, 0, rest, size, error))
        return false;
    for (char *line; (line = text_next_line(&rest));) {
        char *equals = strchr(line, '=');
        if (!equals)
            continue;
        *equals = '\0';
        if (strcmp(line, "warning") == 0)
            warnings_add(reader->warnings, "%s", equals + 1);
        if (!VEC_PUSH(&private->recorder_values, (struct recorder_value){line, equals + 1}))
            return FAIL_MEMORY(error);
    }
    return true;
}

static bool add_part(struct reader *reader, struct own_part part, struct error *error)
{
    if (!VEC_PUSH(&reader->private->parts, part))
        return FAIL_MEMORY(error);
    reader->file->own_parts.items = reader->private->parts.items;
    reader->file->own_parts.count = reader->private->parts.count;
    return true;
}

static bool read_parts(struct reader *reader, struct region section, struct error *error)
{
    struct perf_file *file = reader->file;
    for (uint64_t at = section.start; at < section.end;) {
        uint8_t head[HEAD_SIZE];
        size_t size = min_u64(sizeof head, section.end - at);
        if (!perf_file_read(file, section.stream, at, head, size, error))
            return false;
        struct cursor in = cursor_over(head, size);
        struct own_part part = {.stream = section.stream, .position = at + size};
        part.tag = cursor_u32(&in);
        part.version = cursor_u32(&in);
        part.size = cursor_u64(&in);
        if (in.failed || part.size > section.end - part.position) {
            warnings_add(reader->warnings,
                         "%s: auxc2c's own section is damaged; allocations or captured code may be "
                         "missing.",
                         file->path);
            break;
        }
        if (!add_part(reader, part, error))
            return false;
        if (part.tag == PART_RECORDER && !read_recorder_values(reader, &part, error))
            return false;
        if (part.tag == PART_CLOCK_MAP && !read_clock_map(reader, &part, error))
            return false;
        at = part.position + align_up(part.size, 8);
    }
    return true;
}

bool read_own_section(struct reader *reader, struct region section, struct error *error)
{
    struct perf_file *file = reader->file;
    uint8_t head[HEAD_SIZE] = {0};
    if (!perf_file_read(file, section.stream, section.start, head,
                        min_u64(sizeof head, section.end - section.start), error))
        return false;
    if (memcmp(head, OWN_SECTION_MAGIC, 8) != 0 || file->own_parts.count) {
        file->unknown_features++;
        return true;
    }
    if (load_u32(head + 8) != OWN_SECTION_VERSION) {
        file->unknown_features++;
        warnings_add(reader->warnings,
                     "%s: its allocations and captured code are in a form that this auxc2c does "
                     "not know, and are left out. Read it with the version that recorded it.",
                     file->path);
        return true;
    }
    section.start += HEAD_SIZE;
    bool ok = read_parts(reader, section, error);
    VEC_EACH (part, &file->own_parts)
        reader->tags_read |= BIT(part->tag % 64);
    return ok;
}

/* Drops the first `noted` parts wherever a later one has the same tag. */
static void drop_replaced_notes(struct reader *reader, size_t noted)
{
    struct perf_file_private *private = reader->private;
    uint64_t later_tags = 0;
    size_t kept = 0;
    for (size_t i = noted; i < private->parts.count; i++)
        later_tags |= BIT(private->parts.items[i].tag % 64);
    for (size_t i = 0; i < private->parts.count; i++)
        if (i >= noted || !(later_tags & BIT(private->parts.items[i].tag % 64)))
    private->parts.items[kept++] = private->parts.items[i];
    reader->file->own_parts.count = private->parts.count = kept;
}

static bool replace_parts(struct reader *reader, struct region parts, struct error *error)
{
    size_t noted = reader->private->parts.count;
    bool ok = read_parts(reader, parts, error);
    drop_replaced_notes(reader, noted);
    return ok;
}

/* A pipe cannot be changed in place, so the latest count holds. */
static bool amend_usage(struct reader *reader, struct region note, struct error *error)
{
    return ++reader->usage_notes > MOST_USAGE_NOTES || replace_parts(reader, note, error);
}

/* The pieces are joined in a stream of their own. Each begins with the size of them all. */
static bool add_own_piece(struct reader *reader, struct cursor piece, struct error *error)
{
    struct region *joined = &reader->own_pieces;
    uint64_t total = cursor_u64(&piece);
    if (piece.failed || joined->start)
        return true;
    if (!joined->stream) {
        int fd = temporary_file_create(error);
        if (fd < 0 || !reader_add_stream(reader, fd, reader->file->path, &joined->stream, error))
            return false;
    }
    struct stream *stream = &reader->private->streams.items[joined->stream];
    if (!file_write_all(stream->fd, "a temporary file (TMPDIR chooses its folder)", piece.at,
                        cursor_left(&piece), error))
        return false;
    stream->size = joined->end += cursor_left(&piece);
    if (joined->end < total)
        return true;
    struct region whole = *joined;
    joined->start = joined->end;
    return replace_parts(reader, whole, error);
}

static bool add_packed_part(struct reader *reader, const uint8_t *bytes, struct region content,
                            struct error *error)
{
    struct cursor in = cursor_over(bytes, content.end - content.start);
    struct own_part part = {.stream = content.stream, .position = content.start + HEAD_SIZE};
    part.tag = cursor_u32(&in);
    part.version = cursor_u32(&in);
    part.size = cursor_u64(&in);
    part.packed_size = (uint32_t)cursor_left(&in);
    bool is_sound = !in.failed && part.packed_size && part.size <= UINT16_MAX;
    reader->file->damaged_records += !is_sound;
    return !is_sound || (reader->tags_read & BIT(part.tag % 64)) || add_part(reader, part, error);
}

bool read_note(struct reader *reader, const struct perf_record *record, uint32_t stream,
               uint64_t position, struct error *error)
{
    if (record->size < NOTE_HEAD_SIZE + sizeof(uint32_t) || reader->file->is_foreign_order ||
        memcmp(record->bytes + RECORD_HEADER_SIZE, OWN_SECTION_MAGIC, 8) != 0)
        return true;
    uint64_t feature = load_u64(record->bytes + NOTE_HEAD_SIZE - 8);
    struct region content = {stream, position + NOTE_HEAD_SIZE, position + record->size};
    notice_feature(reader, feature, content);
    if (feature == FEATURE_PACKED_PART)
        return add_packed_part(reader, record->bytes + NOTE_HEAD_SIZE, content, error);
    if (feature == FEATURE_OWN_PIECE)
        return !reader->file->is_pipe ||
               add_own_piece(reader,
                             cursor_over(record->bytes + NOTE_HEAD_SIZE,
                                         record->size - (size_t)NOTE_HEAD_SIZE),
                             error);
    if (feature == FEATURE_OWN && reader->file->is_pipe &&
        load_u32(record->bytes + NOTE_HEAD_SIZE) == PART_USAGE)
        return amend_usage(reader, content, error);
    if (feature == FEATURE_OWN)
        return (reader->tags_read & BIT(load_u32(record->bytes + NOTE_HEAD_SIZE) % 64)) ||
               read_parts(reader, content, error);
    if (feature >= 64 || (reader->sections_read & BIT(feature)))
        return true;
    reader->sections_read |= BIT(feature);
    return read_feature(reader, feature, content, error);
}

const struct own_part *perf_file_part(const struct perf_file *file, enum own_part_tag tag,
                                      const struct own_part *previous)
{
    size_t first = previous ? (size_t)(previous - file->own_parts.items) + 1 : 0;
    for (size_t i = first; i < file->own_parts.count; i++)
        if (file->own_parts.items[i].tag == tag)
            return &file->own_parts.items[i];
    return NULL;
}

static bool read_packed_part(const struct perf_file *file, const struct own_part *part,
                             uint64_t offset, void *bytes, size_t size, struct error *error)
{
    uint8_t *packed = malloc(part->packed_size + part->size);
    bool ok = (packed || FAIL_MEMORY(error)) &&
              perf_file_read(file, part->stream, part->position, packed, part->packed_size, error);
    if (ok) {
        uint8_t *plain = packed + part->packed_size;
        size_t used =
            min_u64(ZSTD_findFrameCompressedSize(packed, part->packed_size), part->packed_size);
        ok = ZSTD_decompress(plain, part->size, packed, used) == part->size ||
             FAIL(error, ERROR_INPUT, "%s: part %u of auxc2c's own section is damaged; record anew",
                  file->path, part->tag);
        if (ok && size)
            memcpy(bytes, plain + offset, size);
    }
    free(packed);
    return ok;
}

bool perf_file_read_part(const struct perf_file *file, const struct own_part *part, uint64_t offset,
                         void *bytes, size_t size, struct error *error)
{
    if (offset > part->size || size > part->size - offset)
        return FAIL(error, ERROR_INPUT, "%s: part %u of auxc2c's own section is too short",
                    file->path, part->tag);
    if (part->packed_size)
        return read_packed_part(file, part, offset, bytes, size, error);
    return perf_file_read(file, part->stream, part->position + offset, bytes, size, error);
}

const char *perf_file_recorder_value(const struct perf_file *file, const char *key)
{
    VEC_EACH (entry, &file->private->recorder_values)
        if (strcmp(entry->key, key) == 0)
            return entry->value;
    return NULL;
}
