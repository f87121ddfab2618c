/* Spreads numbered jobs over threads. */
#pragma once

#include "base/error.h"

/* `worker` is below the worker count and runs one job at a time; worker 0 is the calling thread. */
typedef bool pool_job(void *context, unsigned worker, size_t job, struct error *error);

/* One per CPU that this process may use. */
unsigned pool_default_workers(void);
/* Jobs start in order. After a failure no more start, and the lowest failed job gives the error. */
bool pool_run(unsigned workers, size_t job_count, pool_job *run, void *context,
              struct error *error);
