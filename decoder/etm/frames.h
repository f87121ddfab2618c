/* CoreSight's formatter: 16-byte frames that interleave the bytes of several trace units. */
#pragma once

#include "base/util.h"

enum {
    ETM_FRAME_SIZE = 16,
    ETM_TRACE_IDS = 128,
    ETM_LAST_TRACE_ID = 0x6f, /* 0 is padding, and the rest are reserved */
};

enum etm_format {
    ETM_RAW,     /* one unit's bytes, as TRBE writes them */
    ETM_FRAMES,  /* aligned frames, as ETR and ETF write them */
    ETM_DSTREAM, /* a trace port's frames and sync marks, in the blocks of Arm's probe */
};

/* Zeroed, but for the first two members, at the start of a buffer. */
struct etm_frames {
    enum etm_format format;
    uint8_t wanted; /* the trace id whose bytes are kept; 0 for none */
    uint8_t current;
    bool is_at_barrier; /* the driver marked lost data just before the next byte */
    bool is_aligned, follows_ones;
    bool has_data[ETM_TRACE_IDS];
    uint8_t frame[ETM_FRAME_SIZE];
    unsigned filled;
    uint64_t position;
};

/*
 * Takes bytes up to the next barrier, and returns how many. Those of the wanted unit go to `out`,
 * which has room for `size` + ETM_FRAME_SIZE. Only for DSTREAM need sizes be even.
 */
size_t etm_frames_take(struct etm_frames *frames, const uint8_t *bytes, size_t size, uint8_t *out,
                       size_t *out_size);
