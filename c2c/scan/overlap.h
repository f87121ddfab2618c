/* Whether threads ran at once, from the ticks of one rate. One tally per thread; they add up. */
#pragma once

#include "perfdata/file.h"
#include "synth/sample.h"

/* Cuts time into slots, each long enough for a tick of every thread that runs throughout. */
struct overlap_tally {
    uint64_t first_time, slot_ns, one_in; /* of the stretches of time, one in so many is kept */
    /* The ones seen in the ids of the threads that ran, then the zeros; then the same for CPUs. */
    SPAN(uint32_t) slots;
};

/* Nanoseconds. */
struct overlap {
    double busy;        /* any thread ran */
    double together;    /* several did */
    double alternating; /* one ran, and another just afterwards */
};

/* With a `slot_ns` of 0 it stays empty. False without memory. */
bool overlap_start(struct overlap_tally *tally, const struct perf_file *file, uint64_t slot_ns);
void overlap_free(struct overlap_tally *tally);
void overlap_note(struct overlap_tally *tally, const struct sample *tick);
void overlap_add(struct overlap_tally *sum, const struct overlap_tally *more);
/* Adds to `sum`. A thread that is alone for longer than `slice_ns` is in a phase of its own. */
void overlap_count(const struct overlap_tally *tally, uint64_t slice_ns, struct overlap *sum);
