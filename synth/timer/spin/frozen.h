/*
 * Runs instructions as if no other thread ever wrote to memory. A value is a print: equal prints
 * are equal values. From the tick on, values also get the terms by which a real tick gives them.
 */
#pragma once

#include "synth/timer/formula.h"
#include "synth/timer/spin/graph.h"

enum {
    MOST_SLOTS = 40,
    MOST_TERMS = 512,
    NO_TERM = 0,
    ZERO_TERM = 1, /* an operand that is left out */
};

struct frozen_value {
    uint64_t print;
    uint64_t loads; /* the bits of those that it follows from */
    uint16_t term;
    uint8_t bits;     /* how many of the print's are kept */
    bool is_constant; /* and then it is its print */
};

/* What the flags hold, or a branch tests for itself. */
struct frozen_test {
    struct frozen_value flags, left, right;
    uint8_t bits; /* of a comparison that is understood, else 0 */
    bool is_and;
    bool is_exchange; /* of what a compare-and-exchange expected and found */
};

struct frozen_state {
    struct frozen_value registers[REGISTER_COUNT];
    struct frozen_test test;
    size_t slot_count;
    struct frozen_slot {
        uint64_t address;
        struct frozen_value value;
        bool is_before_tick;
    } slots[MOST_SLOTS];
};

struct frozen_machine {
    enum arch arch;
    struct frozen_state now;
    uint64_t polled; /* loads, whose values no other tick can teach */
    uint64_t clock;  /* what rdtsc and its kin read */
    struct frozen_value at_tick[REGISTER_COUNT + 1]; /* the last is the flags */
    size_t term_count;                               /* 0 before the tick */
    struct frozen_term {
        struct operation operation;
        uint16_t a, b;
        bool is_stale; /* it rests on what the last time round left in a register */
    } terms[MOST_TERMS];
};

enum frozen_load {
    LOADS_NOTHING, /* or what the code itself has stored */
    LOADS_FRAME,
    LOADS_SHARED,
};

/* What one instruction did. */
struct frozen_effect {
    enum frozen_load load;
    struct frozen_value address;
    uint64_t print;          /* of all its results */
    uint64_t offered;        /* the loads behind what an atomic expects, or stores exclusively */
    bool only_counts;        /* as opposed to computing */
    struct frozen_test test; /* of a conditional branch */
};

void frozen_start(struct frozen_machine *machine, enum arch arch, bool has_frame_pointer);
/* What it loads follows from `load_bit`. False if it changes more than the stack. */
bool frozen_execute(struct frozen_machine *machine, const struct idle_node *node, uint64_t load_bit,
                    struct frozen_effect *effect);
/* The next instruction is the one that the tick interrupted. */
void frozen_mark_tick(struct frozen_machine *machine);
/* False if the branch could go either way. */
bool frozen_decides(const struct frozen_test *test, uint8_t condition, bool *is_taken);
/* The branch goes this way, which settles a truth value that it tests. False if a spin cannot. */
bool frozen_take(struct frozen_machine *machine, const struct frozen_test *test, uint8_t condition,
                 bool is_taken);
