#include "c2c/scan/coverage.h"

#include "c2c/scan/bitmap.h"

enum {
    MOST_PERIODS = 1 << 17,
    STRETCH = 256, /* periods */
    /* No scheduler's time slice is longer, so a longer time alone is a phase of the program. */
    SLICE = 32,
};

bool coverage_start(struct coverage_tally *tally, const struct analysis_setup *setup)
{
    const struct perf_file *file = setup->recording->file;
    tally->tick_ns = setup->source->sampling.tick_ns;
    if (!tally->tick_ns || file->last_time <= file->first_time)
        return true;
    uint64_t stretches = (file->last_time - file->first_time) / tally->tick_ns / STRETCH + 1;
    tally->first_time = file->first_time;
    tally->one_in = stretches / (MOST_PERIODS / STRETCH) + 1;
    tally->periods.count = (stretches / tally->one_in + 1) * STRETCH;
    return (tally->periods.items = calloc(tally->periods.count, sizeof *tally->periods.items));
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
    if (!tally->periods.count)
        return;
    uint64_t period = (tick->time - tally->first_time) / tally->tick_ns, stretch = period / STRETCH;
    if (tally->one_in > 1)
        period = stretch % tally->one_in ? UINT64_MAX
                                         : stretch / tally->one_in * STRETCH + period % STRETCH;
    uint32_t id = (tick->tid ^ tick->tid >> 8 ^ tick->tid >> 16) & 0xff;
    if (period < tally->periods.count)
        tally->periods.items[period] |= (uint16_t)(id | ~id << 8);
}

void coverage_add(struct coverage_tally *sum, const struct coverage_tally *more)
{
    sum->in_kernel += more->in_kernel;
    sum->without_code += more->without_code;
    sum->without_kernel_code += more->without_kernel_code;
    sum->held_up += more->held_up;
    for (size_t i = 0; i < COUNT_OF(sum->without_address); i++)
        sum->without_address[i] += more->without_address[i];
    for (size_t i = 0; i < sum->periods.count; i++)
        sum->periods.items[i] |= more->periods.items[i];
}

struct coverage coverage_of(const struct coverage_tally *tally)
{
    struct coverage sum = {tally->in_kernel, tally->without_code, tally->without_kernel_code,
                           tally->held_up, .together = 1};
    for (size_t i = 0; i < COUNT_OF(tally->without_address); i++) {
        sum.without_address += tally->without_address[i];
        sum.at_one_place = max_u64(sum.at_one_place, tally->without_address[i]);
    }
    uint64_t busy = 0, together = 0, alternating = 0, alone = 0;
    uint16_t loner = 0;
    bool had_several = false;
    VEC_EACH (period, &tally->periods) {
        bool has_several = *period & *period >> 8;
        busy += *period != 0;
        /* One period alone may only hold the end of one thread's slice and the start of another's.
         */
        if (has_several && had_several) {
            together++;
            alone = 0;
        } else if (*period && !has_several) {
            alternating += *period != loner ? min_u64(alone, SLICE) : 0;
            alone = *period != loner ? 1 : alone + 1;
            loner = *period;
        }
        had_several = has_several;
    }
    /* A program of phases changes threads too: to its workers, between them, and back. */
    alternating -= min_u64(alternating, 3 * SLICE);
    if (busy) {
        sum.together = (double)together / (double)busy;
        sum.alternating = (double)alternating / (double)busy;
    }
    return sum;
}
