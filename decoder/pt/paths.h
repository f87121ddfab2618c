/* Remembers where a few taken/not-taken bits lead from an address, so that they are walked once. */
#pragma once

#include "decoder/pt/blocks.h"

/* Bits travel as in a TNT packet: below a leading 1, the oldest highest. */
enum {
    IPT_PATH_BITS = 6,
    IPT_RECENT_PATH_BITS = 16,
    IPT_SUMMARY_CALLS = 2,
};

/* Why a path goes no further. */
enum ipt_stop {
    IPT_STOP_FOR_BIT,
    IPT_STOP_FOR_RETURN, /* to a caller from before the path, or without a bit that fits */
    IPT_STOP_FOR_CALLER, /* in a summary, such a return that has used its bit */
    IPT_STOP_FOR_JUMP,   /* these three need a TIP */
    IPT_STOP_FOR_CALL,
    IPT_STOP_FOR_FAR_BRANCH,
    IPT_STOP_IN_DOUBT, /* missing code, or what may be an endless loop */
};

static inline unsigned ipt_bit_count(uint64_t bits)
{
    return 63 - (unsigned)__builtin_clzll(bits);
}

/* Whole blocks that run one after another. */
struct ipt_path {
    uint64_t start;
    uint64_t epoch; /* the blocks', when the path was last known to hold */
    uint8_t bits;
    uint8_t rest; /* of them, unused */
    uint8_t stop; /* enum ipt_stop */
    uint8_t block_count;
    uint8_t most_calls; /* that are open at once */
    uint64_t end;
    const struct ipt_block *next; /* the one at `end`; NULL in doubt */
    uint64_t taken;               /* a bit for each block that is left by a branch */
    uint64_t calls;               /* a bit for each whose call is open at the end */
    const struct ipt_block *blocks[];
};

/* All that counting needs of a path, in half a cache line. Addresses are relative to `start`. */
struct ipt_summary {
    uint64_t start;
    uint32_t epoch; /* the low half */
    int32_t end, returns[IPT_SUMMARY_CALLS];
    uint8_t bits, rest;
    uint8_t stop;
    uint8_t most_calls : 5, open_calls : 2, needs_bit : 1;
    uint8_t next_size, next_count; /* of the block at `end` */
    uint16_t instructions;         /* with those, unless it stops for a bit */
};

struct ipt_paths {
    struct ipt_blocks *blocks;
    uint64_t generation; /* of the blocks that the paths point to */
    struct arena arena;
    struct table by_start;
    size_t made;
    struct ipt_summary *summaries;
    size_t summary_mask, summarised;
    uint64_t era; /* the high half of their epochs */
    const struct ipt_path *recent[1 << IPT_RECENT_PATH_BITS];
};

struct ipt_paths *ipt_paths_create(struct ipt_blocks *blocks);
void ipt_paths_destroy(struct ipt_paths *paths);

const struct ipt_path *ipt_paths_load(struct ipt_paths *paths, uint64_t ip, uint8_t bits);

static inline size_t ipt_path_slot(uint64_t ip, uint8_t bits)
{
    return (ip + (uint64_t)bits * 0x9e37) % BIT(IPT_RECENT_PATH_BITS);
}

/* Valid until the next lookup of a path or a block. NULL without memory. */
static inline const struct ipt_path *ipt_paths_at(struct ipt_paths *paths, uint64_t ip,
                                                  uint8_t bits)
{
    const struct ipt_path *path = paths->recent[ipt_path_slot(ip, bits)];
    if (LIKELY(path && path->start == ip && path->bits == bits &&
               path->epoch == paths->blocks->epoch))
        return path;
    return ipt_paths_load(paths, ip, bits);
}

static inline size_t ipt_summary_slot(uint64_t ip, uint8_t bits, size_t mask)
{
    return (ip + (uint64_t)bits * 265) & mask;
}

/* Empties the slots if their epochs could be mistaken for the present one. */
void ipt_check_summaries(struct ipt_paths *paths);
/* Fills its slot. The summary may end before the path does. False without memory. */
bool ipt_summarise(struct ipt_paths *paths, uint64_t ip, uint8_t bits);
