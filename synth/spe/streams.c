#include "synth/spe/streams.h"

enum {
    BUFFER_ALIGNMENT = 8,
    PROBE_SIZE = 2048,
    /* A decoder that starts anywhere is in step once it has seen this many whole records in a row.
     */
    RECORDS_TO_SYNCHRONISE = 4,
};

void spe_reader_start(struct spe_reader *reader, const struct spe_streams *streams,
                      const struct spe_piece *piece)
{
    reader->streams = streams;
    reader->buffer = piece->buffer;
    reader->end = piece->end;
    reader->decoder.in_damage = false;
    spe_decoder_feed(&reader->decoder, reader->window, 0, piece->start);
}

bool spe_reader_fill(struct spe_reader *reader, struct error *error)
{
    struct spe_decoder *decoder = &reader->decoder;
    uint64_t start = spe_position(decoder);
    size_t size = (size_t)(decoder->end - decoder->at);
    memmove(reader->window, decoder->at, size);
    while (size < SPE_WINDOW_SIZE && start + size < reader->end) {
        const struct aux_buffer *buffer = &reader->streams->buffers.items[reader->buffer];
        uint64_t within = start + size - buffer->offset;
        if (within >= buffer->size) {
            reader->buffer++;
            continue;
        }
        size_t part = min_u64(min_u64(buffer->size - within, reader->end - (start + size)),
                              SPE_WINDOW_SIZE - size);
        if (!perf_file_read(reader->streams->file, buffer->stream, buffer->position + within,
                            reader->window + size, part, error))
            return false;
        size += part;
    }
    spe_decoder_feed(decoder, reader->window, size, start);
    return true;
}

static int order_buffers(const void *left, const void *right)
{
    const struct aux_buffer *a = left, *b = right;
    if (a->queue != b->queue)
        return compare_u64(a->queue, b->queue);
    if (a->stream != b->stream)
        return compare_u64(a->stream, b->stream);
    return compare_u64(a->position, b->position);
}

/* Joins `next` to `buffer`, dropping the padding between them, if it goes on where that ends. */
static bool join(struct aux_buffer *buffer, const struct aux_buffer *next)
{
    uint64_t distance = next->offset - buffer->offset;
    if (next->queue != buffer->queue || next->cpu != buffer->cpu || next->tid != buffer->tid ||
        next->offset <= buffer->offset || distance > buffer->size ||
        buffer->size - distance >= BUFFER_ALIGNMENT)
        return false;
    buffer->size = distance;
    return true;
}

/*
 * Moves the start of `piece`, which may be inside a record, to the end of the `wanted`th whole
 * record in a row. `found` stays false if the bytes nearby hold no such row.
 */
static bool probe(const struct spe_streams *streams, struct spe_reader *reader,
                  struct spe_piece *piece, unsigned wanted, bool *found, struct error *error)
{
    struct spe_piece near = *piece;
    near.end = min_u64(piece->end, piece->start + PROBE_SIZE);
    spe_reader_start(reader, streams, &near);
    if (!spe_reader_fill(reader, error))
        return false;
    struct spe_record record;
    unsigned in_a_row = 0;
    enum spe_step step;
    while (in_a_row < wanted && (step = spe_next(&reader->decoder, &record)) != SPE_END)
        in_a_row = step == SPE_RECORD ? in_a_row + 1 : 0;
    *found = in_a_row == wanted;
    if (*found) {
        piece->start = spe_position(&reader->decoder);
        piece->first_timestamp = spe_get(record, SPE_TIMESTAMP);
    }
    return true;
}

static size_t buffer_holding(const struct spe_streams *streams, size_t from, uint64_t position)
{
    const struct aux_buffer *buffers = streams->buffers.items;
    while (position - buffers[from].offset >= buffers[from].size)
        from++;
    return from;
}

static bool cut_run(struct spe_streams *streams, struct spe_reader *reader, struct spe_piece rest,
                    struct error *error)
{
    struct spe_piece next = rest;
    bool found;
    if (!probe(streams, reader, &next, 1, &found, error))
        return false;
    rest.first_timestamp = next.first_timestamp;
    for (uint64_t at = rest.start + SPE_PIECE_SIZE; at + PROBE_SIZE < rest.end;
         at += SPE_PIECE_SIZE) {
        next.buffer = buffer_holding(streams, next.buffer, at);
        next.start = at;
        if (!probe(streams, reader, &next, RECORDS_TO_SYNCHRONISE, &found, error))
            return false;
        if (!found)
            continue;
        next.buffer = buffer_holding(streams, next.buffer, next.start);
        rest.end = next.start;
        if (!VEC_PUSH(&streams->pieces, rest))
            return FAIL_MEMORY(error);
        rest = next;
    }
    return VEC_PUSH(&streams->pieces, rest) || FAIL_MEMORY(error);
}

bool spe_streams_open(struct spe_streams *streams, const struct perf_file *file,
                      struct spe_reader *reader, struct error *error)
{
    streams->file = file;
    VEC_EACH (recorded, &file->aux_buffers) {
        struct aux_buffer buffer = *recorded;
        /* No stream is that long; this keeps sums of positions from wrapping. */
        buffer.offset &= BIT(62) - 1;
        if (buffer.size && !VEC_PUSH(&streams->buffers, buffer))
            return FAIL_MEMORY(error);
        streams->size += buffer.size;
    }
    VEC_SORT(&streams->buffers, order_buffers);
    struct aux_buffer *buffers = streams->buffers.items;
    for (size_t first = 0, last = 0; first < streams->buffers.count; first = ++last) {
        while (last + 1 < streams->buffers.count && join(&buffers[last], &buffers[last + 1]))
            last++;
        struct spe_piece run = {.buffer = first,
                                .start = buffers[first].offset,
                                .end = buffers[last].offset + buffers[last].size};
        if (!cut_run(streams, reader, run, error))
            return false;
    }
    return true;
}

void spe_streams_free(struct spe_streams *streams)
{
    VEC_FREE(&streams->buffers);
    VEC_FREE(&streams->pieces);
}
