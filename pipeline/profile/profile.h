/*
 * Where a recording's cost lies in the code. Its memory grows with the code that was sampled, not
 * with the samples, and it is the same for any number of threads.
 */
#pragma once

#include "pipeline/profile/function.h"
#include "pipeline/profile/metrics.h"

/* A sample counts once in each, however often a function recurs in its chain. */
struct code_cost {
    uint64_t own;
    uint64_t total; /* with what it calls */
};

static inline void code_cost_add(struct code_cost *sum, struct code_cost more)
{
    sum->own = add_saturating(sum->own, more.own);
    sum->total = add_saturating(sum->total, more.total);
}

struct profile_spot {
    uint64_t address; /* the function's own; for a call, some byte of it */
    struct code_cost cost;
};

struct profile_call {
    const struct profile_function *function; /* at the other end */
    uint64_t cost;
    struct code_place site; /* in the caller */
};

typedef SPAN(struct profile_call) call_span;

struct profile_function {
    struct function_name name;
    struct function_id key;
    struct code_place place; /* somewhere in it */
    struct code_cost cost;
    uint64_t samples;                /* its own */
    call_span callers, callees;      /* costliest first */
    SPAN(struct profile_spot) spots; /* by address */
};

struct profile {
    struct metric metric;
    struct metric_scan scan;
    bool has_callers;                        /* else totals say nothing new */
    SPAN(struct profile_function) functions; /* by own cost, then by total */
    struct arena arena;
};

struct profile_request {
    const struct metric *metric; /* NULL for the first that has samples */
    uint64_t most_samples;       /* as in struct metric_scan */
    bool keeps_spots;
};

/* Leaves `metric.name` NULL if the recording has nothing to go by. Free it on failure too. */
bool profile_make(const struct profile_scope *scope, const struct profile_request *request,
                  struct profile *profile, struct error *error);
void profile_free(struct profile *profile);

/* Whether the analysis has so little to show that a profile should come unasked. */
bool profile_leads(const struct recording *recording, const struct analysis *analysis);
/* NULL if it was not sampled. */
const struct profile_function *profile_find(const struct profile *profile, struct function_id key);
