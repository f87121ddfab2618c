/* How a source samples. The analyzer reads this, and never asks which source it has. */
#pragma once

#include "synth/sample.h"

enum sample_trigger {
    TRIGGER_ACCESS, /* one access in many, picked by the hardware */
    TRIGGER_TIME,   /* a tick of each running thread; its accesses are worked out from the code */
    TRIGGER_TRACE,  /* every access whose address follows from the traced code */
};

enum share_basis {
    SHARE_OF_LATENCY,  /* cost = latency * period */
    SHARE_OF_CPU_TIME, /* cost = nanoseconds */
    SHARE_OF_ACCESSES, /* cost = period */
};

/* What the HITM and peer flags of a load mean on this CPU. */
enum snoop_meaning {
    SNOOP_UNSEEN,    /* a line from another core's cache looks like any other hit */
    SNOOP_AMBIGUOUS, /* it is flagged, and so are loads that no other core served */
    SNOOP_EXACT,
};

struct sampling {
    enum sample_trigger trigger;
    uint64_t tick_ns; /* for TRIGGER_TIME; else 0 */
    /* If the rate may fall: the least period of a slow tick, and how long two CPUs may then be
     * sampled in step. Else 0. */
    uint64_t slow_tick_ns, slow_sweep_ns;
    enum share_basis share_basis;
    enum snoop_meaning local_snoops, remote_snoops;
    bool latency_is_filtered; /* only loads above a threshold were sampled */
    bool hides_updates;       /* an instruction that loads and stores is sampled as a load alone */
    bool misses_lack_levels;  /* a sample without a level has missed the core's own caches */
    bool
        omits_llc_hits; /* so transfers between the cores of one last-level cache leave no sample */
};

/* What one sample says of whether its line came from another core. */
enum transfer {
    TRANSFER_UNKNOWN,
    TRANSFER_NONE,
    TRANSFER_POSSIBLE, /* it left the core's own caches */
    TRANSFER_CERTAIN,
};

enum transfer sampling_transfer(const struct sampling *sampling, unsigned flags, unsigned level);

static inline bool sampling_is_slow(const struct sampling *sampling, const struct sample *sample)
{
    return sampling->slow_tick_ns && sample->period >= sampling->slow_tick_ns;
}

static inline bool sampling_sees_snoops(const struct sampling *sampling)
{
    return sampling->local_snoops != SNOOP_UNSEEN;
}

/* For hardware whose snoops are all there and all real, or that has none. */
static inline void sampling_set_snoops(struct sampling *sampling, bool are_seen)
{
    sampling->local_snoops = sampling->remote_snoops = are_seen ? SNOOP_EXACT : SNOOP_UNSEEN;
}
