/* One CPU's ring of records, shared with the kernel. */
#pragma once

#include "collect/system.h"

struct ring {
    struct perf_event_mmap_page *control; /* NULL until it is mapped */
    const uint8_t *data;
    size_t size; /* of the data: a power of two */
    uint32_t cpu;
    int fd; /* the event that owns the mapping */
};

/* Fails with errno set. */
bool ring_map(struct ring *ring, const struct system *system, int fd, size_t size);
void ring_unmap(struct ring *ring, const struct system *system);
/* Moves the waiting records to `out`, which has room for the whole ring. Returns their size. */
size_t ring_take(struct ring *ring, uint8_t *out);
