/* Logs allocations, each thread to a slot of its own. Nothing here changes errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "symbols/heap/heap_format.h"

#define ALWAYS_INLINE __attribute__((always_inline)) static inline
#define EXPORTED __attribute__((visibility("default")))

struct tracked_thread {
    struct writer *writer;
    /* Inside the tracker or the allocator, whose own calls are not the program's. */
    bool busy;
    bool exiting;
    /* For operator new and delete, which may or may not go through malloc and free. */
    const void *last_allocated, *being_deleted;
    const void *site; /* the return address of the latest call to allocate */
};

/* Any other model of thread-local storage may itself allocate. */
extern _Thread_local struct tracked_thread this_thread __attribute__((tls_model("initial-exec")));

/* Gives what to pass to `track_leave`: whether this is the program's own call. */
static inline bool track_enter(void)
{
    bool outermost = !this_thread.busy;
    this_thread.busy = true;
    return outermost;
}

static inline void track_leave(bool outermost)
{
    this_thread.busy = !outermost;
}

/* Between the two above. Log a beginning after it happened and an end before, as others race. */
void track_allocation(const void *block, size_t size);
void track_free(const void *block);
void track_mapping(enum heap_entry entry, const void *address, size_t size);

/* Logs a new block, if there is one, and leaves. */
ALWAYS_INLINE void *track_allocated(bool outermost, void *block, size_t size)
{
    if (outermost && block) {
        this_thread.site = __builtin_return_address(0);
        track_allocation(block, size);
        this_thread.last_allocated = block;
    }
    track_leave(outermost);
    return block;
}

/* The definition of `name` that ours hides, or NULL. */
void *hidden_function(const char *name);
