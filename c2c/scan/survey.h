/*
 * The first pass. It sees every sample, so it does as little as it can: the totals, and which
 * lines deserve a closer look.
 */
#pragma once

#include "c2c/counts.h"
#include "c2c/scan/bitmap.h"
#include "c2c/setup.h"

/* A line that is a candidate on the word of single samples. */
struct marked_line {
    uint64_t key;
    uint64_t snoops; /* HITM and peer loads; 0 if only an atomic near its end marked it */
};

struct survey {
    struct counts totals;
    struct scan_counts scan;
    uint64_t cost, ticks;
    uint64_t first_time, last_time;
    uint32_t thread_count, cpu_count;
    uint64_t off_busiest_thread, off_busiest_cpu; /* ticks */
    VEC(bool) events_used;

    uint64_t snooped_lines;
    uint64_t least_snoops; /* lines with fewer were too many to follow */
    struct table marked;
    struct key_bitmap shared_pairs;
    struct key_bitmap likely_pairs; /* those, and the pairs of the marked lines */

    /* When each thread was running, to one timer period; no words for other sources. */
    struct key_bitmap running;
    uint64_t tick_ns;
};

/* One per thread. Together they see one job in `one_in`. */
struct survey_worker;

struct survey_worker *survey_worker_create(const struct analysis_setup *setup, unsigned one_in,
                                           struct error *error);
void survey_worker_destroy(struct survey_worker *worker);
/* False without memory. */
bool survey_take(struct survey_worker *worker, const struct located_batch *batch);
/* Sums the workers up, all but `scan`. Free `survey` whether or not this succeeds. */
bool survey_finish(const struct analysis_setup *setup, struct survey_worker *const *workers,
                   size_t count, unsigned one_in, struct survey *survey, struct error *error);
void survey_free(struct survey *survey);

/* For a survey of a part of the recording: whether the rest is unlikely to add candidates. */
bool survey_is_settled(const struct survey *survey);
/* Whether `forecast` wants every line that `survey` wants. */
bool survey_covers(const struct survey *forecast, const struct survey *survey);

static inline bool survey_wants(const struct survey *survey, uint64_t line)
{
    return key_bitmap_has(&survey->shared_pairs, line >> 1) || table_find(&survey->marked, &line);
}

/* Whether the thread took a tick in the timer period `periods` away from `time`. */
bool survey_saw_running(const struct survey *survey, uint32_t tid, uint64_t time, int periods);
