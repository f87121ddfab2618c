/* Critical sections, as the machine code of one function shows them. */
#pragma once

#include "naming/namer.h"

enum {
    MOST_OPEN_LOCKS = 4,
};

/* A call that takes a lock. */
struct lock_call {
    uint64_t ip;     /* its last byte */
    uint64_t global; /* the run-time address of the lock, if it is always the same; or 0 */
};

/* The function's calls whose lock may still be held at `ip`, the latest first. Returns how many. */
size_t namer_open_locks(struct namer *namer, uint32_t pid, uint64_t time, uint64_t ip,
                        struct lock_call calls[MOST_OPEN_LOCKS]);
/* What the call that has a byte at `ip` asks for by name; or NULL. */
const char *namer_callee(struct namer *namer, uint32_t pid, uint64_t time, uint64_t ip);
