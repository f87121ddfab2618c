/*
 * Gives each cache line one key, whichever process and address it is reached by. Neighbouring
 * lines have consecutive keys, and the halves of an aligned pair differ only in the lowest bit.
 */
#pragma once

#include "symbols/machine.h"
#include "synth/source.h"

enum {
    LOCATOR_ENTRIES = 256,
};

struct located_span {
    uint64_t first_address, address_range;
    uint64_t first_time, time_range;
    uint64_t bias, salt;
    uint64_t owner; /* pid + 1, so that a zeroed entry matches nothing */
    bool unmapped;
};

/* One per thread; zero all but the first two members. */
struct locator {
    const struct machine *machine;
    unsigned line_shift;
    struct located_span spans[LOCATOR_ENTRIES];
    struct located_span latest[8]; /* large mappings keep pushing each other out of `spans` */
    unsigned searches;
};

/* A batch of samples, with the line of each access that has an address. */
struct located_batch {
    const struct sample *samples;
    size_t count;
    struct located_access {
        uint64_t line;
        const struct sample *sample;
    } accesses[SAMPLE_BATCH];
    size_t access_count;
    size_t crossing_count; /* of those that continue on the next line */
    size_t poll_count;
    size_t unmapped_count;
    uint64_t unmapped_cost;
};

void locate_batch(struct locator *locator, const struct sample *samples, size_t count,
                  struct located_batch *batch);

static inline bool crosses_line(const struct sample *sample, uint32_t line_size)
{
    return (sample->address & (line_size - 1)) + sample->size > line_size;
}

/* Spreads keys over a table of 2^bits slots. */
static inline size_t key_slot(uint64_t key, unsigned bits)
{
    return (size_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits));
}
