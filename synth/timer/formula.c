#include "synth/timer/formula.h"

enum {
    FLAG_CARRY = 1 << 0,
    FLAG_ZERO = 1 << 6,
    FLAG_SIGN = 1 << 7,
    FLAG_OVERFLOW = 1 << 11,
};

static uint64_t step_compute(const struct operation *step, uint64_t a, uint64_t b)
{
    if (step->kind < OP_KINDS)
        return operation_compute(step, a, b);
    uint64_t value = a - step->constant;
    if (step->kind == OP_UNDO_BASE)
        value -= extend_bits(b, step->index_bits, step->index_signed) * step->scale;
    else
        value = (uint64_t)((int64_t)(value - b) / step->scale);
    return extend_bits(value, step->bits, false);
}

static bool evaluate_step(const struct operation *step, struct tick_view *view,
                          const struct results *results, uint64_t *value)
{
    if (step->kind == OP_THREAD_BASE)
        return memory_thread_base(view, value);
    uint64_t a = 0, b = 0;
    if ((step->a != NO_STEP && !result_of(results, step->a, &a)) ||
        (step->b != NO_STEP && !result_of(results, step->b, &b)))
        return false;
    if (step->kind == OP_LOAD)
        return memory_sampled(view, a, step->bits / 8u, value) ||
               memory_learnt(view, a, step->bits / 8u, value);
    *value = step_compute(step, a, b);
    return true;
}

void formula_evaluate(const struct operation *steps, size_t count, struct tick_view *view,
                      struct results *results)
{
    results->view = view;
    results->known = 0;
    for (size_t i = 0; i < count; i++)
        if (evaluate_step(&steps[i], view, results, &results->values[i]))
            results->known |= BIT(i);
}

uint64_t flags_of_comparison(uint64_t left, uint64_t right, unsigned bits, bool is_and)
{
    left = extend_bits(left, bits, false);
    right = extend_bits(right, bits, false);
    uint64_t result = extend_bits(is_and ? left & right : left - right, bits, false);
    uint64_t sign = BIT(bits - 1);
    uint64_t flags = (result == 0 ? FLAG_ZERO : 0) | (result & sign ? FLAG_SIGN : 0);
    if (is_and)
        return flags;
    return flags | (left < right ? FLAG_CARRY : 0) |
           ((left ^ right) & (left ^ result) & sign ? FLAG_OVERFLOW : 0);
}

bool condition_holds(uint8_t condition, uint64_t flags)
{
    bool less = !(flags & FLAG_SIGN) != !(flags & FLAG_OVERFLOW);
    bool holds;
    switch (condition & ~CONDITION_NOT) {
    case CONDITION_EQUAL:
        holds = flags & FLAG_ZERO;
        break;
    case CONDITION_BELOW:
        holds = flags & FLAG_CARRY;
        break;
    case CONDITION_BELOW_OR_EQUAL:
        holds = flags & (FLAG_CARRY | FLAG_ZERO);
        break;
    case CONDITION_LESS:
        holds = less;
        break;
    case CONDITION_LESS_OR_EQUAL:
        holds = less || (flags & FLAG_ZERO);
        break;
    default:
        holds = flags & FLAG_SIGN;
    }
    return holds != (condition & CONDITION_NOT);
}
