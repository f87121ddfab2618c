/* Finds the frames of a compressed file, and unpacks one whenever its bytes are read. */
#include <inttypes.h>
#include <stdlib.h>
#include <zstd.h>

#include "base/search.h"
#include "perfdata/read/reader.h"

enum {
    /* Records that do not shrink, each in a piece of its own, stay well under this. */
    LARGEST_FRAME = 2 * PERF_CHUNK_CAPACITY,
};

/* Anyone can make a hash match, except a fuzzer. */
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
#define IGNORES_HASHES true
#else
#define IGNORES_HASHES false
#endif

enum sighting {
    NO_FRAME,
    WHOLE_FRAME,
    DAMAGED_FRAME,
};

static size_t unpacked_size(const struct perf_record *record)
{
    return record->type == RECORD_COMPRESSED ? record->misc : record->size;
}

static bool take_note(const struct perf_record *record, struct frame_note *note)
{
    if (record->type != RECORD_NOTE || record->size != sizeof *note)
        return false;
    memcpy(note, record->bytes, sizeof *note);
    return note->feature == FEATURE_FRAME && memcmp(note->magic, OWN_SECTION_MAGIC, 8) == 0;
}

static bool belongs_in_frame(const struct perf_record *record)
{
    if (record->type == RECORD_COMPRESSED)
        return record->misc;
    return record->type != RECORD_SAMPLE && record->type != RECORD_COMPRESSED2 &&
           !record_describes_events(record->type) &&
           !record_payload(record->type, record->bytes, record->size);
}

static bool is_intact(const struct frame_note *note, uint64_t hash,
                      const struct packed_frame *frame)
{
    bool matches =
        note->hash == frame_hash(hash, &note->summary, sizeof note->summary) || IGNORES_HASHES;
    return matches && frame->pieces && frame->size >= FRAME_FILLER_SIZE &&
           note->summary.first_time <= note->summary.last_time &&
           note->summary.sample_count <= frame->size / RECORD_HEADER_SIZE;
}

/* Fills in all but the frame's two positions. */
static enum sighting sight_frame(struct cursor in, struct packed_frame *frame)
{
    uint64_t hash = 0;
    for (struct perf_record record; perf_record_next(&in, &record);) {
        struct frame_note note;
        if (take_note(&record, &note)) {
            frame->summary = note.summary;
            return is_intact(&note, hash, frame) ? WHOLE_FRAME : DAMAGED_FRAME;
        }
        frame->size += (uint32_t)unpacked_size(&record);
        frame->stored_size += record.size;
        if (!belongs_in_frame(&record) || frame->size > PERF_CHUNK_CAPACITY)
            break;
        if (record.type == RECORD_COMPRESSED) {
            hash = frame_hash(hash, record.bytes, record.size);
            frame->pieces++;
        }
    }
    return NO_FRAME;
}

/* Adds the frames that `in` begins with, and moves the start of `records` past them. */
static bool add_frames(struct reader *reader, struct cursor in, struct region *records,
                       struct stream *unpacked, struct error *error)
{
    for (;;) {
        struct packed_frame frame = {.position = unpacked->size, .stored_at = records->start};
        enum sighting sighting = sight_frame(in, &frame);
        if (sighting == DAMAGED_FRAME) {
            reader_cut_short(reader, records->stream, records->start, true);
            records->start = records->end;
        }
        if (sighting != WHOLE_FRAME)
            return true;
        if (!VEC_PUSH(&unpacked->frames, frame))
            return FAIL_MEMORY(error);
        size_t taken = frame.stored_size + sizeof(struct frame_note);
        cursor_take(&in, taken);
        records->start += taken;
        unpacked->framed_size = unpacked->size += frame.size;
        reader->done += taken;
        reader->packed_bytes += taken;
        reader->unpacked_bytes += frame.size;
        reader->file->record_counts[RECORD_COMPRESSED] += frame.pieces;
    }
}

bool find_frames(struct reader *reader, struct region *records, uint32_t stream,
                 struct error *error)
{
    struct stream *unpacked = &reader->private->streams.items[stream];
    unpacked->packed = records->stream;
    reader->file->is_compressed = true;
    uint8_t *window = malloc(LARGEST_FRAME);
    bool ok = window || FAIL_MEMORY(error);
    for (uint64_t before = UINT64_MAX;
         ok && records->start != before && records->start < records->end;) {
        size_t size = min_u64(LARGEST_FRAME, records->end - records->start);
        before = records->start;
        ok = progress_update(reader->progress, "Indexing", reader->done, reader->total, error) &&
             perf_file_read(reader->file, records->stream, before, window, size, error) &&
             add_frames(reader, cursor_over(window, size), records, unpacked, error) &&
             check_unpacked_size(reader, error);
    }
    free(window);
    return ok;
}

bool frame_is_damaged(const struct stream *stream, const struct packed_frame *frame,
                      struct error *error)
{
    return FAIL(error, ERROR_INPUT,
                "%s: the compressed records at byte %" PRIu64
                " are damaged, or have changed. Copy the file again, or record anew.",
                stream->name, frame->stored_at);
}

/* The frame as the file has it, less its note, and then `room` more bytes. NULL on failure. */
static uint8_t *load(const struct perf_file *file, const struct stream *stream,
                     const struct packed_frame *frame, size_t room, struct error *error)
{
    uint8_t *stored = malloc(frame->stored_size + room);
    if (stored ? perf_file_read(file, stream->packed, frame->stored_at, stored, frame->stored_size,
                                error)
               : FAIL_MEMORY(error))
        return stored;
    free(stored);
    return NULL;
}

/*
 * Unpacks straight into the end of `out`, which spares zstd a window of its own, and then moves
 * each piece forward to its place among the plain records. `joined` is as large as `stored`.
 */
static bool unpack(struct cursor stored, uint8_t *joined, uint8_t *out, size_t size)
{
    struct perf_record record;
    size_t joined_size = 0, packed = 0, total = 0;
    for (struct cursor in = stored; perf_record_next(&in, &record);) {
        total += unpacked_size(&record);
        if (record.type != RECORD_COMPRESSED)
            continue;
        size_t piece = record.size - (size_t)RECORD_HEADER_SIZE;
        memcpy(joined + joined_size, record.bytes + RECORD_HEADER_SIZE, piece);
        joined_size += piece;
        packed += record.misc;
    }
    if (total != size ||
        ZSTD_decompress(out + (size - packed), packed, joined, joined_size) != packed)
        return false;
    for (const uint8_t *next = out + (size - packed); perf_record_next(&stored, &record);) {
        bool is_packed = record.type == RECORD_COMPRESSED;
        memmove(out, is_packed ? next : record.bytes, unpacked_size(&record));
        out += unpacked_size(&record);
        next += is_packed ? record.misc : 0;
    }
    return true;
}

/* Where these bytes of the unpacked frame are stored, if that is within one plain record. */
static const uint8_t *find_plain(struct cursor stored, size_t offset, size_t size)
{
    for (struct perf_record record; perf_record_next(&stored, &record);) {
        if (offset < unpacked_size(&record))
            return record.type != RECORD_COMPRESSED && size <= record.size - offset
                       ? record.bytes + offset
                       : NULL;
        offset -= unpacked_size(&record);
    }
    return NULL;
}

static bool read_in_frame(const struct perf_file *file, const struct stream *stream,
                          const struct packed_frame *frame, size_t offset, uint8_t *bytes,
                          size_t size, struct error *error)
{
    bool is_whole = size == frame->size;
    uint8_t *stored =
        load(file, stream, frame, frame->stored_size + (is_whole ? 0 : frame->size), error);
    if (!stored)
        return false;
    struct cursor in = cursor_over(stored, frame->stored_size);
    uint8_t *joined = stored + frame->stored_size;
    uint8_t *whole = is_whole ? bytes : joined + frame->stored_size;
    const uint8_t *plain = is_whole ? NULL : find_plain(in, offset, size);
    bool ok = plain || unpack(in, joined, whole, frame->size);
    if (ok && !is_whole)
        memcpy(bytes, plain ? plain : whole + offset, size);
    free(stored);
    return ok || frame_is_damaged(stream, frame, error);
}

bool read_frames(const struct perf_file *file, const struct stream *stream, uint64_t position,
                 uint8_t *bytes, size_t size, struct error *error)
{
    const struct packed_frame *frames = stream->frames.items;
    size_t i = 0;
    SEARCH_PAST(i, stream->frames.count, frames[i].position + frames[i].size <= position);
    for (size_t done = 0, step; done < size; done += step, i++) {
        size_t offset = position + done - frames[i].position;
        step = min_u64(size - done, frames[i].size - offset);
        if (!read_in_frame(file, stream, &frames[i], offset, bytes + done, step, error))
            return false;
    }
    return true;
}

bool list_plain_records(const struct perf_file *file, const struct stream *stream,
                        const struct packed_frame *frame, struct buffer *list, struct error *error)
{
    uint8_t *stored = load(file, stream, frame, 0, error);
    if (!stored)
        return false;
    struct cursor in = cursor_over(stored, frame->stored_size);
    uint64_t position = frame->position;
    for (struct perf_record record; perf_record_next(&in, &record);) {
        if (record.type != RECORD_COMPRESSED) {
            buffer_u64(list, position);
            buffer_append(list, record.bytes, record.size);
        }
        position += unpacked_size(&record);
    }
    free(stored);
    buffer_u64(list, position - FRAME_FILLER_SIZE);
    buffer_append(list, &(struct perf_event_header){RECORD_NOTE, 0, FRAME_FILLER_SIZE},
                  FRAME_FILLER_SIZE);
    return true;
}
