/* The allocations that --heap logged. Thread-safe. */
#pragma once

#include "symbols/machine.h"

struct heap_block {
    uint64_t start, size;
    uint64_t allocated, freed;    /* times; `freed` is UINT64_MAX if it never was */
    uint32_t pid;                 /* the process that allocated it, for resolving `callers` */
    SPAN(const uint64_t) callers; /* return addresses, innermost first */
};

bool machine_has_heap_log(const struct machine *machine);
/* The block that held `address` at `time`. */
bool machine_heap_block(struct machine *machine, uint32_t pid, uint64_t time, uint64_t address,
                        struct heap_block *block);
