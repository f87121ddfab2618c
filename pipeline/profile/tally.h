/* One thread's sums for a profile. For the files of this folder. */
#pragma once

#include "pipeline/profile/profile.h"
#include "synth/refine.h"

/* `sample` is the number of the last one that counted in the total. */
struct function_tally {
    struct function_id key;
    struct code_place place;
    struct code_cost cost;
    uint64_t samples, sample;
};

/* Functions are given by their index in the table. */
struct spot_tally {
    struct spot_key {
        uint64_t function, address;
    } key;
    struct code_cost cost;
    uint64_t sample;
};

struct call_tally {
    struct call_key {
        uint32_t caller, callee;
    } key;
    struct code_place site;
    uint64_t cost, sample;
};

enum {
    RECENT_PLACE_BITS = 12,
    NO_SPOT = -1,
};

struct tally {
    struct metric_taker taker;
    const struct recording *recording;
    const struct metric_scan *scan;
    struct refiner *refiner;
    struct code_reader reader;
    bool keeps_spots;
    uint64_t sample;
    struct table functions, spots, calls;
    struct recent_place {
        const struct mapping *mapping;
        uint64_t ip;
        uint32_t pid, function;
        int32_t spot;
        bool is_lasting;
    } recent[1 << RECENT_PLACE_BITS];
};

struct tally *tally_create(const struct recording *recording, const struct metric_scan *scan,
                           bool keeps_spots, struct error *error);
/* Accepts NULL. */
void tally_destroy(struct tally *tally);
/* False without memory. */
bool tally_absorb(struct tally *tally, const struct tally *other);
