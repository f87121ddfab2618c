#include "synth/timer/spin/frozen.h"

#define STACK_PRINT UINT64_C(0x5a5a5a5a00000000)

enum {
    FRAME_REACH = 1 << 20,
    FRAME_POINTER_OFFSET = 1 << 16,
    LARGEST_STEP = 8, /* by which a count is scaled, or a back-off grows */
};

static uint16_t add_term(struct frozen_machine *machine, struct operation operation, uint16_t a,
                         uint16_t b)
{
    if (!machine->term_count || machine->term_count == MOST_TERMS || a == NO_TERM || b == NO_TERM)
        return NO_TERM;
    machine->terms[machine->term_count] = (struct frozen_term){
        operation, a, b, machine->terms[a].is_stale || machine->terms[b].is_stale};
    return (uint16_t)machine->term_count++;
}

/* What cannot be worked out may still be in a register from the last time round. */
static struct frozen_value opaque(struct frozen_machine *machine, uint64_t print, uint64_t loads,
                                  unsigned bits)
{
    struct frozen_value value = {hash_u64(print), loads, NO_TERM, (uint8_t)bits, false};
    for (size_t i = 0; machine->term_count && i < COUNT_OF(machine->at_tick) && !value.term; i++) {
        const struct frozen_value *held = &machine->at_tick[i];
        if (held->print == value.print && held->bits >= bits &&
            (value.term = add_term(machine, operation_offset(0, 0), held->term, ZERO_TERM)))
            machine->terms[value.term].is_stale = true;
    }
    return value;
}

static bool is_copy(const struct operation *operation)
{
    return operation->kind == OP_SUM && !operation->constant &&
           (operation->b == NO_OPERAND || (operation->a == NO_OPERAND && operation->scale == 1));
}

/* Sums stay sums, so that addresses meet. A counter's start is constant, but not its next value. */
static struct frozen_value compute(struct frozen_machine *machine, struct operation operation,
                                   struct frozen_value a, struct frozen_value b)
{
    bool is_sum = operation.kind == OP_SUM || operation.kind == OP_MULTIPLE;
    bool is_immediate = operation.a == NO_OPERAND && operation.b == NO_OPERAND;
    struct frozen_value value = {.loads = a.loads | b.loads, .bits = operation.bits};
    value.is_constant =
        a.is_constant && b.is_constant && (!is_sum || is_immediate || is_copy(&operation));
    if (value.is_constant)
        value.print = operation_compute(&operation, a.print, b.print);
    else if (operation.kind == OP_SUM)
        value.print = a.print + b.print * operation.scale + operation.constant;
    else if (operation.kind == OP_MULTIPLE)
        value.print = a.print + b.print * operation.constant;
    else
        value =
            opaque(machine,
                   hash_u64(a.print + operation.kind) + hash_u64(b.print) * 3 + operation.constant,
                   value.loads, operation.bits);
    if (is_copy(&operation))
        value.bits =
            (uint8_t)min_u64(min_u64(value.bits, operation.index_bits), min_u64(a.bits, b.bits));
    uint16_t term = add_term(machine, operation, a.term, b.term);
    value.term = term ? term : value.term;
    return value;
}

static struct frozen_value held_in(const struct frozen_machine *machine, uint8_t reg)
{
    static const struct frozen_value zero = {.term = ZERO_TERM, .bits = 64, .is_constant = true};
    return reg < REGISTER_COUNT ? machine->now.registers[reg] : zero;
}

static struct frozen_value offset_by(struct frozen_machine *machine, struct frozen_value value,
                                     int64_t offset)
{
    return compute(machine, operation_offset(value.term == ZERO_TERM ? NO_OPERAND : 0, offset),
                   value, held_in(machine, REGISTER_NONE));
}

static struct frozen_slot *find_slot(struct frozen_state *state, uint64_t address)
{
    for (size_t i = 0; i < state->slot_count; i++)
        if (state->slots[i].address == address)
            return &state->slots[i];
    return NULL;
}

static bool is_in_frame(struct frozen_value address)
{
    return address.print - (STACK_PRINT - FRAME_REACH) < 2 * FRAME_REACH;
}

static bool store(struct frozen_state *state, struct frozen_value address,
                  struct frozen_value value)
{
    struct frozen_slot *slot = find_slot(state, address.print);
    if (!is_in_frame(address) || (!slot && state->slot_count == MOST_SLOTS))
        return false;
    slot = slot ? slot : &state->slots[state->slot_count++];
    *slot = (struct frozen_slot){address.print, value, false};
    return true;
}

/* One instruction while it runs. */
struct execution {
    struct frozen_machine *machine;
    const struct insn *insn;
    struct frozen_effect *effect;
    struct frozen_value addresses[2], loaded[2]; /* the halves of a pair */
    uint64_t inputs, input_loads;
};

static struct frozen_value load(struct execution *run, struct frozen_value address, unsigned size,
                                uint64_t load_bit)
{
    struct frozen_machine *machine = run->machine;
    const struct frozen_slot *slot = find_slot(&machine->now, address.print);
    bool is_own = slot || run->insn->accesses[0].address.thread_local;
    unsigned bits = (unsigned)min_u64(8 * size, 64);
    struct frozen_value value =
        slot ? slot->value : opaque(machine, ~address.print, is_own ? 0 : load_bit, bits);
    if (!is_own)
        run->effect->load = is_in_frame(address) ? LOADS_FRAME : LOADS_SHARED;
    if (slot ? slot->is_before_tick : !value.term && !(load_bit & machine->polled)) {
        struct operation operation = {.kind = OP_LOAD, .bits = (uint8_t)bits};
        value.term = add_term(machine, operation, address.term, ZERO_TERM);
    }
    return value;
}

static void reach_memory(struct execution *run, uint64_t load_bit)
{
    const struct insn_access *access = run->insn->accesses;
    const struct address_expression *place = &access->address;
    struct frozen_value address =
        compute(run->machine, address_sum(place), held_in(run->machine, place->base),
                held_in(run->machine, place->index));
    if (place->opaque || place->thread_local)
        address = (struct frozen_value){hash_u64(address.print), address.loads, .bits = 64};
    unsigned size = insn_memory(run->insn, OPERAND_MEMORY).size;
    run->effect->address = run->addresses[0] = run->addresses[1] = address;
    if (access->is_pair)
        run->addresses[1] = offset_by(run->machine, address, size);
    for (int i = 0; access->reads && i < (access->is_pair ? 2 : 1); i++)
        run->loaded[i] = load(run, run->addresses[i], size, load_bit);
}

static struct frozen_value operand_value(struct execution *run, uint8_t operand)
{
    struct frozen_value value = operand_is_memory(operand) ? run->loaded[operand - OPERAND_MEMORY]
                                : operand == OPERAND_THREAD_BASE
                                    ? opaque(run->machine, operand, 0, 64)
                                    : held_in(run->machine, operand);
    run->inputs = hash_combine(run->inputs, value.print);
    run->input_loads |= value.loads;
    return value;
}

static struct frozen_value assigned_value(struct execution *run, const struct operation *operation)
{
    struct frozen_value a = operand_value(run, operation->a), b = operand_value(run, operation->b);
    bool is_step = operation->kind == OP_MULTIPLE && operation->constant + 1 <= LARGEST_STEP + 1;
    run->effect->only_counts &= is_step || operation->kind == OP_SUM || operation->kind == OP_AND ||
                                operation->kind == OP_SHIFT_RIGHT || operation->kind == OP_CHOICE;
    if (operation_computes(operation))
        return compute(run->machine, *operation, a, b);
    operand_value(run, operation->c);
    return opaque(run->machine, run->inputs, run->input_loads, operation->bits);
}

static struct frozen_test compare(struct execution *run, struct insn_comparison comparison)
{
    struct frozen_test test = {.bits = comparison.bits, .is_and = comparison.is_and};
    test.left = operand_value(run, comparison.left);
    test.right = operand_value(run, comparison.right);
    if (comparison.right == REGISTER_NONE)
        test.right = offset_by(run->machine, test.right, comparison.immediate);
    test.flags =
        opaque(run->machine, hash_u64(test.left.print) + test.right.print * 3 + test.is_and,
               test.left.loads | test.right.loads, 64);
    return test;
}

/* Whatever the instruction takes, for the results that no assignment explains. */
static void take_inputs(struct execution *run, const struct idle_node *node)
{
    const struct insn *insn = run->insn;
    const struct frozen_value *flags = &run->machine->now.test.flags;
    bool loads = insn->access_count && insn->accesses[0].reads;
    run->inputs = node->item.ip;
    if (insn->flow != FLOW_NEXT && insn->flow != FLOW_CONDITIONAL)
        return;
    for (uint32_t left = insn->exchange || insn->assignment_count ? 0 : insn->read; left;
         left &= left - 1)
        operand_value(run, (uint8_t)__builtin_ctz(left));
    if (loads)
        operand_value(run, OPERAND_MEMORY);
    if (insn->reads_flags) {
        run->inputs = hash_combine(run->inputs, flags->print);
        run->input_loads |= flags->loads;
    } else if (!insn->read && !insn->access_count && !insn->assignment_count) {
        run->inputs += run->machine->clock;
    }
}

/* A failed attempt leaves the memory as it was, and the register with what it found. */
static void exchange(struct execution *run)
{
    const struct insn *insn = run->insn;
    struct frozen_state *state = &run->machine->now;
    if (insn->exchange == EXCHANGE_COMPARE)
        run->effect->offered = held_in(run->machine, insn->expected).loads;
    if (insn->may_set_flags && insn->exchange == EXCHANGE_COMPARE)
        state->test =
            compare(run, (struct insn_comparison){(uint8_t)(8 * insn->accesses[0].size), false,
                                                  insn->expected, OPERAND_MEMORY, 0});
    else if (insn->may_set_flags)
        state->test =
            (struct frozen_test){.flags = opaque(run->machine, run->inputs, run->input_loads, 64)};
    state->test.is_exchange |= insn->may_set_flags && insn->exchange == EXCHANGE_COMPARE;
    for (uint32_t left = insn->written; left; left &= left - 1)
        state->registers[__builtin_ctz(left)] = run->loaded[0];
}

static bool write_results(struct execution *run, uint32_t written)
{
    const struct insn *insn = run->insn;
    struct frozen_machine *machine = run->machine;
    struct frozen_value results[INSN_MAX_ASSIGNMENTS];
    for (unsigned i = 0; i < insn->assignment_count; i++)
        results[i] = assigned_value(run, &insn->assignments[i].value);
    const struct insn_access *access = insn->accesses;
    bool is_idle = true, stores = insn->access_count && access->writes && insn->flow == FLOW_NEXT;
    if (stores && access->atomic && !access->reads) {
        /* Only its status comes of a store-exclusive. */
        run->effect->offered = run->input_loads;
        run->inputs = run->input_loads = 0;
    } else if (stores && !insn_assigned(insn, OPERAND_MEMORY)) {
        is_idle = store(&machine->now, run->addresses[0],
                        opaque(machine, run->inputs, run->input_loads, 64));
    }
    if (insn->comparison.bits)
        machine->now.test = compare(run, insn->comparison);
    else if (insn->may_set_flags)
        machine->now.test =
            (struct frozen_test){.flags = opaque(machine, ~run->inputs, run->input_loads, 64)};
    for (; written; written &= written - 1) {
        unsigned reg = (unsigned)__builtin_ctz(written);
        if (insn_assigned(insn, (uint8_t)reg))
            continue;
        if (insn->low_result.kind != OP_UNKNOWN) {
            machine->now.registers[reg] = assigned_value(run, &insn->low_result);
            continue;
        }
        machine->now.registers[reg] = opaque(machine, run->inputs + reg, run->input_loads,
                                             insn->reads_flags && !insn->read ? 1 : 64);
        run->effect->only_counts &= insn->reads_flags || insn->access_count;
    }
    for (unsigned i = 0; i < insn->assignment_count; i++) {
        uint8_t target = insn->assignments[i].target;
        if (operand_is_memory(target))
            is_idle &= store(&machine->now, run->addresses[target - OPERAND_MEMORY], results[i]);
        else
            machine->now.registers[target] = results[i];
    }
    return is_idle;
}

bool frozen_execute(struct frozen_machine *machine, const struct idle_node *node, uint64_t load_bit,
                    struct frozen_effect *effect)
{
    const struct insn *insn = &node->item.insn;
    struct execution run = {.machine = machine, .insn = insn, .effect = effect};
    *effect = (struct frozen_effect){.only_counts = true};
    if (node->yields) {
        for (uint32_t left = insn->flow == FLOW_CALL ? insn->clobbered : insn->written; left;
             left &= left - 1)
            machine->now.registers[__builtin_ctz(left)] =
                opaque(machine, node->item.ip + left, 0, 64);
        return true;
    }
    if (insn->access_count && (insn->flow == FLOW_NEXT))
        reach_memory(&run, load_bit);
    take_inputs(&run, node);
    bool is_idle = true;
    if (insn->flow == FLOW_CONDITIONAL) {
        effect->test = insn->comparison.bits ? compare(&run, insn->comparison) : machine->now.test;
        run.inputs = effect->test.flags.print;
    } else if (insn->exchange) {
        exchange(&run);
    } else {
        is_idle = write_results(&run, insn->written);
    }
    effect->print =
        insn->written || insn->access_count || insn->flow == FLOW_CONDITIONAL ? run.inputs : 0;
    return is_idle;
}

void frozen_start(struct frozen_machine *machine, enum arch arch, bool has_frame_pointer)
{
    struct frozen_state *state = &machine->now;
    machine->arch = arch;
    machine->polled = machine->clock = machine->term_count = state->slot_count = 0;
    for (unsigned reg = 0; reg < REGISTER_COUNT; reg++)
        state->registers[reg] = opaque(machine, reg + 1, 0, 64);
    state->test = (struct frozen_test){.flags = opaque(machine, UINT32_MAX, 0, 64)};
    state->registers[insn_stack_register(arch)].print = STACK_PRINT;
    if (has_frame_pointer)
        state->registers[insn_frame_register(arch)].print = STACK_PRINT + FRAME_POINTER_OFFSET;
}

void frozen_mark_tick(struct frozen_machine *machine)
{
    struct frozen_state *state = &machine->now;
    machine->terms[NO_TERM] = machine->terms[ZERO_TERM] = (struct frozen_term){0};
    machine->term_count = ZERO_TERM + 1;
    for (unsigned reg = 0; reg < REGISTER_COUNT; reg++) {
        state->registers[reg].term = add_term(machine, sampled_register(reg), ZERO_TERM, ZERO_TERM);
        machine->at_tick[reg] = state->registers[reg];
    }
    /* Samples of AArch64 lack the flags. */
    state->test.flags.term =
        machine->arch == ARCH_AARCH64 ? NO_TERM : state->registers[X86_FLAGS].term;
    machine->at_tick[REGISTER_COUNT] = state->test.flags;
    struct frozen_value *sides[] = {&state->test.left, &state->test.right};
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        struct frozen_value *side = sides[i];
        side->term =
            side->is_constant
                ? offset_by(machine, held_in(machine, REGISTER_NONE), (int64_t)side->print).term
                : NO_TERM;
        for (unsigned reg = 0; reg < REGISTER_COUNT && !side->term; reg++)
            if (state->registers[reg].print == side->print &&
                state->registers[reg].bits >= side->bits)
                side->term = state->registers[reg].term;
    }
    for (size_t i = 0; i < state->slot_count; i++)
        state->slots[i].is_before_tick = true;
}

bool frozen_decides(const struct frozen_test *test, uint8_t condition, bool *is_taken)
{
    bool reads_twice = !test->is_and && test->left.loads && test->left.print == test->right.print;
    if (!condition || !test->bits ||
        !(reads_twice || (test->left.is_constant && test->right.is_constant)))
        return false;
    *is_taken = condition_holds(condition, flags_of_comparison(test->left.print, test->right.print,
                                                               test->bits, test->is_and));
    return true;
}

static void settle(struct frozen_value *value, uint64_t print, bool truth)
{
    if (value->print == print)
        *value = (struct frozen_value){truth, value->loads, value->term, 1, true};
}

bool frozen_take(struct frozen_machine *machine, const struct frozen_test *test, uint8_t condition,
                 bool is_taken)
{
    bool must_take;
    if (frozen_decides(test, condition, &must_take))
        return must_take == is_taken;
    if ((condition & ~CONDITION_NOT) != CONDITION_EQUAL)
        return true;
    bool is_equal = is_taken == (condition == CONDITION_EQUAL);
    const struct frozen_value *left = &test->left, *right = &test->right;
    bool tests_zero =
        test->is_and ? right->print == left->print || (right->is_constant && (right->print & 1))
                     : right->is_constant && !right->print;
    if (test->bits && left->bits == 1 && tests_zero) {
        struct frozen_state *state = &machine->now;
        for (unsigned reg = 0; reg < REGISTER_COUNT; reg++)
            settle(&state->registers[reg], left->print, !is_equal);
        for (size_t i = 0; i < state->slot_count; i++)
            settle(&state->slots[i].value, left->print, !is_equal);
    }
    return !(test->is_exchange && is_equal);
}
