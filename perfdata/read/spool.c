/* Rewrites foreign records, and compressed ones outside frames, into a temporary file. */
#include <inttypes.h>
#include <stdlib.h>
#include <zstd.h>

#include "base/files.h"
#include "base/limits.h"
#include "perfdata/read/reader.h"

enum {
    WINDOW_SIZE = 256 * 1024,
    RATIO_GRACE = 64 << 20,
};

struct spool {
    struct reader *reader;
    struct region from; /* what has not been read yet */
    struct stream *to;
    bool damaged;
    ZSTD_DCtx *zstd;
    struct buffer out;
    size_t window_at, window_size, unpacked_size;
    uint8_t window[WINDOW_SIZE];
    uint8_t unpacked[WINDOW_SIZE]; /* begins with the start of a record that is not whole yet */
};

static bool flush(struct spool *spool, struct error *error)
{
    bool ok = (!spool->out.failed || FAIL_MEMORY(error)) &&
              file_write_all(spool->to->fd, "a temporary file (TMPDIR chooses its folder)",
                             spool->out.bytes, spool->out.size, error);
    spool->to->size += spool->out.size;
    buffer_truncate(&spool->out, 0);
    return ok;
}

/* Takes one whole record in the file's byte order. `size` is set even if it is not whole. */
static bool take_record(struct cursor *in, struct perf_record *record)
{
    struct cursor head = *in;
    record->bytes = in->at;
    record->type = cursor_u32(&head);
    record->misc = cursor_u16(&head);
    record->size = cursor_u16(&head);
    if (head.failed)
        record->size = RECORD_HEADER_SIZE;
    if (record->size < RECORD_HEADER_SIZE || record->size > cursor_left(in))
        return false;
    return cursor_take(in, record->size);
}

static struct cursor file_cursor(const struct spool *spool, const uint8_t *bytes, size_t size)
{
    struct cursor cursor = cursor_over(bytes, size);
    cursor.swap = spool->reader->file->is_foreign_order;
    return cursor;
}

static struct cursor body_of(const struct spool *spool, const struct perf_record *record)
{
    return file_cursor(spool, record->bytes + RECORD_HEADER_SIZE,
                       record->size - (size_t)RECORD_HEADER_SIZE);
}

/* `payload` gets the number of bytes that follow the record. */
static bool emit(struct spool *spool, const struct perf_record *record, uint64_t *payload,
                 struct error *error)
{
    struct reader *reader = spool->reader;
    if (spool->out.size >= WINDOW_SIZE && !flush(spool, error))
        return false;
    uint8_t *copy = buffer_extend(&spool->out, record->size);
    if (!copy)
        return FAIL_MEMORY(error);
    memcpy(copy, record->bytes, record->size);
    if (reader->file->is_foreign_order) {
        memcpy(copy, &(struct perf_event_header){record->type, record->misc, record->size}, 8);
        /* The samples that follow cannot be swapped without their event. */
        if (record->type == RECORD_HEADER_ATTR &&
            !add_piped_event(reader, body_of(spool, record), error))
            return false;
        swap_record(reader->private, copy, record->size);
    }
    *payload = record_payload(record->type, copy, record->size);
    return true;
}

static bool emit_unpacked(struct spool *spool, struct error *error)
{
    struct cursor in = file_cursor(spool, spool->unpacked, spool->unpacked_size);
    struct perf_record record;
    while (!spool->damaged && take_record(&in, &record)) {
        uint64_t payload;
        spool->damaged = record_is_compressed(record.type) || record.type == RECORD_AUXTRACE ||
                         record.type == RECORD_HEADER_TRACING_DATA;
        if (!spool->damaged && !emit(spool, &record, &payload, error))
            return false;
    }
    spool->damaged = spool->damaged || record.size < RECORD_HEADER_SIZE;
    spool->unpacked_size = cursor_left(&in);
    memmove(spool->unpacked, in.at, spool->unpacked_size);
    return true;
}

bool check_unpacked_size(const struct reader *reader, struct error *error)
{
    uint64_t allowed = RATIO_GRACE + reader->packed_bytes * LIMIT_UNPACK_RATIO;
    if (reader->unpacked_bytes <= min_u64(allowed, LIMIT_UNPACKED_BYTES))
        return true;
    return FAIL(error, ERROR_LIMIT,
                "%s: unpacks to more than %u times its size, or %" PRIu64
                " GiB; if it is genuine, record without compression",
                reader->file->path, LIMIT_UNPACK_RATIO, LIMIT_UNPACKED_BYTES >> 30);
}

static bool unpack(struct spool *spool, const struct perf_record *record, struct error *error)
{
    struct reader *reader = spool->reader;
    struct cursor body = body_of(spool, record);
    uint64_t size = record->type == RECORD_COMPRESSED2 ? cursor_u64(&body) : cursor_left(&body);
    ZSTD_inBuffer in = {cursor_take(&body, size), size, 0};
    if (!spool->zstd && !(spool->zstd = ZSTD_createDCtx()))
        return FAIL_MEMORY(error);
    reader->file->is_compressed = true;
    reader->file->record_counts[record->type]++;
    reader->packed_bytes += record->size;
    spool->damaged = body.failed;
    for (bool more = true; more && !spool->damaged;) {
        ZSTD_outBuffer out = {spool->unpacked, sizeof spool->unpacked, spool->unpacked_size};
        bool broken = ZSTD_isError(ZSTD_decompressStream(spool->zstd, &out, &in));
        reader->unpacked_bytes += out.pos - spool->unpacked_size;
        spool->unpacked_size = out.pos;
        more = in.pos < in.size || out.pos == out.size;
        if (!check_unpacked_size(reader, error) || !emit_unpacked(spool, error))
            return false;
        spool->damaged |= broken;
    }
    return true;
}

static bool refill(struct spool *spool, struct error *error)
{
    struct reader *reader = spool->reader;
    spool->window_at = 0;
    spool->window_size = min_u64(sizeof spool->window, spool->from.end - spool->from.start);
    return progress_update(reader->progress, "Unpacking", reader->done, reader->total, error) &&
           perf_file_read(reader->file, spool->from.stream, spool->from.start, spool->window,
                          spool->window_size, error);
}

static void advance(struct spool *spool, size_t size)
{
    spool->window_at += size;
    spool->from.start += size;
    spool->reader->done += size;
}

static bool copy_payload(struct spool *spool, uint64_t left, struct error *error)
{
    for (left = min_u64(left, spool->from.end - spool->from.start); left;) {
        if (spool->window_at == spool->window_size &&
            (!flush(spool, error) || !refill(spool, error)))
            return false;
        size_t size = min_u64(left, spool->window_size - spool->window_at);
        buffer_append(&spool->out, spool->window + spool->window_at, size);
        advance(spool, size);
        left -= size;
    }
    return true;
}

static bool rewrite(struct spool *spool, struct error *error)
{
    while (spool->from.start < spool->from.end && !spool->damaged) {
        size_t left = spool->window_size - spool->window_at;
        struct cursor in = file_cursor(spool, spool->window + spool->window_at, left);
        struct perf_record record;
        uint64_t payload = 0;
        if (!take_record(&in, &record)) {
            spool->damaged = record.size < RECORD_HEADER_SIZE;
            if (left == spool->from.end - spool->from.start)
                break;
            if (!refill(spool, error))
                return false;
            continue;
        }
        if (!(record_is_compressed(record.type) ? unpack(spool, &record, error)
                                                : emit(spool, &record, &payload, error)))
            return false;
        if (!spool->damaged)
            advance(spool, record.size);
        if (!copy_payload(spool, payload, error))
            return false;
    }
    if (spool->from.start < spool->from.end || spool->unpacked_size)
        reader_cut_short(spool->reader, spool->from.stream, spool->from.start, spool->damaged);
    return flush(spool, error);
}

bool spool_records(struct reader *reader, struct region records, uint32_t to, struct error *error)
{
    struct spool *spool = calloc(1, sizeof *spool);
    if (!spool)
        return FAIL_MEMORY(error);
    spool->reader = reader;
    spool->from = records;
    spool->to = &reader->private->streams.items[to];
    bool ok = (spool->to->fd = temporary_file_create(error)) >= 0 && rewrite(spool, error);
    ZSTD_freeDCtx(spool->zstd);
    buffer_free(&spool->out);
    free(spool);
    return ok;
}
