/* Which bytes of their registers and stacks the ticks of a job need to yield what they do. */
#pragma once

#include "synth/kept_bytes.h"
#include "synth/timer/job.h"

/* `bytes` are the `size` bytes of a job's chunks. Fails only without memory. */
bool timer_keep_needed(const struct timer_source *timer, struct timer_worker *worker,
                       const struct kept_bytes *bytes, size_t size);
