/* Reads a recording's allocation log in order of time, with one chunk of each thread in memory. */
#pragma once

#include "symbols/heap/heap_format.h"
#include "symbols/spaces/spaces.h"

/* A stack id is below this, which leaves its holders two bits of their own. */
#define HEAP_STACK_LIMIT BIT(62)

struct heap_event {
    const struct space *space;
    enum heap_entry kind;
    uint64_t time, address, size, stack; /* the time by the samples' clock */
};

/* Both return false without memory. */
struct heap_listener {
    bool (*take_event)(void *context, const struct heap_event *event);
    bool (*take_stack)(void *context, uint64_t id, const uint64_t *callers, size_t count);
    void *context;
    /* Results. */
    uint64_t stopped_at; /* or 0 */
    bool damaged;
};

/* False without memory. */
bool heap_log_read(const struct perf_file *file, const struct spaces *spaces,
                   struct heap_listener *listener);

static inline uint64_t heap_take_number(struct cursor *in)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && in->at < in->end; shift += 7) {
        uint8_t byte = *in->at++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    in->failed = true;
    return 0;
}
