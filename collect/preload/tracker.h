/* Logs allocations, each thread to a slot of its own. Nothing here changes errno. */
#pragma once

#include <stdlib.h>

#include "entries.h"

/* The thread, now marked busy, if this is the program's own call and is to be logged; or NULL. */
ALWAYS_INLINE struct tracked_thread *track_enter(void)
{
    struct tracked_thread *thread = this_thread();
    if (!thread || thread->busy)
        return NULL;
    thread->busy = true;
    return thread;
}

ALWAYS_INLINE void track_leave(struct tracked_thread *thread)
{
    if (thread)
        thread->busy = false;
}

/*
 * Between the two above. As other threads race, a beginning is logged after it happened and an end
 * before. `site` is where the program called us.
 */
void track_mapping(struct tracked_thread *thread, const void *address, size_t size,
                   const void *site);

ALWAYS_INLINE void track_free(struct tracked_thread *thread, const void *block)
{
    if (can_write(thread))
        write_entry(thread, time_passed(thread, HEAP_FREE), HEAP_FREE, block, 0, 0);
}

/* For an end that may fail: the moment is taken before the call, and logged once that succeeds. */
uint64_t track_moment(struct tracked_thread *thread, enum heap_entry entry);
void track_end(struct tracked_thread *thread, uint64_t moment, enum heap_entry entry,
               const void *address, size_t size);

/* Logs a new block, if there is one, and leaves. */
ALWAYS_INLINE void *track_allocated(struct tracked_thread *thread, void *block, size_t size)
{
    if (thread && block) {
        write_beginning(thread, HEAP_ALLOCATE, block, size, __builtin_return_address(0));
        thread->last_allocated = block;
    }
    track_leave(thread);
    return block;
}

/* The whole of free. */
ALWAYS_INLINE void track_freeing(void *block)
{
    struct tracked_thread *thread = block ? track_enter() : NULL;
    if (thread && block != thread->being_deleted)
        track_free(thread, block);
    NEXT(free)(block);
    track_leave(thread);
}
