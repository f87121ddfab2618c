#include "decoder/pt/clock.h"

enum {
    TSC_PACKET_BITS = 56,
    TMA_CRYSTAL_BITS = 16,
};

/* The value nearest to `reference` that has these low bits. */
static uint64_t extend_tsc(uint64_t low, uint64_t reference)
{
    const uint64_t span = BIT(TSC_PACKET_BITS);
    uint64_t tsc = (reference & ~(span - 1)) | low;
    if (tsc > reference && tsc - reference > span / 2 && tsc >= span)
        return tsc - span;
    if (tsc < reference && reference - tsc > span / 2)
        return tsc + span;
    return tsc;
}

static void align_crystal(struct ipt_clock *clock, const struct ipt_packet *packet)
{
    const struct ipt_rates *rates = &clock->rates;
    clock->has_crystal =
        clock->tsc && rates->tsc_ticks && rates->crystal_ticks && packet->detail != IPT_CORRUPT_TMA;
    if (!clock->has_crystal)
        return;
    uint64_t into_period = packet->payload & (BIT(rates->mtc_shift) - 1);
    clock->crystal_tsc =
        clock->anchor_tsc - packet->detail - ipt_crystal_to_tsc(rates, into_period);
    clock->crystal_periods = 0;
    uint64_t period = (uint64_t)rates->tsc_ticks << rates->mtc_shift;
    clock->period_tsc = period % rates->crystal_ticks ? 0 : period / rates->crystal_ticks;
    clock->period_cycles = ipt_estimate_cycles(clock, clock->period_tsc);
    clock->last_mtc = (uint8_t)(packet->payload >> rates->mtc_shift);
    /* With a long period, TMA lacks the high bits of the next MTC. */
    clock->mtc_mask = (uint8_t)((BIT(TMA_CRYSTAL_BITS) - 1) >> rates->mtc_shift);
}

enum ipt_tick ipt_clock_update(struct ipt_clock *clock, const struct ipt_packet *packet)
{
    switch (packet->type) {
    case IPT_TSC:
        ipt_clock_anchor(clock, extend_tsc(packet->payload, clock->reference));
        clock->has_crystal = false;
        return IPT_EXACT_TICK;
    case IPT_TMA:
        align_crystal(clock, packet);
        return IPT_NO_TICK;
    case IPT_MTC:
        return ipt_clock_count_crystal(clock, (uint8_t)packet->payload);
    case IPT_CYC:
        return ipt_clock_count_cycles(clock, packet->payload);
    case IPT_CBR:
        ipt_clock_anchor(clock, clock->tsc);
        clock->core_ratio = (uint8_t)packet->payload;
        clock->period_cycles = ipt_estimate_cycles(clock, clock->period_tsc);
        return IPT_NO_TICK;
    default:
        return IPT_NO_TICK;
    }
}
