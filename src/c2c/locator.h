/*
 * Gives each cache line one key, whichever process and address it is reached by. Neighbouring
 * lines have consecutive keys, and the halves of an aligned pair differ only in the lowest bit.
 */
#pragma once

#include "symbols/machine.h"

enum {
    LOCATOR_ENTRIES = 128,
};

struct located_span {
    uint64_t first_address, address_range;
    uint64_t first_time, time_range;
    uint64_t bias, salt;
    uint64_t owner; /* pid + 1, so that a zeroed entry matches nothing */
    bool unmapped;
};

/* One per thread; zero all but `machine`. */
struct locator {
    const struct machine *machine;
    struct located_span spans[LOCATOR_ENTRIES];
};

void locator_refill(const struct locator *locator, struct located_span *entry, uint32_t pid,
                    uint64_t time, uint64_t address);

/* Entries are chosen by page but valid by span, so one large mapping soon fills them all. */
static inline const struct located_span *locator_span(struct locator *locator, uint32_t pid,
                                                      uint64_t time, uint64_t address)
{
    struct located_span *entry = &locator->spans[((address >> 12) + pid) % LOCATOR_ENTRIES];
    if (UNLIKELY(address - entry->first_address > entry->address_range ||
                 time - entry->first_time > entry->time_range || entry->owner != (uint64_t)pid + 1))
        locator_refill(locator, entry, pid, time, address);
    return entry;
}

static inline uint64_t line_key(const struct located_span *span, uint64_t address, unsigned shift)
{
    return span->salt + ((address + span->bias) >> shift);
}

/* Spreads keys over a table of 2^bits slots. */
static inline size_t key_slot(uint64_t key, unsigned bits)
{
    return (size_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits));
}
