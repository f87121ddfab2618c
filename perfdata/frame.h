/*
 * Frames: compressed records that can be unpacked apart from all others. A frame is one zstd frame,
 * in as many COMPRESSED records as it was flushed, the plain records among them, and a note that
 * ends it. Unpacked, it is one chunk. Private to perfdata/; see docs/file-format.md.
 */
#pragma once

#include "base/hash.h"
#include "perfdata/layout.h"

struct frame_summary {
    uint32_t sample_count;
    /* Nothing but samples of the file's one event is compressed, so opening can pass it over. */
    uint32_t is_complete;
    uint64_t first_time, last_time;
};

struct frame_note {
    struct perf_event_header header;
    char magic[8];
    uint64_t feature;
    struct frame_summary summary;
    uint64_t hash; /* of the COMPRESSED records, one by one, and then of the summary */
};

enum {
    /* perf fails on a record that unpacks to nothing, so an empty note carries the frame's end. */
    FRAME_FILLER_SIZE = RECORD_HEADER_SIZE,
};

static inline uint64_t frame_hash(uint64_t hash, const void *bytes, size_t size)
{
    return hash_combine(hash, hash_bytes(bytes, size));
}
