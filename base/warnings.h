/* What the user should know although the work went on. Library code adds; the caller shows. */
#pragma once

#include <pthread.h>

#include "base/intern.h"
#include "base/vec.h"

struct warnings {
    pthread_mutex_t lock;
    struct interned texts;
    VEC(const char *) list;
};

#define WARNINGS_EMPTY ((struct warnings){.lock = PTHREAD_MUTEX_INITIALIZER})

/*
 * One or two plain sentences. Thread-safe; a repeat is dropped, and so is all past the 200th.
 * Count what happens many times, and warn once with the number. Accepts a NULL list.
 */
void warnings_add(struct warnings *warnings, const char *format, ...) PRINTF_LIKE(2);
void warnings_free(struct warnings *warnings);
