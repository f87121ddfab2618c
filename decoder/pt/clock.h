/* Follows time through the TSC, TMA, MTC, CYC and CBR packets of an Intel PT trace. */
#pragma once

#include "decoder/pt/packet.h"

/* How the traced machine's clocks relate. Zero where the recording does not say. */
struct ipt_rates {
    uint32_t tsc_ticks, crystal_ticks; /* these take the same time */
    uint8_t mtc_shift;                 /* an MTC every 2^mtc_shift crystal ticks */
    uint8_t nominal_ratio;             /* the TSC's frequency, in the unit of CBR */
    bool counts_cycles;                /* the trace has CYC packets */
};

/* Set `rates` and `reference`, and zero the rest. */
struct ipt_clock {
    struct ipt_rates rates;
    uint64_t reference; /* a full TSC from about the time of the trace: packets hold 56 bits */
    uint64_t tsc;       /* now; 0 until the first TSC packet */
    uint64_t cycles;    /* core cycles so far, counted or else estimated */
    uint8_t core_ratio;
    uint64_t anchor_tsc, anchor_cycles; /* the last time that was read rather than estimated */
    bool has_crystal;
    uint64_t crystal_tsc;     /* when the MTC period of the last TMA began */
    uint64_t crystal_periods; /* since then */
    uint8_t last_mtc, mtc_mask;
};

enum ipt_tick {
    IPT_NO_TICK,
    IPT_ESTIMATED_TICK, /* from cycles: a later exact one may turn out earlier */
    IPT_EXACT_TICK,
};

enum ipt_tick ipt_clock_update(struct ipt_clock *clock, const struct ipt_packet *packet);
