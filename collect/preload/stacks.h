/*
 * Call stacks without frame pointers, at a few nanoseconds a frame. The unwinder is slow, so it
 * runs once for each stack, and shows where on it the return addresses lie. From then on the
 * stack is known by reading those words, each of which says where the next one is.
 */
#pragma once

#include <stddef.h>

#include "symbols/heap/heap_format.h"

enum {
    STACK_NODES = 16384,
    STACK_BUCKETS = 2 * STACK_NODES,
    RECENT_ROOTS = 64,
};

struct stack_node {
    uintptr_t word;        /* a return address; in a root, the frame's own address */
    const uintptr_t *next; /* where the caller's lies; NULL in the last node */
    uintptr_t parent;      /* that node's address; in a root, the call site */
    union {
        struct stack_node *recent_child;
        uint64_t id; /* in the last node */
    };
};

/* One thread's. All zeros is an empty one. */
struct stack_cache {
    size_t count;
    struct stack_node *recent_roots[RECENT_ROOTS]; /* guesses, which spare a search */
    uint16_t buckets[STACK_BUCKETS];               /* index + 1 */
    struct stack_node nodes[STACK_NODES];
};

struct callers {
    uintptr_t addresses[HEAP_MOST_CALLERS];
    size_t count;
};

/*
 * The place of the calling stack's id. If it holds 0 the stack is new: `callers` is filled, without
 * the tracker's own frames, and the caller sets the id. `site` is where the program called us;
 * it merely speeds the search.
 */
uint64_t *stack_identify(struct stack_cache *cache, uintptr_t site, struct callers *callers);
