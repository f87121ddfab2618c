/*
 * Who touched which bytes of the candidate lines, and when. Equal samples fold into rows, and
 * moments keep their order in time. The evidence of two parts of a recording adds up.
 */
#pragma once

#include "base/arena.h"
#include "base/table.h"
#include "c2c/evidence/moments.h"
#include "synth/sample.h"

struct row_key {
    uint64_t line, address, ip;
    uint64_t chain; /* a hash of the callers, or 0 */
    uint64_t block; /* a hash of the heap block's place and origin, or 0 */
    uint32_t pid, tid, node;
    /* A row takes CPUS_OF_ROW CPUs, so that threads that move do not multiply the rows. */
    uint32_t first_cpu;
    uint16_t flags, size, level;
    uint16_t before; /* how many of the access's bytes lie on the line before */
};

struct row {
    struct row_key key;
    uint64_t samples, cost;
    uint64_t latency, timed_samples;
    uint64_t first_time, last_time;
    uint64_t cpus;         /* a bit for each, from `first_cpu` on */
    uint32_t slow_samples; /* those of ticks at the timer's slow rate */
    uint32_t loop;         /* with SAMPLE_SPINS: that of its spin_mark */
};

/* The spinning ticks of one thread on one address, whether or not its line is a candidate. */
struct poll_row {
    struct poll_key {
        uint64_t address, ip, chain;
        uint32_t pid, tid;
        struct spin_mark spin;
        uint16_t flags, size;
    } key;
    uint64_t samples, cost, first_time, last_time;
};

enum {
    KEPT_PHYSICAL = 8,
};

struct gathered_line {
    uint64_t key;
    struct moments moments;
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
    struct table polls; /* in no fixed order */
    struct table chains;
    struct arena arena;
};

struct gathered gathered_empty(void);
void gathered_free(struct gathered *gathered);

/* Copies the callers to the arena, unless the table has them. NULL without memory. */
const struct chain *chains_keep(struct table *chains, struct arena *arena, uint64_t hash,
                                const uint64_t *callers, size_t count);

/* These four give false without memory. */
bool gathered_add_poll(struct gathered *gathered, const struct poll_row *more);
bool gathered_keep_chain(struct gathered *gathered, const struct chain *chain);
bool gathered_absorb(struct gathered *into, const struct gathered *other);
/* Puts the rows in an order that does not depend on which worker saw what, a line at a time. */
bool gathered_order(struct gathered *gathered);

void line_keep_physical(struct gathered_line *line, uint64_t physical);

static inline void row_add(struct row *row, const struct row *more)
{
    row->last_time = max_u64(row->last_time, more->last_time);
    row->first_time = row->samples ? min_u64(row->first_time, more->first_time) : more->first_time;
    row->samples += more->samples;
    row->slow_samples += more->slow_samples;
    row->cpus |= more->cpus;
    row->loop = more->loop > row->loop ? more->loop : row->loop;
    row->cost = add_saturating(row->cost, more->cost);
    row->latency += more->latency;
    row->timed_samples += more->timed_samples;
}
