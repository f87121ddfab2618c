/*
 * What each finding costs, from runs as usual and control runs on one CPU, where no line can move.
 * Plain data in and out; docs/measuring.md gives the method.
 */
#pragma once

#include "base/vec.h"
#include "experiment/statistics.h"

enum worth {
    WORTH_UNKNOWN, /* there is no figure */
    WORTH_HARMLESS,
    WORTH_UNCERTAIN,
    WORTH_FIXING,
};

/* "harmless", "uncertain", "worth-fixing"; NULL for WORTH_UNKNOWN. */
const char *worth_name(enum worth worth);

struct measured_cost {
    enum worth worth;
    struct interval cpu_share;
    const char *why_unknown; /* a sentence, with WORTH_UNKNOWN */
    size_t pairs;            /* that count */
};

/* An instruction at which a finding was sampled. */
struct cost_site {
    size_t function;
};

/* A finding's part in a site, as a share of the time of the run in which it was found. */
struct cost_claim {
    size_t finding, site;
    double share;
};

struct cost_map {
    size_t finding_count, function_count;
    VEC(struct cost_site) sites;
    VEC(struct cost_claim) claims;
};

/* One run, in seconds. */
struct sampled_run {
    double wall, cpu;
    double sampled;      /* the part of `cpu` in user code */
    double side_by_side; /* the part of that during which another CPU ran the program too */
    double spinning;     /* the part of `sampled` that only waited, and is in neither of these */
    double *in_function, *at_site;
    uint64_t tasks; /* threads and processes */
};

struct trial_pair {
    struct sampled_run usual, control;
};

/* Fills one cost for each finding, from LEAST_PAIRS to MOST_PAIRS pairs. False without memory. */
bool costs_estimate(const struct cost_map *map, const struct trial_pair *pairs, size_t count,
                    struct measured_cost *costs);
/* Whether more pairs would tell little more. */
bool costs_are_settled(const struct measured_cost *costs, size_t count);
