#include "synth/timer/solver.h"

static bool is_solved(const struct solver *solver, uint8_t value)
{
    return solver_certainty(solver, value) != UNSOLVED;
}

static bool solve(struct solver *solver, uint8_t value, struct operation step,
                  enum certainty certainty)
{
    if (value == LOST_VALUE || is_solved(solver, value))
        return false;
    solver->solutions[value] = (struct solution){step, (uint8_t)certainty, NO_STEP};
    return true;
}

/* A register that code adds to in 32 bits, and also addresses with, has nothing above them. */
static bool can_undo_base(const struct operation *sum, const struct symbolic_value *base)
{
    return sum->bits == 64 || base->width <= sum->bits;
}

/* No index that leads to memory loses bits by being scaled in 64. */
static bool can_undo_index(const struct operation *sum, const struct symbolic_value *index)
{
    unsigned width = index->width ? index->width : 64;
    return sum->scale && width <= sum->index_bits &&
           (sum->bits == 64 || (sum->scale == 1 && width <= sum->bits));
}

/* Given a sum and one of its operands, gives the other. */
static bool undo_sum(struct solver *solver, uint8_t value, enum certainty certainty)
{
    const struct symbolic_value *values = solver->state->values;
    const struct operation *sum = &values[value].definition;
    struct operation undo = *sum;
    undo.a = value;
    if (!is_solved(solver, sum->a) && is_solved(solver, sum->b)) {
        undo.kind = OP_UNDO_BASE;
        return can_undo_base(sum, &values[sum->a]) && solve(solver, sum->a, undo, certainty);
    }
    if (!is_solved(solver, sum->a) || is_solved(solver, sum->b))
        return false;
    undo.kind = OP_UNDO_INDEX;
    undo.b = sum->a;
    undo.bits = values[sum->b].width ? values[sum->b].width : 64;
    return can_undo_index(sum, &values[sum->b]) && solve(solver, sum->b, undo, certainty);
}

static void propagate(struct solver *solver, enum certainty certainty)
{
    const struct symbolic *state = solver->state;
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = state->value_count; i-- > 0;)
            if (state->values[i].definition.kind == OP_SUM && is_solved(solver, (uint8_t)i))
                changed |= undo_sum(solver, (uint8_t)i, certainty);
        for (size_t i = 0; i < state->value_count; i++) {
            const struct operation *definition = &state->values[i].definition;
            bool computes = operation_computes(definition) ||
                            (definition->kind == OP_THREAD_BASE && certainty == FROM_MEMORY);
            if (computes && is_solved(solver, definition->a) && is_solved(solver, definition->b))
                changed |= solve(solver, (uint8_t)i, *definition, certainty);
        }
    }
}

static bool read_cells(struct solver *solver, enum certainty certainty)
{
    bool changed = false;
    for (size_t i = 0; i < solver->state->cell_count; i++) {
        const struct memory_cell *cell = &solver->state->cells[i];
        struct operation load = {
            .kind = OP_LOAD, .a = cell->address, .b = NO_VALUE, .bits = (uint8_t)(8 * cell->size)};
        if (cell->holds_at_tick && (cell->in_frame || certainty == FROM_MEMORY) &&
            is_solved(solver, cell->address))
            changed |= solve(solver, cell->value, load, certainty);
    }
    return changed;
}

void solver_run(struct solver *solver, const struct symbolic *state)
{
    solver->state = state;
    solver->step_count = 0;
    for (size_t i = 0; i < state->value_count; i++)
        solver->solutions[i].certainty = UNSOLVED;
    for (unsigned reg = 0; reg < REGISTER_COUNT; reg++)
        solve(solver, state->at_tick[reg], sampled_register(reg), FROM_REGISTERS);
    for (enum certainty certainty = FROM_REGISTERS; certainty < UNSOLVED; certainty++) {
        do
            propagate(solver, certainty);
        while (certainty != FROM_REGISTERS && read_cells(solver, certainty));
    }
}

static bool emit_operand(struct solver *solver, uint8_t *operand)
{
    if (*operand == NO_VALUE)
        return true;
    *operand = solver_emit(solver, *operand);
    return *operand != NO_STEP;
}

uint8_t solver_emit_step(struct solver *solver, struct operation step)
{
    if (step.kind == OP_REGISTER)
        return (uint8_t)(REGISTER_STEP + step.constant);
    if (solver->step_count == MAX_STEPS || !emit_operand(solver, &step.a) ||
        !emit_operand(solver, &step.b) || solver->step_count == MAX_STEPS)
        return NO_STEP;
    solver->steps[solver->step_count] = step;
    return (uint8_t)solver->step_count++;
}

uint8_t solver_emit(struct solver *solver, uint8_t value)
{
    if (value == NO_VALUE || !is_solved(solver, value))
        return NO_STEP;
    struct solution *solution = &solver->solutions[value];
    if (solution->emitted == NO_STEP)
        solution->emitted = solver_emit_step(solver, solution->step);
    return solution->emitted;
}
