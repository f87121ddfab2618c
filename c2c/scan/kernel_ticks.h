/* Where a timer's ticks fell in the kernel, and which of the user's code had called it. */
#pragma once

#include "synth/refine.h"

enum {
    ENTRY_FRAMES = 6, /* enough to get out of the C library */
};

struct kernel_place {
    uint64_t ip;
    uint64_t cost, first_time;
};

struct kernel_entry {
    struct entry_key {
        uint64_t pid;
        uint64_t frames[ENTRY_FRAMES]; /* where user code stopped, its callers, and then zeros */
    } key;
    uint64_t cost, first_time;
};

/* One per thread; they add up. */
struct kernel_tally {
    struct table places, entries;
    struct refiner *refiner; /* made at the first tick */
};

struct kernel_tally kernel_tally_empty(void);
void kernel_tally_free(struct kernel_tally *tally);
/* These two give false without memory. */
bool kernel_tally_note(struct kernel_tally *tally, const struct recording *recording,
                       const struct sample *tick);
bool kernel_tally_add(struct kernel_tally *sum, const struct kernel_tally *more);
