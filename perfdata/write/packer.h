/* Turns records into COMPRESSED ones: frames that stand alone, or else one stream as perf's is. */
#pragma once

#include <zstd.h>

#include "perfdata/frame.h"

struct record_packer {
    ZSTD_CCtx *zstd; /* NULL if nothing is compressed */
    bool makes_frames;
    int level;            /* for the next frame */
    uint16_t time_offset; /* in the samples of a file with one event; else 0 */
    uint64_t packed_total, unpacked_total;

    struct open_frame {
        size_t size, plain_sideband;
        bool has_packed, has_packed_sideband;
        struct frame_summary summary;
        uint64_t hash;
    } frame;
};

/* False without memory. */
bool packer_init(struct record_packer *packer, int level);
void packer_free(struct record_packer *packer);

/*
 * Appends all of `records` to `out`, so that a reader needs nothing that comes later. One stream
 * takes any bytes; frames take whole records, and leave those plain that opening a file needs.
 */
void packer_put(struct record_packer *packer, const void *records, size_t size, struct buffer *out);
void packer_end_frame(struct record_packer *packer, struct buffer *out);
