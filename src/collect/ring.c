#include "collect/ring.h"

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

void ring_unmap(struct ring *ring, const struct system *system)
{
    if (ring->control)
        system->unmap(system->context, ring->control, (size_t)sysconf(_SC_PAGESIZE) + ring->size);
    ring->control = NULL;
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
    size_t start = tail & (ring->size - 1);
    size_t before_wrap = min_u64(size, ring->size - start);
    memcpy(out, ring->data + start, before_wrap);
    memcpy(out + before_wrap, ring->data, size - before_wrap);
    __atomic_store_n(&ring->control->data_tail, head, __ATOMIC_RELEASE);
    return size;
}
