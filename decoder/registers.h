/* Runs instructions on numbers, as far as the registers are known. */
#pragma once

#include "decoder/insn.h"

struct known_registers {
    uint64_t mask;
    uint64_t values[OPERAND_COUNT];
};

static inline void known_set(struct known_registers *known, uint8_t operand, uint64_t value)
{
    known->values[operand] = value;
    known->mask |= BIT(operand);
}

static inline bool known_get(const struct known_registers *known, uint8_t operand, uint64_t *value)
{
    if (operand != NO_OPERAND && !(known->mask & BIT(operand)))
        return false;
    *value = operand == NO_OPERAND ? 0 : known->values[operand];
    return true;
}

static inline bool known_address(const struct known_registers *known,
                                 const struct insn_access *access, uint64_t *value)
{
    const struct address_expression *address = &access->address;
    uint64_t base, index, bit;
    if (!known_get(known, address->base, &base) || !known_get(known, address->index, &index) ||
        address->opaque || address->thread_local)
        return false;
    *value = address_value(address, base, index);
    if (LIKELY(!access->is_bit_string))
        return true;
    struct operation word = bit_string_word(access);
    if (!known_get(known, word.b, &bit))
        return false;
    *value += operation_compute(&word, 0, bit) * access->size;
    return true;
}

/* A known OPERAND_MEMORY holds for this one instruction. */
static inline void known_execute(struct known_registers *known, const struct insn *insn)
{
    uint64_t results[INSN_MAX_ASSIGNMENTS], a, b;
    uint8_t targets[INSN_MAX_ASSIGNMENTS];
    unsigned count = 0;
    for (unsigned i = 0; i < insn->assignment_count; i++) {
        const struct operation *value = &insn->assignments[i].value;
        if (known_get(known, value->a, &a) && known_get(known, value->b, &b) &&
            operation_computes(value) && insn->assignments[i].target < REGISTER_COUNT) {
            targets[count] = insn->assignments[i].target;
            results[count++] = operation_compute(value, a, b);
        }
    }
    known->mask &= (uint32_t)~insn->written;
    while (count--)
        known_set(known, targets[count], results[count]);
}

/* Up to the next instruction of the same function. */
static inline void known_step_over(struct known_registers *known, const struct insn *insn)
{
    if (insn->flow == FLOW_CALL)
        known->mask &= (uint32_t)~insn->clobbered;
    else
        known_execute(known, insn);
}
