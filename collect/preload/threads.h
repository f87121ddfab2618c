/*
 * Each thread's state. Thread-local storage would make pthread_create take more of the program's
 * heap, and a pthread key would renumber the program's own; so a thread is known by its control
 * block and its id. The state of one that has ended passes to a new one.
 */
#pragma once

#include "clock.h"
#include "linkage.h"
#include "stacks.h"

enum {
    MOST_THREADS = 1 << 16,
    THREAD_ID_BITS = 22,
};

struct tracked_thread {
    _Atomic uint64_t owner;
    /* Inside the tracker or the allocator, whose own calls are not the program's. */
    bool busy;
    /* For operator new and delete, which may or may not go through malloc and free. */
    const void *last_allocated, *being_deleted;

    struct heap_chunk *chunk;
    uint8_t *at, *limit;
    uint64_t time, address;
    uint64_t dense_run, unread; /* see time_passed */
    struct quick_clock clock;
    struct stack_cache stacks;
};

struct thread_seat {
    _Atomic uint64_t owner;
    _Atomic uint32_t kernel_id; /* the control block's is stale after a bare clone */
    struct tracked_thread *_Atomic thread;
};

/* A fork clears it, so that a child never writes to its parent's slots. */
struct thread_table {
    struct tracked_thread *_Atomic by_id[MOST_THREADS]; /* a guess, by the id's low bits */
    _Atomic uint32_t count, next_to_check;
    struct thread_seat seats[MOST_THREADS];
};

struct threads {
    struct thread_table *_Atomic table; /* NULL while there is nothing to do */
    intptr_t id_offset;                 /* from the thread pointer to where libc keeps the id */
};

extern struct threads threads __attribute__((visibility("hidden")));

/* Starts the tracker if it has not been. NULL if the thread goes untracked. Keeps errno. */
struct tracked_thread *thread_find(void);

ALWAYS_INLINE const char *thread_pointer(void)
{
#ifdef __x86_64__ /* GCC has had the built-in here only since version 11 */
    const char *pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
#else
    return __builtin_thread_pointer();
#endif
}

ALWAYS_INLINE uint64_t thread_identity(void)
{
    const char *pointer = thread_pointer();
    uint32_t id = *(const uint32_t *)(pointer + threads.id_offset);
    return (uint64_t)(uintptr_t)pointer >> 6 << THREAD_ID_BITS | id % (1u << THREAD_ID_BITS);
}

ALWAYS_INLINE struct tracked_thread *this_thread(void)
{
    struct thread_table *table = atomic_load_explicit(&threads.table, memory_order_acquire);
    if (__builtin_expect(table != NULL, 1)) {
        uint64_t identity = thread_identity();
        /* Often only the first thread allocates, and for it the CPU need not wait for the id. */
        struct tracked_thread *thread =
            atomic_load_explicit(&table->seats->thread, memory_order_relaxed);
        if (thread && atomic_load_explicit(&table->seats->owner, memory_order_relaxed) == identity)
            return thread;
        thread = atomic_load_explicit(&table->by_id[identity % MOST_THREADS], memory_order_relaxed);
        if (__builtin_expect(thread && atomic_load_explicit(&thread->owner, memory_order_relaxed) ==
                                           identity,
                             1))
            return thread;
    }
    return thread_find();
}
