/* Writes a thread's entries. This is most of what a call costs, so each hook has a copy. */
#pragma once

#include "log_file.h"
#include "threads.h"

enum {
    DENSE_GAP_NS = 20000,
    DENSE_RUN = 64,
    CALLS_PER_READING = 16,
};

/* In tracker.c. The second gives the stack an id. */
__attribute__((cold)) bool make_room(struct tracked_thread *thread);
__attribute__((cold)) uint64_t write_stack(struct tracked_thread *thread,
                                           const struct callers *callers);

/* glibc has kept this since 2.32. */
extern char __libc_single_threaded __attribute__((weak));

ALWAYS_INLINE bool is_single_threaded(void)
{
    return &__libc_single_threaded && __libc_single_threaded;
}

ALWAYS_INLINE bool can_write(struct tracked_thread *thread)
{
    return !log_file_has_stopped() &&
           (__builtin_expect(thread->at < thread->limit, 1) || make_room(thread));
}

/*
 * Nothing contends for the heap of a process with one thread, so there the order of the entries
 * matters and their exact times do not. In a dense run of calls most then go without a reading.
 */
ALWAYS_INLINE uint64_t time_passed(struct tracked_thread *thread, enum heap_entry entry)
{
    if (thread->unread && entry <= HEAP_FREE && is_single_threaded()) {
        thread->unread--;
        return 1;
    }
    uint64_t now =
        log_file.control->trust_counter ? quick_clock_read(&thread->clock) : monotonic_time();
    /* No two entries of a thread have one time, so that the reader can order them by it. */
    uint64_t passed = now > thread->time ? now - thread->time : 1;
    thread->dense_run = passed < DENSE_GAP_NS ? thread->dense_run + 1 : 0;
    thread->unread = thread->dense_run > DENSE_RUN ? CALLS_PER_READING - 1 : 0;
    return passed;
}

ALWAYS_INLINE void write_entry(struct tracked_thread *thread, uint64_t passed,
                               enum heap_entry entry, const void *address, size_t size,
                               uint64_t stack)
{
    uint8_t *at = heap_put_number(thread->at, passed << HEAP_ENTRY_BITS | entry);
    at = heap_put_number(at, heap_fold_sign((uintptr_t)address - thread->address));
    if (entry != HEAP_FREE)
        at = heap_put_number(at, size);
    if (entry == HEAP_ALLOCATE || entry == HEAP_MAP)
        at = heap_put_number(at, stack);
    thread->time += passed;
    thread->address = (uintptr_t)address;
    thread->at = at;
    /* The length comes last, so that a kill leaves only whole entries. */
    atomic_signal_fence(memory_order_release);
    thread->chunk->length = (uint32_t)(at - (uint8_t *)(thread->chunk + 1));
}

ALWAYS_INLINE void write_beginning(struct tracked_thread *thread, enum heap_entry entry,
                                   const void *address, size_t size, const void *site)
{
    if (!can_write(thread))
        return;
    struct callers callers;
    uint64_t *stack = stack_identify(&thread->stacks, (uintptr_t)site, &callers);
    if (!*stack)
        *stack = write_stack(thread, &callers);
    write_entry(thread, time_passed(thread, entry), entry, address, size, *stack);
}
