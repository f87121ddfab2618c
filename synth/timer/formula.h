/* How a value is worked out from one tick: a short list of steps, each using earlier ones. */
#pragma once

#include "decoder/insn.h"
#include "synth/timer/memory.h"

enum {
    MAX_STEPS = 64,
    REGISTER_STEP = 0x80, /* plus its number: a sampled register, which takes no step of its own */
    NO_STEP = NO_OPERAND, /* as an operand, zero; as a result, not to be had */
};

/* The steps that are no arithmetic of an instruction's. */
enum {
    OP_REGISTER = OP_KINDS, /* as sampled; `constant` is its number */
    OP_UNDO_BASE,           /* the a of a sum, given that sum as a and its b as b */
    OP_UNDO_INDEX,          /* the b of a sum, given that sum as a and its a as b */
    OP_LOAD,                /* the memory at a */
    OP_THREAD_BASE,         /* FS, or TPIDR_EL0 */
};

static inline struct operation sampled_register(unsigned reg)
{
    return (struct operation){.kind = OP_REGISTER, .a = NO_STEP, .b = NO_STEP, .constant = reg};
}

struct results {
    const struct tick_view *view;
    uint64_t known; /* a bit for each step */
    uint64_t values[MAX_STEPS];
};

static inline bool result_of(const struct results *results, uint8_t step, uint64_t *value)
{
    if (step >= REGISTER_STEP)
        return step != NO_STEP && tick_register(results->view, step - REGISTER_STEP, value);
    if (!(results->known & BIT(step)))
        return false;
    *value = results->values[step];
    return true;
}

void formula_evaluate(const struct operation *steps, size_t count, struct tick_view *view,
                      struct results *results);

/* x86's flags after comparing two values. */
uint64_t flags_of_comparison(uint64_t left, uint64_t right, unsigned bits, bool is_and);
bool condition_holds(uint8_t condition, uint64_t flags);
