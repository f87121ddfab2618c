/* Compresses the records of a copy again. Their size changes, and with it all that follows them. */
#include "perfdata/write/copy_state.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "perfdata/write/output.h"

struct repacker {
    struct perf_copy *copy;
    const struct stream *stream;
    struct output output;
    VEC(uint64_t) aux_positions; /* in the new file */
    uint8_t bytes[PERF_CHUNK_CAPACITY];
};

/* A trace, or whatever else follows a record outside its size. */
static bool pass_payload(struct repacker *repacker, uint64_t start, uint64_t size,
                         struct error *error)
{
    uint32_t spool = repacker->stream->spool;
    uint64_t end = min_u64(add_saturating(start, size),
                           repacker->copy->file->private->streams.items[spool].size);
    for (size_t step; start < end; start += step) {
        step = min_u64(sizeof repacker->bytes, end - start);
        if (!copy_read(repacker->copy, spool, start, repacker->bytes, step, error))
            return false;
        buffer_append(output_plain(&repacker->output), repacker->bytes, step);
        if (!output_commit(&repacker->output, error))
            return false;
    }
    return true;
}

static bool pack_chunk(struct repacker *repacker, const struct perf_chunk *chunk,
                       struct error *error)
{
    struct output *output = &repacker->output;
    if (!copy_read(repacker->copy, chunk->stream, chunk->position, repacker->bytes, chunk->size,
                   error))
        return false;
    struct cursor in = cursor_over(repacker->bytes, chunk->size);
    uint64_t payload = 0;
    for (struct perf_record record; perf_record_next(&in, &record);) {
        /* The spool began with a compressed record, and must do so again. */
        bool is_first = chunk->position == 0 && record.bytes == repacker->bytes;
        struct buffer *out = record.type < RECORD_HEADER_ATTR || is_first ? output_packable(output)
                                                                          : output_plain(output);
        if (record.type == RECORD_AUXTRACE &&
            !VEC_PUSH(&repacker->aux_positions,
                      repacker->stream->spooled_from + output->written + out->size))
            return FAIL_MEMORY(error);
        buffer_append(out, record.bytes, record.size);
        payload = record_payload(record.type, record.bytes, record.size);
    }
    return output_commit(output, error) &&
           pass_payload(repacker, chunk->position + chunk->size, payload, error);
}

/* Each frame keeps its records, so that a reader has the same chunks. */
static bool pack_frame(struct repacker *repacker, const struct perf_chunk *chunk,
                       struct error *error)
{
    if (!copy_read(repacker->copy, chunk->stream, chunk->position, repacker->bytes, chunk->size,
                   error))
        return false;
    struct output *output = &repacker->output;
    buffer_append(output_packable(output), repacker->bytes, chunk->size - FRAME_FILLER_SIZE);
    output_end_frame(output);
    return output_commit(output, error);
}

static bool pack_spool(struct repacker *repacker, struct error *error)
{
    const struct perf_file *file = repacker->copy->file;
    struct record_packer *packer = &repacker->output.packer;
    packer->time_offset = file->events.count == 1 ? file->events.items->layout.time : 0;
    VEC_EACH (chunk, &file->chunks) {
        if (chunk->stream != repacker->stream->spool)
            continue;
        packer->makes_frames =
            chunk->position < file->private->streams.items[chunk->stream].framed_size;
        if (!(packer->makes_frames ? pack_frame : pack_chunk)(repacker, chunk, error))
            return false;
    }
    packer->makes_frames = false;
    /* A record that ends early tells a reader that the original was not whole either. */
    const struct perf_event_header stump = {RECORD_SAMPLE, 0, 2 * RECORD_HEADER_SIZE};
    if (repacker->stream->is_cut)
        buffer_append(output_plain(&repacker->output), &stump, sizeof stump);
    return output_flush(&repacker->output, error);
}

/* The index is a count, and then the position and size of each AUXTRACE record. */
static bool mend_aux_index(struct repacker *repacker, struct section index, struct error *error)
{
    const uint64_t *next = repacker->aux_positions.items;
    size_t left = repacker->aux_positions.count;
    for (uint64_t at = 8; left && at + sizeof(struct section) <= index.size; at += 16) {
        uint64_t position;
        if (!perf_file_read(repacker->copy->file, 0, index.offset + at, &position, 8, error))
            return false;
        if (position < repacker->stream->spooled_from)
            continue;
        if (!copy_change(repacker->copy, 0, index.offset + at, next++, 8, error))
            return false;
        left--;
    }
    return true;
}

static bool mend_offsets(struct repacker *repacker, struct error *error)
{
    struct perf_copy *copy = repacker->copy;
    const struct stream *stream = repacker->stream;
    struct file_header header = {0};
    if (!perf_file_read(copy->file, 0, 0, &header, min_u64(sizeof header, stream->size), error))
        return false;
    /* Otherwise the file is unfinished or cut short, and nothing follows the records. */
    if (!header.data.size || header.data.offset + header.data.size != stream->records_end)
        return true;
    if (header.attrs.offset >= stream->spooled_from)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "%s: lists its events after compressed records; pass it through 'perf inject'",
                    copy->file->path);
    uint64_t growth = stream->spooled_from + repacker->output.written - stream->records_end;
    uint64_t at = stream->records_end, data_size = header.data.size + growth;
    for (unsigned feature = 0; feature < FEATURE_COUNT && header.size >= sizeof header; feature++) {
        struct section section;
        if (!feature_is_set(&header, feature) || at + sizeof section > stream->size)
            continue;
        if (!perf_file_read(copy->file, 0, at, &section, sizeof section, error))
            return false;
        bool is_whole =
            section.offset <= stream->size && section.size <= stream->size - section.offset;
        if (feature == FEATURE_AUXTRACE && is_whole && !mend_aux_index(repacker, section, error))
            return false;
        section.offset += section.offset >= stream->records_end ? growth : 0;
        if (!copy_change(copy, 0, at, &section, sizeof section, error))
            return false;
        at += sizeof section;
    }
    return copy_change(copy, 0, offsetof(struct file_header, data.size), &data_size, 8, error);
}

bool repack_records(struct perf_copy *copy, uint32_t stream, uint64_t *size, struct error *error)
{
    struct repacker *repacker = calloc(1, sizeof *repacker);
    if (!repacker)
        return FAIL_MEMORY(error);
    repacker->copy = copy;
    repacker->stream = &copy->file->private->streams.items[stream];
    struct output *output = &repacker->output;
    *output = (struct output){.path = SCRATCH_NAME, .fd = temporary_file_create(error)};
    bool ok = output->fd >= 0 &&
              (packer_init(&output->packer, ZSTD_CLEVEL_DEFAULT) || FAIL_MEMORY(error)) &&
              pack_spool(repacker, error) &&
              (stream || copy->file->is_pipe || mend_offsets(repacker, error));
    *size = output->written;
    /* The output closes the last file in this one's place. */
    int fd = output->fd;
    output->fd = copy->repacked;
    copy->repacked = fd;
    output_close(output);
    VEC_FREE(&repacker->aux_positions);
    free(repacker);
    return ok;
}
