/* Tells the caller how far long work has come, and lets it cancel. */
#pragma once

#include "base/error.h"

struct progress {
    /* Called only on the thread that started the work. `total` may be 0. False cancels. */
    bool (*update)(void *context, const char *stage, uint64_t done, uint64_t total);
    void *context;
};

/* Accepts NULL, or a progress without a callback. */
static inline bool progress_update(const struct progress *progress, const char *stage,
                                   uint64_t done, uint64_t total, struct error *error)
{
    if (progress && progress->update && !progress->update(progress->context, stage, done, total))
        return FAIL(error, ERROR_CANCELLED, "cancelled");
    return true;
}
