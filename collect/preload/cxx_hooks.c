/*
 * C++'s operator new and delete, by their mangled names. The standard library's call malloc and
 * free, but those of jemalloc, tcmalloc and their like do not. An exception may pass through the
 * call to the hidden operator, so the thread is not marked busy during it.
 */
#include "tracker.h"

/* No form has more than three arguments, and each travels in a register of its own. */
typedef void *new_function(size_t size, size_t second, size_t third);
typedef void delete_function(void *block, size_t second, size_t third);

ALWAYS_INLINE void *run_new(enum hook hook, size_t size, size_t second, size_t third)
{
    if ((hook == HOOK__Znwm || hook == HOOK__Znam) && linkage.operators_are_standard && size) {
        struct tracked_thread *thread = track_enter();
        void *block = track_allocated(thread, NEXT(malloc)(size), size);
        if (block) /* else the real operator runs the new-handler, or throws */
            return block;
    }
    new_function *next = (new_function *)next_function(hook);
    struct tracked_thread *thread = linkage.standard_size[hook] ? NULL : this_thread();
    if (!thread || thread->busy)
        return next(size, second, third);
    thread->last_allocated = NULL;
    void *block = next(size, second, third);
    return block == thread->last_allocated ? block : track_allocated(track_enter(), block, size);
}

ALWAYS_INLINE void run_delete(enum hook hook, void *block, size_t second, size_t third)
{
    if (linkage.operators_are_standard) {
        track_freeing(block);
        return;
    }
    delete_function *next = (delete_function *)next_function(hook);
    struct tracked_thread *thread = block && !linkage.standard_size[hook] ? track_enter() : NULL;
    if (!thread) {
        next(block, second, third);
        return;
    }
    if (block != thread->being_deleted)
        track_free(thread, block);
    track_leave(thread);
    thread->being_deleted = block;
    next(block, second, third);
    thread->being_deleted = NULL;
}

#define NEW(name)                                                                                  \
    EXPORTED new_function name;                                                                    \
    void *name(size_t size, size_t second, size_t third)                                           \
    {                                                                                              \
        return run_new(HOOK_##name, size, second, third);                                          \
    }

#define DELETE(name)                                                                               \
    EXPORTED delete_function name;                                                                 \
    void name(void *block, size_t second, size_t third)                                            \
    {                                                                                              \
        run_delete(HOOK_##name, block, second, third);                                             \
    }

NEW_HOOKS(NEW)
DELETE_HOOKS(DELETE)
