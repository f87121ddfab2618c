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
    /* These spare two divisions for nearly every MTC. */
    uint64_t period_tsc, period_cycles; /* of one period; 0 unless it is a whole number of ticks */
};

enum ipt_tick {
    IPT_NO_TICK,
    IPT_ESTIMATED_TICK, /* from cycles: a later exact one may turn out earlier */
    IPT_EXACT_TICK,
};

static inline uint64_t ipt_crystal_to_tsc(const struct ipt_rates *rates, uint64_t ticks)
{
    return ticks * rates->tsc_ticks / rates->crystal_ticks;
}

/* 0 where the trace counts them. */
static inline uint64_t ipt_estimate_cycles(const struct ipt_clock *clock, uint64_t ticks)
{
    const struct ipt_rates *rates = &clock->rates;
    return rates->counts_cycles || !rates->nominal_ratio
               ? 0
               : ticks * clock->core_ratio / rates->nominal_ratio;
}

static inline void ipt_clock_anchor(struct ipt_clock *clock, uint64_t tsc)
{
    clock->tsc = clock->anchor_tsc = tsc;
    clock->anchor_cycles = clock->cycles;
}

/* MTC and CYC can be a third of all packets. */
static inline enum ipt_tick ipt_clock_count_crystal(struct ipt_clock *clock, uint8_t mtc)
{
    const struct ipt_rates *rates = &clock->rates;
    if (!clock->has_crystal)
        return IPT_NO_TICK;
    unsigned periods = (unsigned)(mtc - clock->last_mtc) & clock->mtc_mask;
    /* Right after a TMA, an MTC can repeat the period that it named. */
    if (!periods && !clock->crystal_periods)
        return IPT_NO_TICK;
    clock->crystal_periods += periods ? periods : clock->mtc_mask + 1u;
    clock->last_mtc = mtc;
    clock->mtc_mask = UINT8_MAX;
    uint64_t tsc = clock->period_tsc
                       ? clock->crystal_periods * clock->period_tsc
                       : ipt_crystal_to_tsc(rates, clock->crystal_periods << rates->mtc_shift);
    tsc = max_u64(clock->crystal_tsc + tsc, clock->anchor_tsc);
    uint64_t passed = tsc - clock->anchor_tsc;
    clock->cycles +=
        passed == clock->period_tsc ? clock->period_cycles : ipt_estimate_cycles(clock, passed);
    ipt_clock_anchor(clock, tsc);
    return IPT_EXACT_TICK;
}

static inline enum ipt_tick ipt_clock_count_cycles(struct ipt_clock *clock, uint64_t cycles)
{
    clock->cycles += cycles;
    if (clock->tsc && clock->core_ratio)
        clock->tsc = clock->anchor_tsc + (clock->cycles - clock->anchor_cycles) *
                                             clock->rates.nominal_ratio / clock->core_ratio;
    return IPT_ESTIMATED_TICK;
}

enum ipt_tick ipt_clock_update(struct ipt_clock *clock, const struct ipt_packet *packet);
