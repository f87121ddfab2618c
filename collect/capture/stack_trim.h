/*
 * The stack is most of a tick, and what compresses worst. Its far end matters for naming the
 * callers of what is contended: instructions on which ticks pile up, and locks, however rare. Ticks
 * there keep all of it, and the others what is nearest.
 */
#pragma once

#include "perfdata/sample.h"

enum {
    TRIM_RECENT_PLACES = 256,
    TRIM_KNOWN_PLACES = 16384,
};

struct stack_trim {
    struct perf_event event;
    enum arch arch;
    /* Both hold hashes of addresses. In `known`, the lowest bit is set if that may be a lock. */
    uint32_t recent[TRIM_RECENT_PLACES], known[TRIM_KNOWN_PLACES];
};

/* Shortens the samples, all of `event`, in place. Returns the new size of the records. */
size_t stack_trim_records(struct stack_trim *trim, uint8_t *records, size_t size);
