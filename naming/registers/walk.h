/*
 * Follows an instruction's address back to what defined it: through moves, arithmetic, loads and
 * stack slots, into small functions that returned it, and out into the callers that passed it.
 */
#pragma once

#include "naming/registers/value.h"

/* A function that is running. */
struct activation {
    const struct routine *routine;
    const struct activation *caller; /* NULL if it is not known */
    uint64_t call;                   /* in the caller: the instruction that led here */
};

struct walk_result {
    SPAN(const struct pointer) pointers; /* all to the accessed byte; the nearest come first */
    uint16_t size;                       /* of the access */
    bool is_on_goroutine_stack, is_on_stack, is_thread_local;
    uint64_t global;   /* the address in the binary, if an argument is always that; or 0 */
    bool needs_caller; /* the address came from an argument */
};

/* NULL without memory. */
const struct walk_result *walk_access(const struct activation *activation, uint64_t pc,
                                      bool is_store);
/* The same for what the register of the first argument holds before the instruction at `pc`. */
const struct walk_result *walk_argument(const struct activation *activation, uint64_t pc,
                                        uint16_t size);
