#include "c2c/counts.h"

#include "synth/sample.h"

static enum count class_of_load(unsigned flags, unsigned level)
{
    bool remote = flags & SAMPLE_REMOTE;
    if (flags & SAMPLE_HITM)
        return remote ? COUNT_HITM_REMOTE : COUNT_HITM_LOCAL;
    if (flags & SAMPLE_PEER)
        return remote              ? COUNT_LOAD_REMOTE_CACHE
               : level == LEVEL_L2 ? COUNT_LOAD_L2
                                   : COUNT_LOAD_LLC;
    if (flags & SAMPLE_MISS)
        return COUNT_LOAD_MISS;
    switch (level) {
    case LEVEL_L1:
        return COUNT_LOAD_L1;
    case LEVEL_FILL_BUFFER:
        return COUNT_LOAD_FILL_BUFFER;
    case LEVEL_L2:
        return COUNT_LOAD_L2;
    case LEVEL_LLC:
        return remote ? COUNT_LOAD_REMOTE_CACHE : COUNT_LOAD_LLC;
    case LEVEL_DRAM:
        return remote ? COUNT_DRAM_REMOTE : COUNT_DRAM_LOCAL;
    case LEVEL_IO:
        return COUNT_LOAD_IO;
    case LEVEL_UNCACHED:
        return COUNT_LOAD_UNCACHED;
    default:
        return COUNT_LOAD_NO_LEVEL;
    }
}

static enum count class_of_store(unsigned flags, unsigned level)
{
    if (level == LEVEL_UNKNOWN)
        return COUNT_STORE_NO_LEVEL;
    if (level == LEVEL_UNCACHED)
        return COUNT_STORE_UNCACHED;
    return level == LEVEL_L1 && !(flags & SAMPLE_MISS) ? COUNT_STORE_L1_HIT : COUNT_STORE_L1_MISS;
}

static void add_loads(struct counts *counts, unsigned flags, unsigned level, uint64_t times)
{
    enum count class = class_of_load(flags, level);
    counts->of[class] += times;
    if (flags & SAMPLE_PEER)
        counts->of[flags & SAMPLE_REMOTE ? COUNT_PEER_REMOTE : COUNT_PEER_LOCAL] += times;
    if (class == COUNT_DRAM_LOCAL || class == COUNT_DRAM_REMOTE)
        counts->of[flags & SAMPLE_SNOOP_HIT ? COUNT_DRAM_SHARED : COUNT_DRAM_EXCLUSIVE] += times;
}

void counts_add_samples(struct counts *counts, unsigned flags, unsigned level, bool has_address,
                        uint64_t times)
{
    counts->of[COUNT_SAMPLES] += times;
    if (flags & SAMPLE_LOCKED)
        counts->of[COUNT_LOCKED] += times;
    if (flags & SAMPLE_BLOCKED_DATA)
        counts->of[COUNT_BLOCKED_DATA] += times;
    if (flags & SAMPLE_BLOCKED_ADDRESS)
        counts->of[COUNT_BLOCKED_ADDRESS] += times;

    /* A decoded read-modify-write has both bits, and what matters about it is the write. */
    if (flags & SAMPLE_STORE) {
        counts->of[COUNT_STORES] += times;
        counts->of[has_address ? class_of_store(flags, level) : COUNT_STORE_NO_ADDRESS] += times;
    } else if (flags & SAMPLE_LOAD) {
        counts->of[COUNT_LOADS] += times;
        if (has_address)
            add_loads(counts, flags, level, times);
        else
            counts->of[COUNT_LOAD_NO_ADDRESS] += times;
    } else {
        counts->of[COUNT_UNPARSED] += times;
    }
}

void counts_add(struct counts *sum, const struct counts *more)
{
    for (size_t i = 0; i < COUNT_KINDS; i++)
        sum->of[i] += more->of[i];
}
