/* The allocations that --heap logged. Thread-safe. */
#pragma once

#include "symbols/machine.h"

struct heap_block {
    uint64_t start, size;
    uint64_t allocated, freed;    /* times; `freed` is UINT64_MAX if it never was */
    uint32_t pid;                 /* the process that allocated it, for resolving `callers` */
    SPAN(const uint64_t) callers; /* return addresses, innermost first */
};

struct heap_question {
    uint64_t time, address;
};

typedef VEC(struct heap_question) heap_questions;

bool machine_has_heap_log(const struct machine *machine);
uint64_t machine_heap_log_size(const struct machine *machine);
/*
 * Takes over the list. From now on only the blocks that held one of these addresses at its time
 * need be known; with an empty list, all. Not thread-safe, and ends the life of earlier blocks'
 * `callers`.
 */
void machine_heap_expect(struct machine *machine, heap_questions questions);
/* The block that held `address` at `time`. */
bool machine_heap_block(struct machine *machine, uint32_t pid, uint64_t time, uint64_t address,
                        struct heap_block *block);
