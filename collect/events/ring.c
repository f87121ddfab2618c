#include "collect/events/ring.h"

#include <string.h>
#include <unistd.h>

bool ring_map(struct ring *ring, const struct system *system, int fd, size_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    void *pages = system->map(system->context, fd, page + size, 0, true);
    if (!pages)
        return false;
    ring->control = pages;
    ring->data = (const uint8_t *)pages + page;
    ring->size = size;
    ring->fd = fd;
    return true;
}

bool ring_map_aux(struct ring *ring, const struct system *system, int fd, size_t size,
                  bool for_snapshots)
{
    ring->control->aux_offset = (size_t)sysconf(_SC_PAGESIZE) + ring->size;
    ring->control->aux_size = ring->aux_size = size;
    ring->aux = system->map(system->context, fd, size, ring->control->aux_offset, !for_snapshots);
    return ring->aux != NULL;
}

void ring_unmap(struct ring *ring, const struct system *system)
{
    if (ring->aux)
        system->unmap(system->context, ring->aux, ring->aux_size);
    if (ring->control)
        system->unmap(system->context, ring->control, (size_t)sysconf(_SC_PAGESIZE) + ring->size);
    ring->control = NULL;
    ring->aux = NULL;
}

static void copy_out(const uint8_t *ring, size_t ring_size, uint64_t from, size_t size,
                     uint8_t *out)
{
    size_t start = from & (ring_size - 1);
    size_t before_wrap = min_u64(size, ring_size - start);
    memcpy(out, ring + start, before_wrap);
    memcpy(out + before_wrap, ring, size - before_wrap);
}

size_t ring_take(struct ring *ring, uint8_t *out)
{
    if (!ring->control)
        return 0;
    uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    uint64_t tail = ring->control->data_tail;
    size_t size = min_u64(head - tail, ring->size);
    if (!size)
        return 0;
    copy_out(ring->data, ring->size, tail, size, out);
    __atomic_store_n(&ring->control->data_tail, head, __ATOMIC_RELEASE);
    return size;
}

struct trace_span ring_take_trace(struct ring *ring, uint8_t *out)
{
    uint64_t head = __atomic_load_n(&ring->control->aux_head, __ATOMIC_ACQUIRE);
    uint64_t tail = ring->control->aux_tail;
    size_t size = min_u64(head - tail, ring->aux_size);
    copy_out(ring->aux, ring->aux_size, tail, size, out);
    /* The writer is a device, so the copy is fenced off in full before the space is given back. */
    __atomic_store_n(&ring->control->aux_tail, tail + size, __ATOMIC_SEQ_CST);
    return (struct trace_span){tail, size};
}

static bool has_trace_beyond(const struct ring *ring, uint64_t head)
{
    for (size_t at = head; at < ring->aux_size; at++)
        if (ring->aux[at])
            return true;
    return false;
}

/*
 * The heads of PT and SPE start again from 0 in such a ring, so how far the trace has come must be
 * told from the bytes: it has gone all the way round if the end of the last snapshot has changed.
 */
static uint64_t unwrapped_head(const struct ring *ring, uint64_t head)
{
    uint64_t last = ring->snapshot_head;
    if (head > ring->aux_size)
        return head;
    if (!last)
        return has_trace_beyond(ring, head) ? head + ring->aux_size : head;
    uint8_t end[sizeof ring->snapshot_end];
    copy_out(ring->aux, ring->aux_size, last - sizeof end, sizeof end, end);
    bool has_lapped = memcmp(end, ring->snapshot_end, sizeof end) != 0;
    return last + ((head - last) & (ring->aux_size - 1)) + (has_lapped ? ring->aux_size : 0);
}

struct trace_span ring_take_snapshot(struct ring *ring, uint8_t *out)
{
    uint64_t head =
        unwrapped_head(ring, __atomic_load_n(&ring->control->aux_head, __ATOMIC_ACQUIRE));
    size_t size = min_u64(head - ring->snapshot_head, ring->aux_size);
    copy_out(ring->aux, ring->aux_size, head - size, size, out);
    copy_out(ring->aux, ring->aux_size, head - sizeof ring->snapshot_end, sizeof ring->snapshot_end,
             ring->snapshot_end);
    ring->snapshot_head = head;
    return (struct trace_span){head - size, size};
}

struct time_conversion ring_clock(const struct ring *ring)
{
    const volatile struct perf_event_mmap_page *page = ring->control;
    /* The kernel changes `lock` before and after each update. */
    for (unsigned tries = 0; page && tries < 10000; tries++) {
        uint32_t sequence = page->lock;
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        struct time_conversion clock = {.valid = page->cap_user_time_zero,
                                        .wraps = page->cap_user_time_short,
                                        .shift = page->time_shift,
                                        .multiplier = page->time_mult,
                                        .zero = page->time_zero,
                                        .cycles = page->time_cycles,
                                        .mask = page->time_mask};
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        if (page->lock == sequence && sequence % 2 == 0)
            return clock;
    }
    return (struct time_conversion){0};
}
