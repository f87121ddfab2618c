/*
 * The first pass. It sees every sample, so it does as little as it can: the totals, and which
 * lines deserve a closer look.
 */
#pragma once

#include "c2c/counts.h"
#include "c2c/scan/coverage.h"
#include "c2c/scan/kernel_ticks.h"
#include "c2c/scan/sketch.h"

/* A line that is a candidate on the word of single samples. */
struct marked_line {
    uint64_t key;
    uint64_t snoops; /* HITM and peer loads; 0 if something else marked it */
    uint64_t cost;
};

struct survey {
    struct counts totals;
    struct scan_counts scan;
    uint64_t cost, unmapped_cost, ticks;
    uint64_t first_time, last_time;
    uint32_t thread_count, cpu_count;
    bool has_several_processes;
    uint64_t transfers; /* samples that prove one */
    uint64_t unplaced;  /* those that may be one, but have no address */
    struct coverage coverage;
    struct kernel_tally kernel;
    uint64_t off_busiest_thread, off_busiest_cpu; /* ticks */
    VEC(bool) events_used;

    uint64_t snooped_lines;
    uint64_t unfollowed_cost; /* of the snoops on lines that were too many to follow */
    struct table marked;
    struct line_choice shared;
    struct key_bitmap likely_pairs; /* those, and the pairs of the marked lines */
};

/* One per thread. */
struct survey_worker;

/* All but the first of a pass are given that one. */
struct survey_worker *survey_worker_create(const struct analysis_setup *setup,
                                           const struct survey_worker *first, struct error *error);
void survey_worker_destroy(struct survey_worker *worker);
/* False without memory. */
bool survey_take(struct survey_worker *worker, const struct located_batch *batch);
/* Sums up workers that saw one job in `one_in`, all but `scan`. Free `survey` whether or not this
 * succeeds. */
bool survey_finish(const struct analysis_setup *setup, struct survey_worker *const *workers,
                   size_t count, unsigned one_in, struct survey *survey, struct error *error);
/* How many ticks of one period would give shares that are as exact. */
uint64_t survey_effective_ticks(const struct survey *survey);
void survey_free(struct survey *survey);

/* For a survey of a part of the recording: whether the rest is unlikely to add candidates. */
bool survey_is_settled(const struct survey *survey);
/* Whether `forecast` wants every line that `survey` wants. */
bool survey_covers(const struct survey *forecast, const struct survey *survey);

static inline bool survey_wants(const struct survey *survey, uint64_t line)
{
    return line_choice_has(&survey->shared, line) ||
           (survey->marked.count && table_find(&survey->marked, &line));
}

/* Whether the line was picked by lot, to stand for `shared.probe_one_in` lines. */
static inline bool survey_probes(const struct survey *survey, uint64_t line)
{
    return key_bitmap_has(&survey->shared.probes, line >> 1) && !table_find(&survey->marked, &line);
}
