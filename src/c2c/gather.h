/*
 * The second pass: all about the lines that the survey chose. Equal samples fold into rows, and a
 * bounded, evenly thinned set of moments keeps their order in time.
 */
#pragma once

#include "c2c/survey.h"

struct row_key {
    uint64_t line, address, ip;
    uint64_t chain; /* a hash of the callers, or 0 */
    uint64_t block; /* a hash of the heap block's place and origin, or 0 */
    uint32_t pid, tid, cpu;
    uint16_t flags, size;
    uint32_t level;
    uint32_t before; /* how many of the access's bytes lie on the line before */
};

struct row {
    struct row_key key;
    uint64_t samples, cost;
    uint64_t latency, timed_samples;
    uint64_t first_time;
};

/* One sample's place in time. */
struct moment {
    uint64_t time;
    uint32_t row;
    uint32_t lot; /* a hash of time and thread; thinning keeps the low ones */
};

enum {
    KEPT_PHYSICAL = 8,
};

struct gathered_line {
    uint64_t key;
    VEC(struct moment) moments;
    uint32_t thinning; /* one moment in 2^thinning is kept */
    uint32_t physical_count;
    uint64_t physical[KEPT_PHYSICAL]; /* the lowest of its physical addresses */
    SPAN(struct row)
    rows; /* in a fixed order; set, like the moments' indexes, by gather_finish() */
};

struct chain {
    uint64_t hash;
    SPAN(const uint64_t) callers;
};

struct gathered {
    struct table lines; /* of gathered_line, in no fixed order */
    struct table rows;
    struct table chains;
    struct arena arena;
};

struct sample_sink *gather_worker_create(const struct analysis_setup *setup,
                                         const struct survey *survey, struct error *error);
void gather_worker_destroy(struct sample_sink *sink);
/* Merges the workers. Free `gathered` whether or not this succeeds. */
bool gather_finish(struct sample_sink *const *sinks, size_t count, struct gathered *gathered,
                   struct error *error);
void gathered_free(struct gathered *gathered);
