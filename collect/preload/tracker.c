#include "tracker.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "log_file.h"

enum {
    /* A stack and the entry that uses it. */
    LONGEST_WRITE = (3 + HEAP_MOST_CALLERS + 4) * HEAP_LONGEST_NUMBER,
    DENSE_GAP_NS = 20000,
    DENSE_RUN = 64,
    CALLS_PER_READING = 16,
};

/* glibc has kept this since 2.32. */
extern char __libc_single_threaded __attribute__((weak));

static bool is_single_threaded(void)
{
    return &__libc_single_threaded && __libc_single_threaded;
}

static void begin_chunk(struct tracked_thread *thread)
{
    thread->chunk->length = 0;
    atomic_signal_fence(memory_order_seq_cst);
    thread->chunk->time = thread->time;
    thread->address = 0;
    thread->at = (uint8_t *)(thread->chunk + 1);
    thread->limit = (uint8_t *)thread->chunk + log_file.slot_size - LONGEST_WRITE;
}

static bool give_slot(struct tracked_thread *thread)
{
    uint64_t offset;
    thread->chunk = log_file_map_slot(&offset);
    if (!thread->chunk)
        return false;
    *thread->chunk = (struct heap_chunk){.pid = (uint32_t)syscall(SYS_getpid), .home = offset};
    thread->time = monotonic_time();
    return true;
}

__attribute__((noinline, cold)) static bool make_room(struct tracked_thread *thread)
{
    int saved = errno;
    bool ok = thread->chunk ? log_file_append(thread->chunk) : give_slot(thread);
    if (ok)
        begin_chunk(thread);
    errno = saved;
    return ok;
}

ALWAYS_INLINE bool can_write(struct tracked_thread *thread)
{
    return !log_file_has_stopped() &&
           (__builtin_expect(thread->at < thread->limit, 1) || make_room(thread));
}

/* Gives the stack an id. */
static uint64_t write_stack(struct tracked_thread *thread, const struct callers *callers)
{
    uint64_t id = ++log_file.control->last_id;
    uint8_t *at = heap_put_number(thread->at, HEAP_STACK);
    at = heap_put_number(heap_put_number(at, id), callers->count);
    for (size_t i = 0; i < callers->count; i++) {
        uint64_t before = i ? callers->addresses[i - 1] : 0;
        at = heap_put_number(at, heap_fold_sign(callers->addresses[i] - before));
    }
    thread->at = at;
    return id;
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

void track_allocation(struct tracked_thread *thread, const void *block, size_t size,
                      const void *site)
{
    write_beginning(thread, HEAP_ALLOCATE, block, size, site);
}

void track_mapping(struct tracked_thread *thread, const void *address, size_t size,
                   const void *site)
{
    write_beginning(thread, HEAP_MAP, address, size, site);
}

void track_free(struct tracked_thread *thread, const void *block)
{
    if (can_write(thread))
        write_entry(thread, time_passed(thread, HEAP_FREE), HEAP_FREE, block, 0, 0);
}

uint64_t track_moment(struct tracked_thread *thread, enum heap_entry entry)
{
    return thread && can_write(thread) ? time_passed(thread, entry) : 0;
}

void track_end(struct tracked_thread *thread, uint64_t moment, enum heap_entry entry,
               const void *address, size_t size)
{
    if (moment)
        write_entry(thread, moment, entry, address, size, 0);
}
