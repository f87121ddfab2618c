/* Moves hardware traces from the AUX rings to the file, and keeps the log of their clock. */
#pragma once

#include "collect/events/clock_log.h"
#include "collect/events/events.h"

enum aux_moment {
    AUX_ROUND,    /* tracing goes on; snapshot rings are left alone */
    AUX_SNAPSHOT, /* tracing goes on, and the user has asked for a snapshot */
    AUX_END,      /* the events are off */
};

/* All zeros is ready. */
struct aux_drain {
    VEC(uint8_t) copy;
    struct clock_log clocks;
    uint64_t bytes; /* written so far */
    bool is_full;   /* a piece of trace did not fit */
};

/* The file is not to grow beyond `size_limit`. */
bool aux_drain(struct aux_drain *drain, struct event_set *events, enum aux_moment moment,
               struct perf_writer *writer, uint64_t size_limit, struct error *error);
void aux_drain_free(struct aux_drain *drain);
