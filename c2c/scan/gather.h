/* The second pass: gathers the samples of the lines that a survey chose. */
#pragma once

#include <pthread.h>

#include "c2c/evidence/gathered.h"
#include "c2c/scan/survey.h"

/* Where the workers of a pass put what they have gathered. */
struct gathering {
    pthread_mutex_t lock;
    struct gathered *gathered;
};

/* One per thread. */
struct gather_worker;

struct gather_worker *gather_worker_create(const struct analysis_setup *setup,
                                           const struct survey *survey, struct gathering *all,
                                           struct error *error);
void gather_worker_destroy(struct gather_worker *worker);
/* False without memory. */
bool gather_take(struct gather_worker *worker, const struct located_batch *batch);

/*
 * For the timer's accesses, while the survey is still open: keeps the batch for gather_finish().
 * False once the worker holds more than `most_bytes`, or without memory; then it is of no more use.
 */
bool gather_put_off(struct gather_worker *worker, const struct located_batch *batch,
                    size_t most_bytes);

bool gather_finish(struct gather_worker **workers, unsigned count, struct error *error);
