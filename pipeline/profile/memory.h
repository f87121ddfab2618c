/* Where the hardware's memory samples were served, and for which data. */
#pragma once

#include "pipeline/profile/profile.h"

/* Each sample is in exactly one. */
enum served {
    SERVED_L1,
    SERVED_FILL_BUFFER,
    SERVED_L2,
    SERVED_LLC,
    SERVED_OTHER_CORE,
    SERVED_DRAM,
    SERVED_REMOTE_CACHE,
    SERVED_REMOTE_CORE,
    SERVED_REMOTE_DRAM,
    SERVED_UNCACHED,
    SERVED_MISS,
    SERVED_UNKNOWN,
    SERVED_STORE_L1,
    SERVED_STORE_MISS,
    SERVED_STORE_UNKNOWN,
    SERVED_COUNT,
};

struct memory_cost {
    uint64_t cost, samples;
    uint64_t cycles, timed_samples; /* over those that came with a latency */
};

/* A variable; else the objects of one type or one allocation site; else a mapping. */
struct memory_data {
    const char *name;
    struct memory_cost sum, levels[SERVED_COUNT];
    struct code_place place; /* of its costliest instruction */
    struct function_name function;
};

struct memory_profile {
    struct metric metric;
    struct metric_scan scan;
    struct memory_cost levels[SERVED_COUNT];
    SPAN(struct memory_data) data; /* costliest first */
    struct arena arena;
};

/* Leaves it empty for a recording without such samples. Free it on failure too. */
bool memory_profile_make(const struct profile_scope *scope, struct memory_profile *profile,
                         struct error *error);
void memory_profile_free(struct memory_profile *profile);

/* "remote-dram": the words of the JSON. */
const char *served_name(enum served served);
