/* Finds, for each symbolic value of a path, the surest way to get it from a tick. */
#pragma once

#include "synth/timer/symbolic.h"

enum certainty {
    FROM_REGISTERS,
    FROM_FRAME,
    FROM_MEMORY,
    UNSOLVED,
};

struct solver {
    const struct symbolic *state;
    struct solution {
        struct operation step; /* over other values */
        uint8_t certainty;
        uint8_t emitted; /* its place in `steps`, or NO_STEP */
    } solutions[MAX_VALUES];
    struct operation steps[MAX_STEPS];
    size_t step_count;
};

void solver_run(struct solver *solver, const struct symbolic *state);

static inline enum certainty solver_certainty(const struct solver *solver, uint8_t value)
{
    return value == NO_VALUE ? FROM_REGISTERS : solver->solutions[value].certainty;
}

/* These two add steps and return the last, or NO_STEP. */
uint8_t solver_emit(struct solver *solver, uint8_t value);
/* For a step whose operands are values. */
uint8_t solver_emit_step(struct solver *solver, struct operation step);
