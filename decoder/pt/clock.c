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

static uint64_t crystal_to_tsc(const struct ipt_rates *rates, uint64_t ticks)
{
    return ticks * rates->tsc_ticks / rates->crystal_ticks;
}

static void anchor(struct ipt_clock *clock, uint64_t tsc)
{
    clock->tsc = clock->anchor_tsc = tsc;
    clock->anchor_cycles = clock->cycles;
}

static void align_crystal(struct ipt_clock *clock, const struct ipt_packet *packet)
{
    const struct ipt_rates *rates = &clock->rates;
    clock->has_crystal =
        clock->tsc && rates->tsc_ticks && rates->crystal_ticks && packet->detail != IPT_CORRUPT_TMA;
    if (!clock->has_crystal)
        return;
    uint64_t into_period = packet->payload & (BIT(rates->mtc_shift) - 1);
    clock->crystal_tsc = clock->anchor_tsc - packet->detail - crystal_to_tsc(rates, into_period);
    clock->crystal_periods = 0;
    clock->last_mtc = (uint8_t)(packet->payload >> rates->mtc_shift);
    /* With a long period, TMA lacks the high bits of the next MTC. */
    clock->mtc_mask = (uint8_t)((BIT(TMA_CRYSTAL_BITS) - 1) >> rates->mtc_shift);
}

static enum ipt_tick count_crystal(struct ipt_clock *clock, uint8_t mtc)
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
    uint64_t tsc =
        clock->crystal_tsc + crystal_to_tsc(rates, clock->crystal_periods << rates->mtc_shift);
    tsc = max_u64(tsc, clock->anchor_tsc);
    if (!rates->counts_cycles && rates->nominal_ratio)
        clock->cycles += (tsc - clock->anchor_tsc) * clock->core_ratio / rates->nominal_ratio;
    anchor(clock, tsc);
    return IPT_EXACT_TICK;
}

static enum ipt_tick count_cycles(struct ipt_clock *clock, uint64_t cycles)
{
    clock->cycles += cycles;
    if (clock->tsc && clock->core_ratio)
        clock->tsc = clock->anchor_tsc + (clock->cycles - clock->anchor_cycles) *
                                             clock->rates.nominal_ratio / clock->core_ratio;
    return IPT_ESTIMATED_TICK;
}

enum ipt_tick ipt_clock_update(struct ipt_clock *clock, const struct ipt_packet *packet)
{
    switch (packet->type) {
    case IPT_TSC:
        anchor(clock, extend_tsc(packet->payload, clock->reference));
        clock->has_crystal = false;
        return IPT_EXACT_TICK;
    case IPT_TMA:
        align_crystal(clock, packet);
        return IPT_NO_TICK;
    case IPT_MTC:
        return count_crystal(clock, (uint8_t)packet->payload);
    case IPT_CYC:
        return count_cycles(clock, packet->payload);
    case IPT_CBR:
        anchor(clock, clock->tsc);
        clock->core_ratio = (uint8_t)packet->payload;
        return IPT_NO_TICK;
    default:
        return IPT_NO_TICK;
    }
}
