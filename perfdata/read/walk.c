/*
 * Indexes the records. Each record's size says where the next begins, so a walk is serial by
 * nature. To use all cores anyway, the stream is cut into segments of a fixed size, and workers
 * guess where the first record of each begins. A segment counts only if the one before it ends
 * exactly there, and is walked again otherwise; so a wrong guess costs time and changes nothing.
 */
#include <stdlib.h>

#include "base/limits.h"
#include "base/pool.h"
#include "perfdata/read/reader.h"

enum {
    SEGMENT_SIZE = 4 << 20,
    SEGMENTS_PER_WORKER = 8,
    MOST_SEGMENTS = 64,
    CONVINCING_RUN = 16,
    /* Between AUX payloads only a few records are expected. */
    SHORT_WINDOW = 4096,
};

enum stop {
    STOP_NONE,
    STOP_NEW_EVENTS, /* samples follow that may belong to events that were just described */
    STOP_COMPRESSED,
    STOP_CUT_SHORT,
    STOP_DAMAGED,
};

/* The records that begin in [start, limit). */
struct walk_segment {
    uint64_t start, limit;
    uint64_t end; /* where the walk stopped */
    enum stop stop;
    bool saw_new_events;
    VEC(struct perf_chunk) chunks;
    struct buffer others;    /* for each record that is no sample: its position, then its bytes */
    uint64_t *sample_counts; /* by event */
    size_t event_count;
    uint64_t samples, damaged, first_time, last_time;
};

struct record_walk {
    struct reader *reader;
    struct region region;
    unsigned workers;
    bool is_worth_guessing;
    size_t first_frame; /* of a wave of frames */
    uint8_t *windows[LIMIT_WORKERS];
    struct walk_segment segments[MOST_SEGMENTS];
};

static void segment_free(struct walk_segment *segment)
{
    VEC_FREE(&segment->chunks);
    buffer_free(&segment->others);
    free(segment->sample_counts);
    *segment = (struct walk_segment){0};
}

/* The hot loop: passes over whole samples that begin before `limit`, and says where they end. */
static size_t scan_samples(const struct perf_file_private *private, const uint8_t *window,
                           size_t at, size_t limit, size_t filled, struct walk_segment *segment,
                           struct perf_chunk *chunk)
{
    const struct perf_event *events = private->events.items;
    uint64_t first_time = chunk->first_time, last_time = segment->last_time;
    uint32_t count = 0;
    limit = min_u64(limit, filled - RECORD_HEADER_SIZE + 1);
    while (at < limit) {
        const uint8_t *record = window + at;
        size_t size = load_u16(record + 6);
        if (UNLIKELY(load_u32(record) != RECORD_SAMPLE || size < 8 || size > filled - at))
            break;
        at += size;
        count++;
        uint32_t event = event_of_sample(private, record, size);
        if (UNLIKELY(event == UNKNOWN_ID || size < events[event].layout.least_size)) {
            segment->damaged++;
            continue;
        }
        segment->sample_counts[event]++;
        size_t time_offset = events[event].layout.time;
        uint64_t time = time_offset ? load_u64(record + time_offset) : 0;
        first_time = min_u64(first_time, time);
        last_time = max_u64(last_time, time);
    }
    chunk->sample_count += count;
    chunk->first_time = first_time;
    segment->last_time = last_time;
    return at;
}

/* Makes a chunk of the whole records in a window, and returns how many bytes to skip after it. */
static uint64_t scan_window(const struct record_walk *walk, const uint8_t *window, size_t filled,
                            struct walk_segment *segment, struct perf_chunk *chunk)
{
    size_t at = 0, limit = min_u64(filled, segment->limit - chunk->position);
    uint64_t left = walk->region.end - chunk->position, payload = 0;
    while (at < limit && !payload) {
        struct cursor in = cursor_over(window + at, filled - at);
        struct perf_record record = {.size = RECORD_HEADER_SIZE};
        if (!perf_record_next(&in, &record)) {
            if (record.size < RECORD_HEADER_SIZE)
                segment->stop = STOP_DAMAGED;
            else if (filled == left)
                segment->stop = STOP_CUT_SHORT;
            break;
        }
        if (record_is_compressed(record.type))
            segment->stop = STOP_COMPRESSED;
        else if (record.type == RECORD_SAMPLE && segment->saw_new_events)
            segment->stop = STOP_NEW_EVENTS;
        if (segment->stop)
            break;
        if (record.type == RECORD_SAMPLE) {
            at = scan_samples(walk->reader->private, window, at, limit, filled, segment, chunk);
            continue;
        }
        segment->saw_new_events |= record_describes_events(record.type);
        buffer_u64(&segment->others, chunk->position + at);
        buffer_append(&segment->others, record.bytes, record.size);
        at += record.size;
        payload = record_payload(record.type, record.bytes, record.size);
    }
    chunk->size = (uint32_t)at;
    if (payload > left - at)
        segment->stop = STOP_CUT_SHORT;
    return min_u64(payload, left - at);
}

static bool begin_segment(const struct perf_file *file, struct walk_segment *segment,
                          struct error *error)
{
    segment->event_count = file->events.count;
    segment->sample_counts = calloc(segment->event_count + 1, sizeof(uint64_t));
    segment->first_time = UINT64_MAX;
    segment->end = segment->start;
    return segment->sample_counts || FAIL_MEMORY(error);
}

static bool add_chunk(struct walk_segment *segment, struct perf_chunk chunk, struct error *error)
{
    segment->end += chunk.size;
    segment->samples += chunk.sample_count;
    segment->first_time = min_u64(segment->first_time, chunk.first_time);
    if (chunk.first_time == UINT64_MAX)
        chunk.first_time = 0;
    return (!segment->others.failed && (!chunk.size || VEC_PUSH(&segment->chunks, chunk))) ||
           FAIL_MEMORY(error);
}

static bool scan_segment(const struct record_walk *walk, uint8_t *window,
                         struct walk_segment *segment, struct error *error)
{
    const struct perf_file *file = walk->reader->file;
    if (!begin_segment(file, segment, error))
        return false;
    for (uint64_t skipped = 0; segment->end < segment->limit && !segment->stop;) {
        struct perf_chunk chunk = {
            .stream = walk->region.stream, .position = segment->end, .first_time = UINT64_MAX};
        size_t filled =
            min_u64(skipped ? SHORT_WINDOW : PERF_CHUNK_CAPACITY, walk->region.end - segment->end);
        filled = min_u64(filled, segment->limit - segment->end + UINT16_MAX);
        if (!perf_file_read(file, chunk.stream, chunk.position, window, filled, error))
            return false;
        skipped = scan_window(walk, window, filled, segment, &chunk);
        segment->end += skipped;
        if (!add_chunk(segment, chunk, error))
            return false;
    }
    return true;
}

static bool looks_like_records(struct cursor in)
{
    struct perf_record record;
    for (unsigned run = 0; run < CONVINCING_RUN; run++) {
        const uint8_t *before = in.at;
        if (!perf_record_next(&in, &record))
            return run >= 2 && (cursor_left(&in) < 8 || load_u16(before + 6) >= 8);
        if (!perf_record_name(record.type) || record.size % 4)
            return false;
    }
    return true;
}

/* Moves the segment's start to where its first record seems to be. False if none is in sight. */
static bool guess_start(const struct record_walk *walk, uint8_t *window,
                        struct walk_segment *segment)
{
    struct error ignored; /* the walk that follows a failed guess meets it again */
    for (size_t size = 8192; size <= PERF_CHUNK_CAPACITY; size *= 32) {
        size_t filled = min_u64(size, walk->region.end - segment->start);
        if (!perf_file_read(walk->reader->file, walk->region.stream, segment->start, window, filled,
                            &ignored))
            return false;
        for (size_t at = 0; at < min_u64(filled / 4, UINT16_MAX); at += 4) {
            if (looks_like_records(cursor_over(window + at, filled - at))) {
                segment->start += at;
                return true;
            }
        }
    }
    return false;
}

static bool has_window(struct record_walk *walk, unsigned worker, struct error *error)
{
    return walk->windows[worker] || (walk->windows[worker] = malloc(PERF_CHUNK_CAPACITY)) ||
           FAIL_MEMORY(error);
}

static bool run_segment(void *context, unsigned worker, size_t job, struct error *error)
{
    struct record_walk *walk = context;
    if (!has_window(walk, worker, error))
        return false;
    /* Work on a copy: neighbouring segments share cache lines. */
    struct walk_segment segment = walk->segments[job];
    bool ok = true;
    if (job == 0 || guess_start(walk, walk->windows[worker], &segment))
        ok = scan_segment(walk, walk->windows[worker], &segment, error);
    else
        segment.start = UINT64_MAX;
    walk->segments[job] = segment;
    return ok;
}

static bool merge_segment(struct record_walk *walk, const struct walk_segment *segment,
                          struct error *error)
{
    struct perf_file *file = walk->reader->file;
    VEC_EACH (chunk, &segment->chunks)
        if (!VEC_PUSH(&file->chunks, *chunk))
            return FAIL_MEMORY(error);
    for (size_t i = 0; i < segment->event_count; i++)
        file->events.items[i].sample_count += segment->sample_counts[i];
    if (segment->samples > segment->damaged) {
        bool is_first = !file->last_time;
        file->first_time = min_u64(is_first ? UINT64_MAX : file->first_time, segment->first_time);
        file->last_time = max_u64(file->last_time, segment->last_time);
    }
    file->record_counts[RECORD_SAMPLE] += segment->samples;
    file->damaged_records += segment->damaged;
    walk->reader->done += segment->end - segment->start;

    struct cursor in = cursor_over(segment->others.bytes, segment->others.size);
    while (cursor_left(&in)) {
        uint64_t position = cursor_u64(&in);
        struct perf_record record;
        if (perf_record_next(&in, &record) &&
            !index_record(walk->reader, &record, walk->region.stream, position, error))
            return false;
    }
    return !walk->reader->out_of_memory || FAIL_MEMORY(error);
}

static uint64_t limit_after(const struct record_walk *walk, uint64_t position)
{
    uint64_t passed = position - walk->region.start;
    return min_u64(position - passed % SEGMENT_SIZE + SEGMENT_SIZE, walk->region.end);
}

/* Guessing is in vain in AUX payloads, and in a file whose first segment shows it compressed. */
static bool is_mostly_records(const struct walk_segment *segment)
{
    uint64_t bytes = 0;
    VEC_EACH (chunk, &segment->chunks)
        bytes += chunk->size;
    return bytes > (segment->end - segment->start) / 2;
}

/* Walks some segments side by side, from `*position` on. */
static bool walk_wave(struct record_walk *walk, uint64_t *position, enum stop *stop,
                      struct error *error)
{
    size_t wanted = walk->workers == 1 || !walk->is_worth_guessing
                        ? 1
                        : min_u64(MOST_SEGMENTS, walk->workers * SEGMENTS_PER_WORKER);
    size_t count = 0;
    for (uint64_t at = *position; count < wanted && at < walk->region.end; count++) {
        walk->segments[count] = (struct walk_segment){.start = at, .limit = limit_after(walk, at)};
        at = walk->segments[count].limit;
    }
    bool ok = pool_run(walk->workers, count, run_segment, walk, error);
    for (size_t i = 0; ok && i < count; i++) {
        struct walk_segment *segment = &walk->segments[i];
        uint64_t limit = segment->limit;
        if (*position >= limit)
            continue;
        if (segment->start != *position) {
            segment_free(segment);
            *segment = (struct walk_segment){.start = *position, .limit = limit};
            ok = has_window(walk, 0, error) && scan_segment(walk, walk->windows[0], segment, error);
        }
        ok = ok && merge_segment(walk, segment, error);
        *position = segment->end;
        walk->is_worth_guessing = is_mostly_records(segment);
        *stop = segment->stop == STOP_NEW_EVENTS ? STOP_NONE : segment->stop;
        if (segment->stop || segment->saw_new_events)
            break;
    }
    for (size_t i = 0; i < count; i++)
        segment_free(&walk->segments[i]);
    return ok;
}

static void free_windows(struct record_walk *walk)
{
    for (size_t i = 0; i < COUNT_OF(walk->windows); i++)
        free(walk->windows[i]);
}

/* Leaves in `records` what is still to do: nothing, or all from the first compressed record on. */
static bool walk_plain(struct reader *reader, struct region *records, struct error *error)
{
    struct record_walk walk = {
        .reader = reader, .region = *records, .workers = pool_default_workers()};
    enum stop stop = STOP_NONE;
    bool ok = true;
    while (ok && !stop && records->start < records->end)
        ok = progress_update(reader->progress, "Indexing", reader->done, reader->total, error) &&
             walk_wave(&walk, &records->start, &stop, error);
    free_windows(&walk);
    if (stop == STOP_CUT_SHORT || stop == STOP_DAMAGED) {
        reader_cut_short(reader, records->stream, records->start, stop == STOP_DAMAGED);
        records->start = records->end;
    }
    return ok;
}

/* A frame is a segment, and one chunk. It is unpacked only if its summary does not say enough. */
static bool scan_frame(struct record_walk *walk, unsigned worker, const struct packed_frame *frame,
                       struct walk_segment *segment, struct error *error)
{
    const struct perf_file *file = walk->reader->file;
    const struct stream *stream = &file->private->streams.items[walk->region.stream];
    struct perf_chunk chunk = {
        .stream = walk->region.stream, .position = frame->position, .first_time = UINT64_MAX};
    if (frame->summary.is_complete && segment->event_count == 1) {
        chunk.size = frame->size;
        segment->sample_counts[0] = chunk.sample_count = frame->summary.sample_count;
        chunk.first_time = chunk.sample_count ? frame->summary.first_time : UINT64_MAX;
        segment->last_time = frame->summary.last_time;
        if (!list_plain_records(file, stream, frame, &segment->others, error))
            return false;
    } else {
        if (!has_window(walk, worker, error) ||
            !read_frames(file, stream, frame->position, walk->windows[worker], frame->size, error))
            return false;
        if (scan_window(walk, walk->windows[worker], frame->size, segment, &chunk) ||
            chunk.size != frame->size || segment->saw_new_events)
            return frame_is_damaged(stream, frame, error);
    }
    return add_chunk(segment, chunk, error);
}

static bool run_frame(void *context, unsigned worker, size_t job, struct error *error)
{
    struct record_walk *walk = context;
    const struct stream *stream = &walk->reader->private->streams.items[walk->region.stream];
    const struct packed_frame *frame = &stream->frames.items[walk->first_frame + job];
    struct walk_segment segment = {.start = frame->position,
                                   .limit = frame->position + frame->size};
    bool ok = begin_segment(walk->reader->file, &segment, error) &&
              scan_frame(walk, worker, frame, &segment, error);
    walk->segments[job] = segment;
    return ok;
}

static bool walk_frames(struct reader *reader, uint32_t stream, struct error *error)
{
    struct record_walk walk = {
        .reader = reader,
        .region = {stream, 0, reader->private->streams.items[stream].framed_size}};
    size_t total = reader->private->streams.items[stream].frames.count;
    bool ok = true;
    for (size_t count; ok && walk.first_frame < total; walk.first_frame += count) {
        count = min_u64(MOST_SEGMENTS, total - walk.first_frame);
        ok = progress_update(reader->progress, "Indexing", reader->done, reader->total, error) &&
             pool_run(pool_default_workers(), count, run_frame, &walk, error);
        for (size_t i = 0; i < count; i++) {
            ok = ok && merge_segment(&walk, &walk.segments[i], error);
            segment_free(&walk.segments[i]);
        }
    }
    free_windows(&walk);
    return ok;
}

/* Makes `records` a stream of plain ones: frames as far as they go, and then a spool. */
static bool add_plain_stream(struct reader *reader, struct region records, uint32_t *stream,
                             struct error *error)
{
    *stream = (uint32_t)reader->private->streams.count;
    if (!VEC_PUSH(&reader->private->streams,
                  (struct stream){.fd = -1, .name = reader_stream_name(reader, records.stream)}))
        return FAIL_MEMORY(error);
    return (reader->file->is_foreign_order || find_frames(reader, &records, *stream, error)) &&
           (records.start >= records.end || spool_records(reader, records, *stream, error));
}

bool walk_records(struct reader *reader, struct region records, struct error *error)
{
    reader->private->streams.items[records.stream].records_end = records.end;
    if (!reader->file->is_foreign_order && !walk_plain(reader, &records, error))
        return false;
    if (records.start >= records.end)
        return true;
    struct region spooled;
    if (!add_plain_stream(reader, records, &spooled.stream, error))
        return false;
    spooled.start = reader->private->streams.items[spooled.stream].framed_size;
    spooled.end = reader->private->streams.items[spooled.stream].size;
    reader->total += spooled.end;
    bool ok = walk_frames(reader, spooled.stream, error) && walk_plain(reader, &spooled, error);
    struct stream *streams = reader->private->streams.items, *from = &streams[records.stream];
    from->spool = spooled.stream;
    from->spooled_from = records.start;
    if (streams[spooled.stream].is_cut && !from->is_cut) {
        from->is_cut = true;
        from->unread_from = records.end;
    }
    return ok;
}
