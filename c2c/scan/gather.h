/* The second pass: gathers the samples of the lines that a survey chose. */
#pragma once

#include "c2c/evidence/gathered.h"
#include "c2c/scan/survey.h"

/* One per thread. */
struct gather_worker;

struct gather_worker *gather_worker_create(const struct analysis_setup *setup,
                                           const struct survey *survey, struct error *error);
void gather_worker_destroy(struct gather_worker *worker);
/* False without memory. */
bool gather_take(struct gather_worker *worker, const struct located_batch *batch);

/*
 * For the timer's accesses, while the survey is still open: keeps the batch for gather_catch_up().
 * False once the worker holds more than `most_bytes`, or without memory; then it is of no more use.
 */
bool gather_put_off(struct gather_worker *worker, const struct located_batch *batch,
                    size_t most_bytes);
bool gather_catch_up(struct gather_worker **workers, unsigned count, struct error *error);

/* Merges the workers. Free `gathered` whether or not this succeeds. */
bool gather_finish(struct gather_worker **workers, unsigned count, struct gathered *gathered,
                   struct error *error);
