/*
 * A stint is what a thread ran on one CPU, in one job, without a gap. Each is followed by itself;
 * what is known at its ends then passes to the thread's stints before and after it.
 */
#pragma once

#include "base/table.h"
#include "base/vec.h"
#include "decoder/address_tracker.h"

struct stint_key {
    uint64_t time, ip; /* of its start */
    uint64_t number;   /* in its job */
    uint32_t tid, cpu;
};

struct traced_stint {
    struct stint_key key;
    uint64_t end_time, end_ip; /* the second is 0 if the trace lost the thread */
    size_t first_fact;         /* those of its start, then those of its end */
    uint16_t start_facts, end_facts;
};

/* While trace was lost, any thread may have run. */
struct trace_gap {
    uint64_t from, until;
};

/* All zeros is an empty one. */
struct stints {
    VEC(struct traced_stint) all;
    VEC(struct tracked_fact) facts;
    VEC(struct trace_gap) gaps;
};

/* These two are false without memory. */
bool stints_add(struct stints *stints, struct traced_stint stint, const struct tracked_facts *start,
                const struct tracked_facts *end);
bool stints_merge(struct stints *into, const struct stints *from);
/* Sorts them, and turns every fact that follows from the neighbours into constants. */
void stints_link(struct stints *stints);
/* After that. NULL if there is none. */
const struct traced_stint *stints_find(const struct stints *stints, const struct stint_key *key);
void stints_free(struct stints *stints);
