#include "c2c/scan/coverage.h"

#include "c2c/scan/bitmap.h"

enum {
    /* In ticks. No scheduler's time slice is longer. */
    SLICE = 32,
    SLOW_SPREAD = 8, /* a slow tick's period may be longer than the least by this part */
};

bool coverage_start(struct coverage_tally *tally, const struct analysis_setup *setup)
{
    const struct perf_file *file = setup->recording->file;
    tally->sampling = setup->source->sampling;
    uint64_t slow_ns = tally->sampling.slow_tick_ns;
    return overlap_start(&tally->fast, file, tally->sampling.tick_ns) &&
           overlap_start(&tally->slow, file, slow_ns + slow_ns / SLOW_SPREAD);
}

void coverage_free(struct coverage_tally *tally)
{
    overlap_free(&tally->fast);
    overlap_free(&tally->slow);
}

void coverage_note(struct coverage_tally *tally, const struct sample *tick)
{
    bool in_kernel = tick->flags & SAMPLE_KERNEL;
    tally->in_kernel += in_kernel ? tick->cost : 0;
    if (tick->blindness == BLIND_NO_CODE)
        *(in_kernel ? &tally->without_kernel_code : &tally->without_code) += tick->cost;
    if (tick->blindness == BLIND_HELD_UP)
        tally->held_up += tick->cost;
    if (tick->blindness == BLIND_NO_ADDRESS)
        tally->without_address[key_slot(tick->ip, BLIND_PLACE_BITS)] += tick->cost;
    bool is_slow = sampling_is_slow(&tally->sampling, tick);
    tally->slow_ticks += is_slow;
    tally->slow_cost += is_slow ? tick->cost : 0;
    overlap_note(is_slow ? &tally->slow : &tally->fast, tick);
}

void coverage_add(struct coverage_tally *sum, const struct coverage_tally *more)
{
    sum->in_kernel += more->in_kernel;
    sum->without_code += more->without_code;
    sum->without_kernel_code += more->without_kernel_code;
    sum->held_up += more->held_up;
    for (size_t i = 0; i < COUNT_OF(sum->without_address); i++)
        sum->without_address[i] += more->without_address[i];
    sum->slow_ticks += more->slow_ticks;
    sum->slow_cost += more->slow_cost;
    overlap_add(&sum->fast, &more->fast);
    overlap_add(&sum->slow, &more->slow);
}

struct coverage coverage_of(const struct coverage_tally *tally)
{
    struct coverage sum = {tally->in_kernel, tally->without_code, tally->without_kernel_code,
                           tally->held_up, .together = 1};
    for (size_t i = 0; i < COUNT_OF(tally->without_address); i++) {
        sum.without_address += tally->without_address[i];
        sum.at_one_place = max_u64(sum.at_one_place, tally->without_address[i]);
    }
    sum.slow_ticks = tally->slow_ticks;
    sum.slow_cost = tally->slow_cost;
    struct overlap overlap = {0};
    overlap_count(&tally->fast, SLICE * tally->sampling.tick_ns, &overlap);
    overlap_count(&tally->slow, SLICE * tally->sampling.tick_ns, &overlap);
    if (overlap.busy > 0) {
        sum.together = overlap.together / overlap.busy;
        sum.alternating = overlap.alternating / overlap.busy;
    }
    return sum;
}
