/* What one instruction puts in a register or a stack slot. */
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

static void walk_operand(struct code_moment at, const struct insn *insn, uint8_t operand,
                         struct value *value)
{
    if (operand_is_memory(operand)) {
        struct insn_access access = insn_memory(insn, operand);
        walk_load(at, &access, value);
    } else if (operand == OPERAND_THREAD_BASE) {
        value_set_unknown(value, moment_identity(at, operand));
    } else {
        walk_register(at, operand, value);
    }
}

/* b * c has a stride if either is a constant. */
static void walk_product(struct code_moment at, const struct insn *insn, uint8_t c, struct value *b)
{
    struct value factor;
    walk_operand(at, insn, c, &factor);
    if (value_is_constant(&factor)) {
        value_multiply(b, factor.number.offset);
    } else if (value_is_constant(b)) {
        value_multiply(&factor, b->number.offset);
        *b = factor;
    } else {
        value_set_unknown(b, moment_identity(at, REGISTER_NONE));
    }
}

static void walk_operation(struct code_moment at, const struct insn *insn,
                           const struct operation *operation, struct value *value)
{
    struct value b;
    walk_operand(at, insn, operation->a, value);
    if (operation->kind == OP_SUM)
        value_shift(value, operation->constant);
    if (operation->b == REGISTER_NONE)
        return;
    walk_operand(at, insn, operation->b, &b);
    if (operation->kind == OP_CHOICE) {
        value_merge(value, &b);
        return;
    }
    if (operation->index_bits < 64)
        b.count = 0;
    if (operation->index_bits == 32 && operation->index_signed)
        b.number.offset = (uint64_t)(int64_t)(int32_t)b.number.offset;
    if (operation->kind == OP_PRODUCT)
        walk_product(at, insn, operation->c, &b);
    value_multiply(&b, operation->kind == OP_SUM ? operation->scale : operation->constant);
    value_add(value, &b);
}

void walk_expression(struct code_moment at, const struct address_expression *expression,
                     struct value *value)
{
    struct operation sum = address_sum(expression);
    if (expression->opaque || expression->thread_local)
        value_set_unknown(value, 0);
    else
        walk_operation(at, NULL, &sum, value);
}

/* Leaves the value as it is where the operation tells nothing. */
static void walk_assigned(struct code_moment at, const struct insn *insn, uint8_t target,
                          struct value *value)
{
    const struct operation *operation = insn_assigned(insn, target);
    switch (operation ? operation->kind : OP_UNKNOWN) {
    case OP_SUM:
    case OP_MULTIPLE:
    case OP_PRODUCT:
    case OP_CHOICE:
        walk_operation(at, insn, operation, value);
        value->count = operation->bits < 64 ? 0 : value->count;
        break;
    case OP_AND:
        if (operation->constant)
            value_multiply(value, operation->constant & -operation->constant);
        break;
    default:
        break;
    }
}

static void register_after(struct code_moment at, const struct insn *insn, uint8_t reg,
                           struct value *value)
{
    value_set_unknown(value, moment_identity(at, reg));
    if (insn->flow == FLOW_CALL && reg == RESULT_REGISTER)
        call_result(at, value);
    else
        walk_assigned(at, insn, reg, value);
}

static void slot_after(struct code_moment at, const struct insn *insn, struct frame_address slot,
                       struct value *value)
{
    struct value address;
    value_set_unknown(value, 0);
    if (insn_memory(insn, OPERAND_MEMORY).size != sizeof(uint64_t))
        return;
    walk_expression(at, &insn->accesses[0].address, &address);
    uint64_t into = (uint64_t)slot.offset - address.number.offset;
    if (into == 0 || into == sizeof(uint64_t))
        walk_assigned(at, insn, into ? OPERAND_SECOND_HALF : OPERAND_MEMORY, value);
}

void walk_effect(struct code_moment at, const struct value_holder *cell, struct value *value)
{
    struct insn insn;
    if (!code_region_decode(&at.activation->routine->code, at.pc, &insn))
        value_set_unknown(value, 0);
    else if (cell->reg == REGISTER_NONE)
        slot_after(at, &insn, cell->slot, value);
    else if (insn.access_count || !walk_vector_load(at, value))
        register_after(at, &insn, cell->reg, value);
}
