/*
 * The code that can follow one instruction without plainly doing work, through small calls. Most
 * such graphs end within a few instructions, at a store, and only those that close can hold a spin.
 */
#pragma once

#include "synth/code_reader.h"
#include "synth/timer/path.h"

enum {
    MOST_IDLE_NODES = 200,
    MOST_IDLE_CALLS = 24,
    MOST_SPIN_CALLERS = 4,
    NO_NODE = 0xff,
    MOST_ROUND_STEPS = 160,
};

/* Where a tick is. The loop is looked for in the function of the last caller, if there are any. */
struct spin_place {
    struct code_reader *reader;
    struct path_code *code; /* of that function */
    bool has_binary;        /* so that its callees are the same wherever it is */
    struct code_place at;
    const uint64_t *callers; /* return addresses, innermost first */
    size_t caller_count;
};

struct idle_node {
    struct path_insn item;
    uint8_t call;     /* that it runs in; 0 in the loop's own function */
    uint8_t next[2];  /* without and with a conditional branch; NO_NODE where idling ends */
    uint8_t parent;   /* by which it was first come to */
    uint8_t distance; /* to the first node, or NO_NODE */
    bool yields;      /* it gives the CPU away, by a call that is not followed or a system call */
};

struct idle_graph {
    size_t count, call_count;
    bool returns; /* from the loop's own function */
    bool has_compare_exchange;
    uint64_t yield_entry; /* of the function that the tick is in, if that only yields */
    struct idle_call {
        uint64_t return_address;
        uint8_t caller, depth;
    } calls[MOST_IDLE_CALLS];
    uint64_t ips[MOST_IDLE_NODES];
    struct idle_node nodes[MOST_IDLE_NODES];
};

/* One way from the first node back to it. It takes no branch twice in the same direction. */
struct idle_round {
    size_t count;
    struct round_step {
        uint8_t node;
        bool is_taken;
    } steps[MOST_ROUND_STEPS];
};

/* Starts at `ip`, which is the place's own or its function's entry. */
void idle_graph_build(struct idle_graph *graph, const struct spin_place *place, uint64_t ip);
/* In the outermost function; or NULL. */
const struct idle_node *idle_graph_find(const struct idle_graph *graph, uint64_t ip);
/* Shows a bounded number of rounds, the short ones early, until `visit` gives false. */
void idle_graph_rounds(struct idle_graph *graph,
                       bool (*visit)(void *context, const struct idle_round *round), void *context);
