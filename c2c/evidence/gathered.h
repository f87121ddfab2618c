/*
 * All that is kept about the candidate lines. Equal samples fold into rows, and a bounded, evenly
 * thinned set of moments keeps their order in time.
 */
#pragma once

#include "base/arena.h"
#include "base/table.h"
#include "base/vec.h"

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
    rows; /* in a fixed order; set, like the moments' indexes, by gathered_order() */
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

struct gathered gathered_empty(void);
void gathered_free(struct gathered *gathered);

/* These three give false without memory. */
bool gathered_keep_chain(struct gathered *gathered, uint64_t hash, const uint64_t *callers,
                         size_t count);
bool gathered_absorb(struct gathered *into, const struct gathered *other);
/* Puts the rows in an order that does not depend on which worker saw what, a line at a time. */
bool gathered_order(struct gathered *gathered);

void line_keep_physical(struct gathered_line *line, uint64_t physical);

static inline void row_add(struct row *row, const struct row *more)
{
    row->first_time = row->samples ? min_u64(row->first_time, more->first_time) : more->first_time;
    row->samples += more->samples;
    row->cost = add_saturating(row->cost, more->cost);
    row->latency += more->latency;
    row->timed_samples += more->timed_samples;
}
