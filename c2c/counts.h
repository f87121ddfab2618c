/* The statistics of perf c2c, for a recording, a line or an access. Each sample counts once. */
#pragma once

#include "base/util.h"

enum count {
    COUNT_SAMPLES,
    COUNT_LOCKED,
    COUNT_BLOCKED_DATA,
    COUNT_BLOCKED_ADDRESS,
    COUNT_UNPARSED, /* neither a load nor a store */
    COUNT_UNMAPPED, /* the data address is in no recorded mapping */

    COUNT_LOADS,
    /* Each load is in exactly one of these. */
    COUNT_LOAD_NO_ADDRESS,
    COUNT_LOAD_UNCACHED,
    COUNT_LOAD_IO,
    COUNT_LOAD_MISS, /* missed, and no more is known */
    COUNT_LOAD_NO_LEVEL,
    COUNT_LOAD_FILL_BUFFER,
    COUNT_LOAD_L1,
    COUNT_LOAD_L2,
    COUNT_LOAD_LLC,
    COUNT_HITM_LOCAL,
    COUNT_HITM_REMOTE,
    COUNT_LOAD_REMOTE_CACHE,
    COUNT_DRAM_LOCAL,
    COUNT_DRAM_REMOTE,
    /* Some loads are in these as well. */
    COUNT_PEER_LOCAL,
    COUNT_PEER_REMOTE,
    COUNT_DRAM_SHARED,
    COUNT_DRAM_EXCLUSIVE,

    COUNT_STORES,
    /* Each store is in exactly one of these. */
    COUNT_STORE_NO_ADDRESS,
    COUNT_STORE_UNCACHED,
    COUNT_STORE_L1_HIT,
    COUNT_STORE_L1_MISS, /* or served from any farther level */
    COUNT_STORE_NO_LEVEL,

    COUNT_KINDS,
};

struct counts {
    uint64_t of[COUNT_KINDS];
};

/* Adds `times` samples with these sample flags and memory level. */
void counts_add_samples(struct counts *counts, unsigned flags, unsigned level, bool has_address,
                        uint64_t times);
void counts_add(struct counts *sum, const struct counts *more);

static inline uint64_t counts_hitm(const struct counts *counts)
{
    return counts->of[COUNT_HITM_LOCAL] + counts->of[COUNT_HITM_REMOTE];
}

static inline uint64_t counts_peer(const struct counts *counts)
{
    return counts->of[COUNT_PEER_LOCAL] + counts->of[COUNT_PEER_REMOTE];
}
