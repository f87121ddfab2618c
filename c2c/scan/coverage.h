/* What a timer's ticks could not show: their blind ones, and whether threads ran at once. */
#pragma once

#include "c2c/scan/overlap.h"
#include "c2c/setup.h"

enum {
    BLIND_PLACE_BITS = 12,
};

/* One per thread; they add up. */
struct coverage_tally {
    struct sampling sampling;
    struct overlap_tally fast, slow;
    uint64_t slow_ticks, slow_cost;
    uint64_t in_kernel, without_code, without_kernel_code, held_up;
    uint64_t without_address[1 << BLIND_PLACE_BITS]; /* by the hash of the instruction */
};

/* Nanoseconds of CPU time, and parts of the time in which any thread ran. */
struct coverage {
    uint64_t in_kernel, without_code, without_kernel_code, held_up, without_address;
    uint64_t at_one_place;          /* the most of `without_address` that any instruction has */
    double together;                /* several threads ran */
    double alternating;             /* one ran, and another just afterwards */
    uint64_t slow_ticks, slow_cost; /* those after the rate had fallen */
};

/* For a source without ticks it stays empty. False without memory. */
bool coverage_start(struct coverage_tally *tally, const struct analysis_setup *setup);
void coverage_free(struct coverage_tally *tally);
void coverage_note(struct coverage_tally *tally, const struct sample *tick);
void coverage_add(struct coverage_tally *sum, const struct coverage_tally *more);
struct coverage coverage_of(const struct coverage_tally *tally);
