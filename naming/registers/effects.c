/* What one instruction puts in a register or a stack slot. */
#include "decoder/insn/dataflow.h"
#include "naming/registers/linkage.h"
#include "naming/registers/moment.h"
#include "naming/registers/variables.h"

enum {
    MAX_CALLEE_SIZE = 768,
};

/* Without optimisation, even v[i] is a call. */
static void call_result(struct code_moment at, struct value *value)
{
    struct module *module = at.activation->routine->module;
    struct link_target target;
    const struct routine *callee = NULL;
    if (linkage_branch_target(module, at.pc, &target) && target.address)
        callee = routine_at(module, target.address);
    value_set_unknown(value, moment_identity(at, RESULT_REGISTER));
    if (!callee || callee->start != target.address)
        return;
    struct activation inside = {callee, at.activation, at.pc};
    struct value all = {.kind = NUMBER_PENDING}, one;
    struct insn insn;
    bool is_simple = callee->end - callee->start <= MAX_CALLEE_SIZE;
    for (uint64_t pc = callee->start; is_simple && pc < callee->end; pc += insn.length) {
        is_simple = code_region_decode(&callee->code, pc, &insn) &&
                    (insn.flow != FLOW_JUMP ||
                     (!insn.indirect && insn.target >= callee->start && insn.target < callee->end));
        if (is_simple && insn.flow == FLOW_RETURN) {
            walk_register((struct code_moment){at.walk, &inside, pc}, RESULT_REGISTER, &one);
            value_merge(&all, &one);
        }
    }
    if (is_simple && all.kind == NUMBER_PLAIN)
        *value = all;
    for (size_t i = 0; i < value->count; i++) {
        value->pointers[i].distance -= CALLER_DISTANCE;
        value->pointers[i].is_from_caller = value->pointers[i].distance > CALLER_DISTANCE / 2;
    }
    variables_returned(callee, value);
}

static void product_result(struct code_moment at, const struct insn *insn,
                           const struct insn_product *product, struct value *value)
{
    struct value term, factor;
    walk_register(at, product->source, &term);
    if (product->multiplier != REGISTER_NONE) {
        walk_register(at, product->multiplier, &factor);
        if (value_is_constant(&factor)) {
            value_multiply(&term, factor.number.offset);
        } else if (value_is_constant(&term)) {
            value_multiply(&factor, term.number.offset);
            term = factor;
        } else {
            value_set_unknown(&term, moment_identity(at, REGISTER_NONE));
        }
    }
    value_multiply(&term, product->factor);
    if (product->adds_memory)
        walk_load(at, &insn->accesses[0], value);
    else
        walk_register(at, product->addend, value);
    value_add(value, &term);
}

static const uint8_t *code_at(struct code_moment at, size_t *size)
{
    const uint8_t *code = binary_bytes(at.activation->routine->module->binary, at.pc, size);
    if (!code)
        *size = 0;
    return code;
}

static void other_result(struct code_moment at, const struct insn *insn, uint8_t reg,
                         struct value *value)
{
    enum arch arch = at.activation->routine->arch;
    struct insn_product product;
    uint8_t pair[2];
    size_t size;
    const uint8_t *code = code_at(at, &size);
    if (insn_decode_product(arch, code, size, &product) && product.result == reg) {
        product_result(at, insn, &product, value);
    } else if (insn_decode_pair(arch, code, size, pair) && (pair[0] == reg || pair[1] == reg)) {
        struct insn_access half = insn->accesses[0];
        half.size = sizeof(uint64_t);
        half.address.displacement += pair[1] == reg ? half.size : 0;
        walk_load(at, &half, value);
    } else if (insn_decode_choice(arch, code, size, pair)) {
        struct value second;
        walk_register(at, pair[0], value);
        walk_register(at, pair[1], &second);
        value_merge(value, &second);
    } else {
        value_set_unknown(value, moment_identity(at, reg));
    }
}

static void register_after(struct code_moment at, const struct insn *insn, uint8_t reg,
                           struct value *value)
{
    bool is_result = insn->effect != EFFECT_OTHER && insn->result == reg;
    if (insn->flow == FLOW_CALL && reg == RESULT_REGISTER) {
        call_result(at, value);
    } else if (is_result && insn->effect == EFFECT_ADDRESS) {
        walk_expression(at, &insn->value, value);
        if (insn->result_bits < 64)
            value->count = 0;
    } else if (is_result && insn->effect == EFFECT_LOAD) {
        walk_load(at, &insn->accesses[0], value);
    } else if (is_result && insn->effect == EFFECT_MASK && !insn->value.displacement &&
               insn->kept_bits) {
        value_set_unknown(value, moment_identity(at, reg));
        value_multiply(value, insn->kept_bits & -insn->kept_bits);
    } else if (!is_result && insn->adjusted == reg) {
        walk_register(at, reg, value);
        value_shift(value, (uint64_t)(int64_t)insn->adjustment);
    } else {
        other_result(at, insn, reg, value);
    }
}

static void slot_after(struct code_moment at, const struct insn *insn, struct frame_address slot,
                       struct value *value)
{
    struct value address;
    uint8_t stored[2] = {insn->stored, REGISTER_NONE};
    size_t size;
    const uint8_t *code = code_at(at, &size);
    value_set_unknown(value, 0);
    if (insn->accesses[0].size != sizeof(uint64_t) &&
        !insn_decode_pair(at.activation->routine->arch, code, size, stored))
        return;
    walk_expression(at, &insn->accesses[0].address, &address);
    for (size_t i = 0; i < COUNT_OF(stored); i++)
        if (address.number.offset + i * sizeof(uint64_t) == (uint64_t)slot.offset &&
            stored[i] != REGISTER_NONE)
            walk_register(at, stored[i], value);
}

void walk_effect(struct code_moment at, const struct value_holder *cell, struct value *value)
{
    struct insn insn;
    if (!code_region_decode(&at.activation->routine->code, at.pc, &insn))
        value_set_unknown(value, 0);
    else if (cell->reg == REGISTER_NONE)
        slot_after(at, &insn, cell->slot, value);
    else
        register_after(at, &insn, cell->reg, value);
}
