#include "perfdata/write/packer.h"

enum {
    PIECE_SIZE = 60000, /* fits one record even if it does not shrink */
    /* A few mappings stay plain, so that their frame need not be unpacked to find them. */
    PLAIN_SIDEBAND = 2048,
    FRAME_WINDOW_LOG = 18,
    /* The recorder shares the program's caches, and a frame has no use for larger tables. */
    FRAME_TABLE_LOG = 15,
};

_Static_assert(BIT(FRAME_WINDOW_LOG) == PERF_CHUNK_CAPACITY, "a frame is a chunk");

bool packer_init(struct record_packer *packer, int level)
{
    *packer = (struct record_packer){.zstd = ZSTD_createCCtx(), .level = level};
    return packer->zstd;
}

void packer_free(struct record_packer *packer)
{
    ZSTD_freeCCtx(packer->zstd);
}

static void begin_compressing(struct record_packer *packer)
{
    ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_compressionLevel, packer->level);
    /* To zstd, 0 means the level's own. */
    int window = packer->makes_frames ? FRAME_WINDOW_LOG : 0;
    int table = packer->makes_frames ? FRAME_TABLE_LOG : 0;
    ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_windowLog, window);
    ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_hashLog, table);
    ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_chainLog, table);
    packer->frame.has_packed = true;
}

static void pack_piece(struct record_packer *packer, const void *bytes, size_t size,
                       ZSTD_EndDirective ending, struct buffer *out)
{
    if (!packer->frame.has_packed)
        begin_compressing(packer);
    size_t start = out->size;
    ZSTD_inBuffer from = {bytes, size, 0};
    ZSTD_outBuffer to = {.size = RECORD_HEADER_SIZE + ZSTD_compressBound(size),
                         .pos = RECORD_HEADER_SIZE};
    to.dst = buffer_extend(out, to.size);
    if (!to.dst || ZSTD_compressStream2(packer->zstd, &to, &from, ending) != 0) {
        out->failed = true;
        return;
    }
    /* No padding: it would be taken for part of the stream. */
    struct perf_event_header header = {RECORD_COMPRESSED, packer->makes_frames ? (uint16_t)size : 0,
                                       (uint16_t)to.pos};
    memcpy(to.dst, &header, sizeof header);
    packer->frame.hash = frame_hash(packer->frame.hash, to.dst, to.pos);
    buffer_truncate(out, start + to.pos);
    packer->packed_total += to.pos;
    packer->unpacked_total += size;
}

static void pack(struct record_packer *packer, const uint8_t *start, const uint8_t *end,
                 struct buffer *out)
{
    for (size_t size; start < end && !out->failed; start += size) {
        size = min_u64(PIECE_SIZE, (size_t)(end - start));
        pack_piece(packer, start, size, ZSTD_e_flush, out);
    }
}

void packer_end_frame(struct record_packer *packer, struct buffer *out)
{
    struct open_frame *frame = &packer->frame;
    if (!frame->size)
        return;
    const struct perf_event_header filler = {RECORD_NOTE, 0, FRAME_FILLER_SIZE};
    pack_piece(packer, &filler, sizeof filler, ZSTD_e_end, out);
    struct frame_note note = {.header = {RECORD_NOTE, 0, sizeof note},
                              .feature = FEATURE_FRAME,
                              .summary = frame->summary};
    memcpy(note.magic, OWN_SECTION_MAGIC, sizeof note.magic);
    note.summary.is_complete = packer->time_offset && !frame->has_packed_sideband;
    note.hash = frame_hash(frame->hash, &note.summary, sizeof note.summary);
    buffer_append(out, &note, sizeof note);
    *frame = (struct open_frame){0};
}

static void count_sample(struct frame_summary *summary, uint64_t time)
{
    summary->first_time = summary->sample_count++ ? min_u64(summary->first_time, time) : time;
    summary->last_time = max_u64(summary->last_time, time);
}

/* Takes a record into the frame, and says whether it is to be compressed. */
static bool admit(struct record_packer *packer, const struct perf_record *record, bool has_begun)
{
    struct open_frame *frame = &packer->frame;
    bool is_packed = record->type < RECORD_HEADER_ATTR;
    if (record->type == RECORD_SAMPLE && record->size >= packer->time_offset + 8) {
        count_sample(&frame->summary, load_u64(record->bytes + packer->time_offset));
    } else if (is_packed) {
        frame->plain_sideband += record->size;
        is_packed = !has_begun || record->type == RECORD_SAMPLE || frame->has_packed_sideband ||
                    frame->plain_sideband > PLAIN_SIDEBAND;
        frame->has_packed_sideband = is_packed;
    }
    /* To a reader, the first frame begins with the first compressed record. */
    if (has_begun || is_packed)
        frame->size += record->size;
    return is_packed;
}

void packer_put(struct record_packer *packer, const void *records, size_t size, struct buffer *out)
{
    struct cursor in = cursor_over(records, size);
    const uint8_t *run = in.at, *end = in.end; /* of those that wait to be compressed */
    for (struct perf_record record; packer->makes_frames && perf_record_next(&in, &record);) {
        if (packer->frame.size + record.size + FRAME_FILLER_SIZE > PERF_CHUNK_CAPACITY) {
            pack(packer, run, record.bytes, out);
            packer_end_frame(packer, out);
            run = record.bytes;
        }
        if (admit(packer, &record, packer->packed_total || packer->frame.size))
            continue;
        pack(packer, run, record.bytes, out);
        buffer_append(out, record.bytes, record.size);
        run = in.at;
    }
    pack(packer, run, end, out);
}
