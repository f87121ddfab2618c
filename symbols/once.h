/*
 * Work that the first thread to need it does, while the others wait. Every mapped file has seven,
 * so it is a futex, a tenth of the size of a mutex.
 */
#pragma once

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    ONCE_UNDONE,
    ONCE_BEGUN,
    ONCE_AWAITED,
    ONCE_DONE,
};

struct once {
    atomic_int state;
};

static inline void once_init(struct once *once)
{
    atomic_init(&once->state, ONCE_UNDONE);
}

static inline bool once_is_done(struct once *once)
{
    return atomic_load_explicit(&once->state, memory_order_acquire) == ONCE_DONE;
}

/* True for the one caller that is to do the work and then call once_end. */
static inline bool once_begin(struct once *once)
{
    while (!once_is_done(once)) {
        int seen = ONCE_UNDONE;
        if (atomic_compare_exchange_strong(&once->state, &seen, ONCE_BEGUN))
            return true;
        seen = ONCE_BEGUN;
        atomic_compare_exchange_strong(&once->state, &seen, ONCE_AWAITED);
        syscall(SYS_futex, &once->state, FUTEX_WAIT_PRIVATE, ONCE_AWAITED, NULL);
    }
    return false;
}

static inline void once_end(struct once *once)
{
    if (atomic_exchange(&once->state, ONCE_DONE) == ONCE_AWAITED)
        syscall(SYS_futex, &once->state, FUTEX_WAKE_PRIVATE, INT_MAX);
}
