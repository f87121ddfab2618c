/*
 * Runs jobs on threads of their own and hands their samples over in blocks. A job pushes its
 * samples and may be huge, so its thread waits whenever a few blocks are ready and not taken.
 */
#pragma once

#include "synth/recording.h"

/* Samples in time order, with copies of all that they point to. */
struct sample_block {
    struct sample_block *next;
    VEC(struct sample) samples;
    struct arena copies;
    /* Once rendered, a sample stands for `period` bytes of this from `address` on, all of one time.
     */
    struct buffer text;
};

struct producers;
struct job_run;

/* All of these are for one thread, the consumer. `renderer` may be NULL. */
struct producers *producers_create(const struct recording *recording, struct sample_sink *sink,
                                   const struct sample_renderer *renderer);
/* Stops the jobs that are still running, and frees their runs. Accepts NULL. */
void producers_destroy(struct producers *producers);

/* With `needs_sorting`, the whole job becomes one block. */
struct job_run *producers_start(struct producers *producers, size_t source, size_t job,
                                bool needs_sorting, struct error *error);
/* Waits for the next block, which is never empty and replaces the last. NULL at the job's end. */
const struct sample_block *job_run_next(struct job_run *run);
/* After the end: frees the run, adds its counts, and tells whether the job succeeded. */
bool job_run_finish(struct job_run *run, struct scan_counts *counts, struct error *error);

/* block.c. These fail only without memory. */
bool block_append(struct sample_block *block, const struct sample *samples, size_t count,
                  bool with_records);
bool block_render(struct sample_block *block, const struct sample *samples, size_t count,
                  const struct sample_renderer *renderer, void *state);
bool block_sort(struct sample_block *block);
/* Frees a whole list. */
void blocks_free(struct sample_block *block);
