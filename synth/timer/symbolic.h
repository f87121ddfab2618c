/*
 * Runs a path of instructions on symbols instead of numbers. At one point of the path the tick
 * gives the registers; the solver then finds which other values follow from those.
 */
#pragma once

#include "synth/timer/formula.h"

enum {
    MAX_VALUES = 250,
    MAX_CELLS = 64,
    /* As an operand this is zero. It has the number of NO_STEP, so operands translate alike. */
    NO_VALUE = NO_STEP,
    LOST_VALUE = 0, /* stands for anything when the tables are full, and is never solved */
};

struct symbolic_value {
    struct operation definition; /* over other values */
    uint8_t width;               /* it fits in this many bits; 0 if that is not known */
    bool is_thread_local;        /* it is an offset from the thread's base */
};

/* `size` bytes at `address` hold `value`. */
struct memory_cell {
    uint8_t address, value, size;
    bool in_frame;
    bool holds_at_tick;
    bool is_current; /* not overwritten so far */
};

struct symbolic {
    enum arch arch;
    struct symbolic_value values[MAX_VALUES];
    size_t value_count;
    uint8_t registers[REGISTER_COUNT]; /* NO_VALUE until first needed */
    uint8_t at_tick[REGISTER_COUNT];
    uint8_t frame_bases[2];
    struct memory_cell cells[MAX_CELLS];
    size_t cell_count;
    uint64_t stored_since_tick; /* a bit for each cell */
    bool is_past_tick, frame_is_changed;
};

/* What one instruction used. */
struct executed {
    uint8_t addresses[INSN_MAX_ACCESSES];
    uint8_t left, right; /* of its comparison */
};

void symbolic_start(struct symbolic *state, enum arch arch, bool has_frame_pointer);
void symbolic_execute(struct symbolic *state, const struct insn *insn, struct executed *executed);
/* The next instruction is the one that the tick interrupted. */
void symbolic_mark_tick(struct symbolic *state);

/* Whether an address is at a fixed place in the function's own stack frame. */
bool symbolic_in_frame(const struct symbolic *state, uint8_t address);
