#include "tracker.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* A stack and the entry that uses it. */
    LONGEST_WRITE = (3 + HEAP_MOST_CALLERS + 4) * HEAP_LONGEST_NUMBER,
};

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

bool make_room(struct tracked_thread *thread)
{
    int saved = errno;
    bool ok = thread->chunk ? log_file_append(thread->chunk) : give_slot(thread);
    if (ok)
        begin_chunk(thread);
    errno = saved;
    return ok;
}

uint64_t write_stack(struct tracked_thread *thread, const struct callers *callers)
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

void track_mapping(struct tracked_thread *thread, const void *address, size_t size,
                   const void *site)
{
    write_beginning(thread, HEAP_MAP, address, size, site);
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
