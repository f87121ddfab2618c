/* One CPU's ring of records and, if it is traced, its AUX ring; both shared with the kernel. */
#pragma once

#include "collect/system.h"
#include "perfdata/sideband.h"

struct ring {
    struct perf_event_mmap_page *control; /* NULL until it is mapped */
    const uint8_t *data;
    size_t size; /* of the data: a power of two */
    uint32_t cpu;
    int fd; /* the event that owns the mapping */

    uint8_t *aux; /* NULL unless it is mapped */
    size_t aux_size;
    uint64_t snapshot_head;    /* where the last snapshot ended */
    uint8_t snapshot_end[512]; /* its last bytes */
    bool had_trace;            /* when it was last drained */
};

/* These two fail with errno set. The kernel overwrites an AUX ring that is for snapshots. */
bool ring_map(struct ring *ring, const struct system *system, int fd, size_t size);
bool ring_map_aux(struct ring *ring, const struct system *system, int fd, size_t size,
                  bool for_snapshots);
void ring_unmap(struct ring *ring, const struct system *system);
/* Moves the waiting records to `out`, which has room for the whole ring. Returns their size. */
size_t ring_take(struct ring *ring, uint8_t *out);

/* A stretch of a CPU's stream of trace bytes. */
struct trace_span {
    uint64_t offset;
    size_t size;
};

/* Moves all the waiting trace, as perf cannot rejoin a cut packet. `out` must hold the ring. */
struct trace_span ring_take_trace(struct ring *ring, uint8_t *out);
/* Copies what is new since the last snapshot. Tracing must be stopped. */
struct trace_span ring_take_snapshot(struct ring *ring, uint8_t *out);
/* How the hardware's counter becomes the time in records. */
struct time_conversion ring_clock(const struct ring *ring);
