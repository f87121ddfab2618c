/* The file header, the attrs, and the table of feature sections. */
#include <inttypes.h>
#include <stdlib.h>

#include "perfdata/read/reader.h"

enum {
    HEADER_WITHOUT_FEATURES = offsetof(struct file_header, features),
    LARGEST_ATTR_ENTRY = 65536,
};

static bool section_fits(struct section section, uint64_t size)
{
    return section.offset <= size && section.size <= size - section.offset;
}

static struct section take_section(struct cursor *in)
{
    struct section section;
    section.offset = cursor_u64(in);
    section.size = cursor_u64(in);
    return section;
}

static bool damaged(const struct reader *reader, const char *what, struct error *error)
{
    return FAIL(error, ERROR_INPUT,
                "%s: %s; the file is cut short or damaged. Copy it again, or record anew",
                reader->file->path, what);
}

/* A foreign bitmap is made of the writer's longs. The host name is always there, and tells. */
static void take_bitmap(struct cursor in, struct file_header *header)
{
    struct cursor halves = in;
    for (size_t i = 0; i < COUNT_OF(header->features); i++)
        header->features[i] = cursor_u64(&in);
    if (!in.swap || feature_is_set(header, FEATURE_HOSTNAME))
        return;
    for (size_t i = 0; i < COUNT_OF(header->features); i++) {
        header->features[i] = cursor_u32(&halves);
        header->features[i] |= (uint64_t)cursor_u32(&halves) << 32;
    }
    if (!feature_is_set(header, FEATURE_HOSTNAME)) {
        bool any = header->features[0];
        memset(header->features, 0, sizeof header->features);
        header->features[0] = any ? BIT(FEATURE_BUILD_ID) : 0;
    }
}

#define PT_PSB_MAGIC UINT64_C(0x8202820282028202)

static bool parse_header(struct reader *reader, struct cursor in, struct file_header *header,
                         struct error *error)
{
    const char *path = reader->file->path;
    if (!cursor_left(&in))
        return FAIL(error, ERROR_INPUT, "%s: is empty; did the recorder start?", path);
    uint64_t magic = cursor_u64(&in);
    if (magic == __builtin_bswap64(FILE_MAGIC))
        in.swap = true;
    else if (magic == LEGACY_MAGIC || magic == __builtin_bswap64(LEGACY_MAGIC))
        in.swap = cursor_left(&in) >= 8 && load_u64(in.at) > UINT32_MAX;
    else if (magic == PT_PSB_MAGIC)
        return FAIL(error, ERROR_INPUT,
                    "%s: a bare Intel PT trace; script, dump and report read it with --raw-pt",
                    path);
    else if (magic != FILE_MAGIC)
        return FAIL(error, ERROR_INPUT,
                    "%s: not a perf.data file; make one with 'auxc2c record' or 'perf record'",
                    path);
    reader->file->is_foreign_order = in.swap;
    header->size = cursor_u64(&in);
    if (header->size == PIPE_HEADER_SIZE)
        return true;
    header->attr_entry_size = cursor_u64(&in);
    header->attrs = take_section(&in);
    header->data = take_section(&in);
    header->event_types = take_section(&in);
    if (in.failed || header->size < HEADER_WITHOUT_FEATURES)
        return damaged(reader, "its header is incomplete", error);
    if (header->size >= sizeof *header)
        take_bitmap(in, header);
    return true;
}

static bool read_attr(struct reader *reader, uint32_t stream, struct cursor entry,
                      uint64_t *id_budget, struct error *error)
{
    size_t attr_size = cursor_left(&entry) - sizeof(struct section);
    struct event_attr attr = decode_attr(cursor_take(&entry, attr_size), attr_size, entry.swap);
    struct section ids = take_section(&entry);
    if (!ids.size)
        return add_event(reader, &attr, (struct cursor){0}, error);
    if (!section_fits(ids, reader->private->streams.items[stream].size) || ids.size > *id_budget)
        return damaged(reader, "an event's ids lie outside it", error);
    *id_budget -= ids.size;
    uint8_t *bytes = malloc(ids.size);
    if (!bytes)
        return FAIL_MEMORY(error);
    struct cursor in = cursor_over(bytes, ids.size);
    in.swap = entry.swap;
    bool ok = perf_file_read(reader->file, stream, ids.offset, bytes, ids.size, error) &&
              add_event(reader, &attr, in, error);
    free(bytes);
    return ok;
}

static bool read_attrs(struct reader *reader, uint32_t stream, const struct file_header *header,
                       struct error *error)
{
    uint64_t each = header->attr_entry_size, size = reader->private->streams.items[stream].size;
    if (each < SMALLEST_ATTR_SIZE + sizeof(struct section) || each > LARGEST_ATTR_ENTRY)
        return damaged(reader, "its header gives events an impossible size", error);
    if (!section_fits(header->attrs, size))
        return damaged(reader, "its list of events lies outside it", error);
    uint8_t bytes[LARGEST_ATTR_ENTRY];
    for (uint64_t i = 0; i < header->attrs.size / each; i++) {
        struct cursor entry = cursor_over(bytes, each);
        entry.swap = reader->file->is_foreign_order;
        if (!perf_file_read(reader->file, stream, header->attrs.offset + i * each, bytes, each,
                            error) ||
            !read_attr(reader, stream, entry, &size, error))
            return false;
    }
    return true;
}

static bool read_features(struct reader *reader, uint32_t stream, const struct file_header *header,
                          struct error *error)
{
    uint64_t start = header->data.offset + header->data.size;
    uint64_t size = reader->private->streams.items[stream].size;
    uint8_t table[FEATURE_COUNT * sizeof(struct section)];
    struct cursor in = cursor_over(table, min_u64(sizeof table, size - start));
    in.swap = reader->file->is_foreign_order;
    if (!perf_file_read(reader->file, stream, start, table, cursor_left(&in), error))
        return false;
    uint64_t missing = 0;
    for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
        if (!feature_is_set(header, feature))
            continue;
        struct section section = take_section(&in);
        struct region region = {stream, section.offset, section.offset + section.size};
        notice_feature(reader, feature,
                       (struct region){stream, region.start, min_u64(region.end, size)});
        if (in.failed || !section_fits(section, size))
            missing++;
        else if (!read_feature(reader, feature, region, error))
            return false;
        else if (feature < 64)
            reader->sections_read |= BIT(feature);
    }
    reader->file->lacks_sections = !missing && !reader->sections_read;
    if (missing)
        warnings_add(reader->warnings,
                     "%s: the end of the file is cut short or damaged, so %" PRIu64
                     " of the sections that describe the machine cannot be read.",
                     reader->file->path, missing);
    return true;
}

bool read_header(struct reader *reader, uint32_t stream, struct region *records,
                 struct error *error)
{
    struct perf_file *file = reader->file;
    uint64_t size = reader->private->streams.items[stream].size;
    struct file_header header = {0};
    uint8_t bytes[sizeof header];
    struct cursor in = cursor_over(bytes, min_u64(sizeof bytes, size));
    if (!perf_file_read(file, stream, 0, bytes, cursor_left(&in), error) ||
        !parse_header(reader, in, &header, error))
        return false;
    file->is_pipe = header.size == PIPE_HEADER_SIZE;
    *records = (struct region){stream, file->is_pipe ? header.size : header.data.offset, size};
    if (file->is_pipe)
        return true;
    reader->private->data = header.data;
    if (!read_attrs(reader, stream, &header, error))
        return false;
    if (header.data.offset > size || header.data.offset < HEADER_WITHOUT_FEATURES)
        return damaged(reader, "its records lie outside it", error);
    if (header.data.size && section_fits(header.data, size)) {
        records->end = header.data.offset + header.data.size;
        return read_features(reader, stream, &header, error);
    }
    file->is_cut_short = true;
    file->is_unfinished = !header.data.size;
    warnings_add(reader->warnings, "%s: %s. All whole records are used.", file->path,
                 header.data.size ? "the file is cut short"
                                  : "the recorder was killed, or is still running");
    return true;
}
