/* Which instructions can have been the last to write a register or a stack slot. */
#pragma once

#include "naming/registers/routine.h"

enum {
    USUAL_DEFINITIONS = 4,
    MAX_DEFINITIONS = 16, /* in Go, which loads every register again after each call */
    MAX_WITNESSES = 48,
};

struct value_holder {
    uint8_t reg; /* REGISTER_NONE for the slot */
    struct frame_address slot;
};

struct definitions {
    uint64_t pcs[MAX_DEFINITIONS];
    size_t count;
    bool reaches_entry;
    bool is_incomplete; /* there are too many, or they are too far away */
    /* Instructions before which the cell has this same value, whichever way the program came. */
    uint64_t witnesses[MAX_WITNESSES];
    size_t witness_count;
};

/* Before the instruction at `pc`. Each instruction that it reads costs one of `budget`. */
void definitions_find(const struct routine *routine, uint64_t pc, const struct value_holder *cell,
                      unsigned *budget, struct definitions *found);

/* Perf's numbers of the registers that hold a function's first two arguments and its result. */
uint8_t argument_register(enum arch arch, unsigned index);
enum {
    RESULT_REGISTER = 0
};
