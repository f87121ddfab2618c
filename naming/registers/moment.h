/* What the parts of the backward walk share. Each gives a value as it is at a moment. */
#pragma once

#include "naming/registers/definitions.h"
#include "naming/registers/walk.h"

enum {
    BUDGET = 20000, /* instructions read for one address */
    COST_OF_STEP = 20,
    MAX_DEPTH = 48,
    CALLER_DISTANCE = 1000,
};

/* A definition that is being worked out, and what to assume when a loop leads back to it. */
struct open_definition {
    const struct activation *activation;
    uint64_t pc;
    uint8_t reg;
    const struct value *assumed; /* NULL in the first round */
    bool is_in_loop;
};

struct definition_walk {
    unsigned budget;
    struct open_definition open[MAX_DEPTH];
    size_t depth;
    bool needs_caller;
};

/* The moment before an instruction runs. */
struct code_moment {
    struct definition_walk *walk;
    const struct activation *activation;
    uint64_t pc;
};

/* Tells apart the unknown numbers that arise at different moments. Never 0. */
uint64_t moment_identity(struct code_moment at, uint8_t reg);

void walk_cell(struct code_moment at, const struct value_holder *cell, struct value *value);
void walk_register(struct code_moment at, uint8_t reg, struct value *value);
void walk_expression(struct code_moment at, const struct address_expression *expression,
                     struct value *value);
void walk_load(struct code_moment at, const struct insn_access *access, struct value *value);
/* False unless the instruction at this moment takes a loaded value out of a vector register. */
bool walk_vector_load(struct code_moment at, struct value *value);
/* What the instruction at this moment puts in the cell. */
void walk_effect(struct code_moment at, const struct value_holder *cell, struct value *value);

/* These two add to what is known of a value. */
void walk_leave_frame(struct code_moment at, struct value *value);
void walk_stored_copies(struct code_moment at, uint8_t reg, struct value *value);
