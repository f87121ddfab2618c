#include "perfdata/writer.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "base/limits.h"
#include "perfdata/write/encode.h"
#include "perfdata/write/output.h"
#include "perfdata/write/stream.h"

static const char PARTS_NAME[] = "a temporary file (TMPDIR chooses its folder)";

enum {
    OWN_PIECE_SIZE = 60 << 10,
};

struct perf_writer {
    struct output output;
    struct arena arena;
    struct file_header header;
    bool started;
    int compression_level;
    uint32_t attr_size;
    VEC(struct perf_event) events;
    VEC(uint64_t) aux_positions;
    uint16_t time_offset; /* in every event's samples, or 0 if they differ */
    uint64_t first_time, last_time;
    int parts_fd;
    uint64_t parts_size;
    uint64_t features_size;     /* once they are written, with the parts */
    uint64_t reserved_position; /* or 0 */
    struct own_part reserved;
    bool has_sent_build_ids;
};

struct perf_writer *perf_writer_create(const char *path, const struct perf_writer_options *options,
                                       struct error *error)
{
    struct perf_writer *writer = calloc(1, sizeof *writer);
    if (!writer) {
        error_set_memory(error);
        return NULL;
    }
    writer->parts_fd = writer->output.fd = -1;
    writer->first_time = UINT64_MAX;
    writer->compression_level = options ? options->compression_level : 0;
    const char *copy = path ? arena_strdup(&writer->arena, path) : NULL;
    if ((copy || !path || FAIL_MEMORY(error)) &&
        output_open(&writer->output, copy, writer->compression_level, error) &&
        (path || (writer->parts_fd = memory_file_create(error)) >= 0))
        return writer;
    perf_writer_destroy(writer);
    return NULL;
}

void perf_writer_destroy(struct perf_writer *writer)
{
    if (!writer)
        return;
    struct error ignored;
    if (writer->started)
        output_flush(&writer->output, &ignored);
    output_close(&writer->output);
    if (writer->parts_fd >= 0)
        close(writer->parts_fd);
    VEC_FREE(&writer->events);
    VEC_FREE(&writer->aux_positions);
    arena_free(&writer->arena);
    free(writer);
}

static uint32_t smallest_attr_size(const struct event_attr *attr)
{
    static const uint32_t sizes[] = {64, 72, 80, 96, 104, 112, 120, 128, 136, sizeof *attr};
    size_t used = sizeof *attr, i = 0;
    while (used && !((const uint8_t *)attr)[used - 1])
        used--;
    while (sizes[i] < used)
        i++;
    return sizes[i];
}

bool perf_writer_add_event(struct perf_writer *writer, const struct perf_event *event,
                           struct error *error)
{
    if (writer->started || writer->events.count >= LIMIT_EVENTS)
        return FAIL(error, ERROR_USAGE, "%s: no more events can be added", writer->output.path);
    struct perf_event copy = *event;
    copy.name = arena_strdup(&writer->arena, event->name ? event->name : "");
    copy.ids.items = NULL;
    if (event->ids.count)
        copy.ids.items = arena_copy(&writer->arena, event->ids.items, event->ids.count, 8);
    if (!copy.name || (copy.ids.count && !copy.ids.items) || !VEC_PUSH(&writer->events, copy))
        return FAIL_MEMORY(error);
    writer->attr_size = (uint32_t)max_u64(writer->attr_size, smallest_attr_size(&event->attr));
    uint16_t time_offset = perf_sample_layout(&event->attr).time;
    writer->time_offset =
        writer->events.count == 1 || time_offset == writer->time_offset ? time_offset : 0;
    return true;
}

static struct file_summary summarise(const struct perf_writer *writer,
                                     const struct perf_features *features)
{
    const struct output *output = &writer->output;
    size_t aux_count = writer->aux_positions.count;
    while (aux_count && writer->aux_positions.items[aux_count - 1] >= output->written)
        aux_count--;
    return (struct file_summary){
        .features = features,
        .events = writer->events.items,
        .event_count = writer->events.count,
        .attr_size = writer->attr_size,
        .aux_positions = {writer->aux_positions.items, aux_count},
        .first_time = writer->first_time,
        .last_time = writer->last_time,
        .compression_level = writer->compression_level,
        .compression_ratio =
            (uint32_t)(output->packer.unpacked_total / max_u64(output->packer.packed_total, 1)),
    };
}

static bool begin_records(struct perf_writer *writer, struct error *error)
{
    struct record_packer *packer = &writer->output.packer;
    packer->makes_frames = packer->zstd;
    packer->time_offset = writer->events.count == 1 ? writer->time_offset : 0;
    return output_flush(&writer->output, error);
}

static bool start_stream(struct perf_writer *writer, struct error *error)
{
    struct file_summary summary = summarise(writer, NULL);
    writer->started = stream_put_start(&summary, output_plain(&writer->output));
    if (!writer->started)
        return FAIL(error, ERROR_LIMIT,
                    "-o -: a pipe cannot list the events of so many threads and CPUs; name a file");
    return begin_records(writer, error);
}

/* Writes the header, ids and attrs. The data size stays 0, which marks a killed recorder. */
static bool start(struct perf_writer *writer, struct error *error)
{
    if (LIKELY(writer->started))
        return true;
    if (!writer->events.count)
        return FAIL(error, ERROR_USAGE, "%s: a recording needs an event", writer->output.path);
    if (writer->output.is_stream)
        return start_stream(writer, error);
    struct file_header *header = &writer->header;
    *header = (struct file_header){.magic = FILE_MAGIC,
                                   .size = sizeof *header,
                                   .attr_entry_size = writer->attr_size + sizeof(struct section),
                                   .attrs.offset = sizeof *header};
    VEC_EACH (event, &writer->events)
        header->attrs.offset += 8 * event->ids.count;
    header->attrs.size = header->attr_entry_size * writer->events.count;
    header->data.offset = header->attrs.offset + header->attrs.size;

    struct buffer *out = output_plain(&writer->output);
    buffer_append(out, header, sizeof *header);
    VEC_EACH (event, &writer->events)
        buffer_append(out, event->ids.items, 8 * event->ids.count);
    struct section ids = {sizeof *header, 0};
    VEC_EACH (event, &writer->events) {
        ids = (struct section){ids.offset + ids.size, 8 * event->ids.count};
        event->attr.size = writer->attr_size;
        buffer_append(out, &event->attr, writer->attr_size);
        buffer_append(out, &ids, sizeof ids);
    }
    writer->started = true;
    return begin_records(writer, error);
}

bool perf_writer_records(struct perf_writer *writer, const void *bytes, size_t size,
                         struct error *error)
{
    if (!start(writer, error))
        return false;
    struct cursor in = cursor_over(bytes, size);
    struct perf_record record;
    while (writer->time_offset && perf_record_next(&in, &record)) {
        if (record.type != RECORD_SAMPLE || record.size < writer->time_offset + 8)
            continue;
        uint64_t time = load_u64(record.bytes + writer->time_offset);
        writer->first_time = min_u64(writer->first_time, time);
        writer->last_time = max_u64(writer->last_time, time);
    }
    buffer_append(output_packable(&writer->output), bytes, size);
    return output_commit(&writer->output, error);
}

bool perf_writer_sideband(struct perf_writer *writer, const struct sideband_record *record,
                          struct error *error)
{
    if (!start(writer, error))
        return false;
    size_t event = record->type == RECORD_AUX_OUTPUT_HW_ID ? record->hardware_id.event : 0;
    if (event >= writer->events.count ||
        !encode_sideband(&writer->events.items[event], record, output_packable(&writer->output)))
        return FAIL(error, ERROR_USAGE, "%s: cannot encode a record of type %u",
                    writer->output.path, record->type);
    return output_commit(&writer->output, error);
}

bool perf_writer_user_record(struct perf_writer *writer, enum record_type type, const void *body,
                             size_t size, struct error *error)
{
    if (!start(writer, error))
        return false;
    struct buffer *out = output_plain(&writer->output);
    size_t begin = record_begin(out, type, 0);
    buffer_append(out, body, size);
    record_end(out, begin);
    /* What a round gathered must survive the recorder's being killed. */
    if (type == RECORD_FINISHED_ROUND || type == RECORD_FINISHED_INIT)
        return output_flush(&writer->output, error);
    return output_commit(&writer->output, error);
}

bool perf_writer_time_conversion(struct perf_writer *writer,
                                 const struct time_conversion *conversion, struct error *error)
{
    const uint64_t has_zero = 1, is_short = 1 << 8;
    uint64_t words[] = {conversion->shift, conversion->multiplier,
                        conversion->zero,  conversion->cycles,
                        conversion->mask,  has_zero | (conversion->wraps ? is_short : 0)};
    return perf_writer_user_record(writer, RECORD_TIME_CONV, words, sizeof words, error);
}

bool perf_writer_aux(struct perf_writer *writer, const struct aux_buffer *buffer, const void *trace,
                     struct error *error)
{
    if (!start(writer, error))
        return false;
    /* A frame cannot hold a trace, so the rest of the file is one stream. */
    output_end_frame(&writer->output);
    writer->output.packer.makes_frames = false;
    struct buffer *out = output_plain(&writer->output);
    if (!VEC_PUSH(&writer->aux_positions, writer->output.written + out->size))
        return FAIL_MEMORY(error);
    uint64_t padded = align_up(buffer->size, 8);
    size_t begin = record_begin(out, RECORD_AUXTRACE, 0);
    buffer_u64(out, padded);
    buffer_u64(out, buffer->offset);
    buffer_u64(out, buffer->reference);
    buffer_u32(out, buffer->queue);
    buffer_u32(out, buffer->tid);
    buffer_u32(out, buffer->cpu);
    record_end(out, begin);
    buffer_append(out, trace, buffer->size);
    buffer_extend(out, padded - buffer->size);
    return output_commit(&writer->output, error);
}

bool perf_writer_add_part(struct perf_writer *writer, enum own_part_tag tag, uint32_t version,
                          const void *bytes, size_t size, struct error *error)
{
    if (writer->parts_fd < 0 && (writer->parts_fd = temporary_file_create(error)) < 0)
        return false;
    uint64_t head[] = {tag | (uint64_t)version << 32, size}, zeros = 0;
    /* An earlier part may have failed half-way. */
    if (lseek(writer->parts_fd, (off_t)writer->parts_size, SEEK_SET) < 0)
        return FAIL_ERRNO(error, "%s: cannot write", PARTS_NAME);
    if (!file_write_all(writer->parts_fd, PARTS_NAME, head, sizeof head, error) ||
        !file_write_all(writer->parts_fd, PARTS_NAME, bytes, size, error) ||
        !file_write_all(writer->parts_fd, PARTS_NAME, &zeros, align_up(size, 8) - size, error))
        return false;
    writer->parts_size += sizeof head + align_up(size, 8);
    return true;
}

void perf_writer_set_level(struct perf_writer *writer, int compression_level)
{
    writer->output.packer.level = compression_level;
}

uint64_t perf_writer_size(const struct perf_writer *writer)
{
    return writer->output.written + writer->output.pending.size + writer->output.unpacked.size +
           writer->features_size;
}

static bool write_note(struct perf_writer *writer, enum feature feature, struct buffer *content,
                       struct error *error)
{
    struct buffer body = {0};
    buffer_puts(&body, OWN_SECTION_MAGIC);
    buffer_u64(&body, feature);
    buffer_append(&body, content->bytes, content->size);
    bool ok = content->failed || body.failed
                  ? FAIL_MEMORY(error)
                  : body.size > UINT16_MAX - 2 * RECORD_HEADER_SIZE ||
                        perf_writer_user_record(writer, (enum record_type)RECORD_NOTE, body.bytes,
                                                body.size, error);
    buffer_free(&body);
    buffer_free(content);
    return ok;
}

bool perf_writer_announce(struct perf_writer *writer, const struct perf_features *features,
                          struct error *error)
{
    if (!writer->output.is_stream)
        return true;
    if (!start(writer, error))
        return false;
    struct file_summary summary = summarise(writer, features);
    stream_put_features(&summary, output_plain(&writer->output));
    stream_put_build_ids(&summary, output_plain(&writer->output));
    writer->has_sent_build_ids = features->build_ids.count;
    return output_commit(&writer->output, error);
}

bool perf_writer_note_features(struct perf_writer *writer, const struct perf_features *features,
                               struct error *error)
{
    static const enum feature needed[] = {FEATURE_OS_RELEASE,   FEATURE_VERSION,
                                          FEATURE_ARCH,         FEATURE_CPU_COUNT,
                                          FEATURE_CPU_ID,       FEATURE_COMMAND_LINE,
                                          FEATURE_PMU_MAPPINGS, FEATURE_EVENT_DESCRIPTIONS,
                                          FEATURE_CPU_TOPOLOGY, FEATURE_NUMA_TOPOLOGY,
                                          FEATURE_CACHE,        FEATURE_HYBRID_TOPOLOGY};
    struct file_summary summary = summarise(writer, features);
    for (size_t i = 0; i < COUNT_OF(needed) && !writer->output.is_stream; i++) {
        struct buffer content = {0};
        if (!encode_feature(&summary, needed[i], &content))
            buffer_free(&content);
        else if (!write_note(writer, needed[i], &content, error))
            return false;
    }
    return true;
}

/* False, with nothing appended, if the bytes do not shrink. */
static bool append_packed(struct buffer *out, const void *bytes, size_t size)
{
    size_t start = out->size;
    void *room = buffer_extend(out, size);
    size_t packed = room ? ZSTD_compress(room, size, bytes, size, 1) : size;
    buffer_truncate(out, start + (packed < size ? packed : 0));
    return packed < size;
}

bool perf_writer_note_part(struct perf_writer *writer, enum own_part_tag tag, uint32_t version,
                           const void *bytes, size_t size, struct error *error)
{
    struct buffer content = {0};
    buffer_u32(&content, tag);
    buffer_u32(&content, version);
    buffer_u64(&content, size);
    /* These come for as long as the ticks do, and are read whole. */
    if (tag == PART_SLEEPS && writer->compression_level && size <= UINT16_MAX &&
        append_packed(&content, bytes, size))
        return write_note(writer, FEATURE_PACKED_PART, &content, error);
    buffer_append(&content, bytes, size);
    return write_note(writer, FEATURE_OWN, &content, error);
}

bool perf_writer_reserve_part(struct perf_writer *writer, enum own_part_tag tag, uint32_t version,
                              const void *bytes, size_t size, struct error *error)
{
    if (!perf_writer_note_part(writer, tag, version, bytes, size, error) ||
        !output_flush(&writer->output, error))
        return false;
    writer->reserved_position = writer->output.written - align_up(size, 8);
    writer->reserved = (struct own_part){.tag = tag, .version = version};
    return true;
}

bool perf_writer_amend_part(struct perf_writer *writer, const void *bytes, size_t size,
                            struct error *error)
{
    if (writer->reserved_position && writer->output.is_stream)
        return perf_writer_reserve_part(writer, writer->reserved.tag, writer->reserved.version,
                                        bytes, size, error);
    return !writer->reserved_position ||
           output_write_at(&writer->output, writer->reserved_position, bytes, size, error);
}

static bool copy_parts(const struct perf_writer *writer, uint64_t to, struct error *error)
{
    char block[65536];
    for (uint64_t done = 0; done < writer->parts_size; done += sizeof block) {
        size_t size = min_u64(sizeof block, writer->parts_size - done);
        if (!file_read_at(writer->parts_fd, PARTS_NAME, done, block, size, error) ||
            !output_write_at(&writer->output, to + done, block, size, error))
            return false;
    }
    return true;
}

static bool write_features(struct perf_writer *writer, const struct perf_features *features,
                           struct error *error)
{
    struct file_summary summary = summarise(writer, features);
    struct section table[FEATURE_COUNT];
    struct buffer bodies = {0};
    size_t count = 0;
    for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
        size_t begin = bodies.size;
        bool own = feature == FEATURE_OWN && writer->parts_size;
        if (own) {
            buffer_puts(&bodies, OWN_SECTION_MAGIC);
            buffer_u32(&bodies, OWN_SECTION_VERSION);
            buffer_u32(&bodies, 0);
        } else if (!encode_feature(&summary, feature, &bodies)) {
            continue;
        }
        writer->header.features[feature / 64] |= BIT(feature % 64);
        table[count++] =
            (struct section){begin, bodies.size - begin + (own ? writer->parts_size : 0)};
    }
    const struct output *output = &writer->output;
    uint64_t base = output->written + count * sizeof *table;
    for (size_t i = 0; i < count; i++)
        table[i].offset += base;
    bool ok = (!bodies.failed || FAIL_MEMORY(error)) &&
              output_write_at(output, output->written, table, count * sizeof *table, error) &&
              output_write_at(output, base, bodies.bytes, bodies.size, error) &&
              copy_parts(writer, base + bodies.size, error);
    if (ok)
        writer->features_size = base + bodies.size + writer->parts_size - output->written;
    buffer_free(&bodies);
    return ok;
}

static bool finish_stream(struct perf_writer *writer, const struct perf_features *features,
                          struct error *error)
{
    struct file_summary summary = summarise(writer, features);
    if (!writer->has_sent_build_ids)
        stream_put_build_ids(&summary, output_plain(&writer->output));
    char block[OWN_PIECE_SIZE];
    for (uint64_t done = 0; done < writer->parts_size; done += sizeof block) {
        size_t size = min_u64(sizeof block, writer->parts_size - done);
        if (!file_read_at(writer->parts_fd, PARTS_NAME, done, block, size, error))
            return false;
        struct buffer piece = {0};
        buffer_u64(&piece, writer->parts_size);
        buffer_append(&piece, block, size);
        if (!write_note(writer, FEATURE_OWN_PIECE, &piece, error))
            return false;
    }
    output_end_frame(&writer->output);
    return output_flush(&writer->output, error);
}

bool perf_writer_finish(struct perf_writer *writer, const struct perf_features *features,
                        struct error *error)
{
    static const struct perf_features none;
    struct output *output = &writer->output;
    struct file_header *header = &writer->header;
    if (!start(writer, error))
        return false;
    if (output->is_stream)
        return finish_stream(writer, features ? features : &none, error);
    /* Without any record the data size would be 0, as if the recorder had been killed. */
    if (perf_writer_size(writer) == header->data.offset)
        perf_writer_user_record(writer, RECORD_FINISHED_ROUND, NULL, 0, error);
    output_end_frame(output);
    bool ok = output_flush(output, error);
    if (output->written <= header->data.offset)
        return false;
    /* After a failure, go on and keep what can be kept, but report the first cause. */
    struct error later;
    header->data.size = output->written - header->data.offset;
    if (!write_features(writer, features ? features : &none, ok ? error : &later)) {
        memset(header->features, 0, sizeof header->features);
        if (ftruncate(output->fd, (off_t)output->written) != 0)
            error_set_errno(&later, "%s: cannot shorten", output->path);
        ok = false;
    }
    return output_write_at(output, 0, header, sizeof *header, ok ? error : &later) && ok;
}

static bool take_end(int fd, uint64_t start, uint64_t *end, struct buffer *out, struct error *error)
{
    size_t size = *end - start;
    void *bytes = buffer_extend(out, size);
    *end = start;
    return (!out->failed || FAIL_MEMORY(error)) &&
           file_read_at(fd, IN_MEMORY, start, bytes, size, error) &&
           (ftruncate(fd, (off_t)start) == 0 || FAIL_ERRNO(error, "%s: cannot shorten", IN_MEMORY));
}

bool perf_writer_take(struct perf_writer *writer, struct buffer *records, struct buffer *parts,
                      struct error *error)
{
    struct output *output = &writer->output;
    writer->aux_positions.count = 0;
    return start(writer, error) && output_flush(output, error) &&
           take_end(output->fd, writer->header.data.offset, &output->written, records, error) &&
           take_end(writer->parts_fd, 0, &writer->parts_size, parts, error);
}

int perf_writer_give_file(struct perf_writer *writer)
{
    int fd = writer->output.fd;
    writer->output.fd = -1;
    writer->started = false;
    return fd;
}
