#include "synth/timer/symbolic.h"

static unsigned pointer_bits(const struct symbolic *state)
{
    return state->arch == ARCH_I386 ? 32 : 64;
}

static bool is_thread_local(const struct symbolic *state, uint8_t value)
{
    return value != NO_VALUE && state->values[value].is_thread_local;
}

static uint8_t add_value(struct symbolic *state, const struct operation *definition, unsigned width)
{
    if (state->value_count == MAX_VALUES)
        return LOST_VALUE;
    bool is_local = definition->kind == OP_THREAD_BASE ||
                    (definition->kind == OP_SUM &&
                     (is_thread_local(state, definition->a) ||
                      (definition->scale == 1 && is_thread_local(state, definition->b))));
    state->values[state->value_count] =
        (struct symbolic_value){*definition, (uint8_t)width, is_local};
    return (uint8_t)state->value_count++;
}

static uint8_t unknown_value(struct symbolic *state, unsigned width)
{
    return add_value(state, &(struct operation){.a = NO_VALUE, .b = NO_VALUE}, width);
}

/* Equal computations give one value, so what is found out about one holds for the other. */
static uint8_t defined_value(struct symbolic *state, const struct operation *definition,
                             unsigned width)
{
    if (definition->a == LOST_VALUE || definition->b == LOST_VALUE)
        return LOST_VALUE;
    for (size_t i = state->value_count; i-- > 0;)
        if (memcmp(&state->values[i].definition, definition, sizeof *definition) == 0)
            return (uint8_t)i;
    return add_value(state, definition, width);
}

static uint8_t register_now(struct symbolic *state, uint8_t reg)
{
    if (reg == REGISTER_NONE)
        return NO_VALUE;
    if (state->registers[reg] == NO_VALUE) {
        state->registers[reg] = unknown_value(state, 0);
        if (state->is_past_tick && state->at_tick[reg] == NO_VALUE)
            state->at_tick[reg] = state->registers[reg];
    }
    return state->registers[reg];
}

/* Splits a value into another one, or none, and a constant. */
static uint8_t root_of(const struct symbolic *state, uint8_t value, uint64_t *offset)
{
    *offset = 0;
    if (value == NO_VALUE)
        return value;
    const struct operation *sum = &state->values[value].definition;
    if (sum->kind != OP_SUM || sum->b != NO_VALUE ||
        (sum->a != NO_VALUE && sum->bits != pointer_bits(state)))
        return value;
    *offset = sum->constant;
    return sum->a;
}

static bool fits(const struct symbolic *state, uint8_t value, unsigned bits)
{
    unsigned width = state->values[value].width;
    return bits >= pointer_bits(state) || (width && width <= bits);
}

/* Brings a sum to one form: constants gathered, and a plain copy replaced by its original. */
static uint8_t sum_value(struct symbolic *state, struct operation sum)
{
    uint64_t offset;
    if (sum.b != NO_VALUE && root_of(state, sum.b, &offset) == NO_VALUE) {
        sum.constant += extend_bits(offset, sum.index_bits, sum.index_signed) * sum.scale;
        sum.b = NO_VALUE;
    }
    sum.a = root_of(state, sum.a, &offset);
    sum.constant += offset;
    if (sum.a == NO_VALUE && sum.b != NO_VALUE && sum.scale == 1 &&
        fits(state, sum.b, sum.index_bits - (unsigned)sum.index_signed)) {
        sum.a = root_of(state, sum.b, &offset);
        sum.constant += offset;
        sum.b = NO_VALUE;
    }
    if (sum.b == NO_VALUE) {
        sum.scale = sum.index_bits = 0;
        sum.index_signed = false;
        if (sum.a == NO_VALUE) {
            sum.constant = extend_bits(sum.constant, sum.bits, false);
            sum.bits = 64;
        } else if (sum.constant == 0 && fits(state, sum.a, sum.bits)) {
            return sum.a;
        }
    }
    bool only_extends = sum.a == NO_VALUE && sum.scale == 1 && !sum.constant && !sum.index_signed;
    return defined_value(state, &sum,
                         only_extends ? (unsigned)min_u64(sum.index_bits, sum.bits) : sum.bits);
}

static uint8_t computed_value(struct symbolic *state, struct operation operation)
{
    operation.bits = (uint8_t)min_u64(operation.bits, pointer_bits(state));
    return operation.kind == OP_SUM ? sum_value(state, operation)
                                    : defined_value(state, &operation, operation.bits);
}

static uint8_t thread_base(struct symbolic *state)
{
    struct operation base = {.kind = OP_THREAD_BASE, .a = NO_VALUE, .b = NO_VALUE, .bits = 64};
    return defined_value(state, &base, 64);
}

static uint8_t address_of(struct symbolic *state, const struct insn_access *access)
{
    const struct address_expression *address = &access->address;
    struct operation sum = address_sum(address);
    sum.a = register_now(state, address->base);
    sum.b = address->opaque ? unknown_value(state, 0) : register_now(state, address->index);
    uint8_t value = computed_value(state, sum);
    if (access->is_bit_string) {
        struct operation word = bit_string_word(access);
        word.b = register_now(state, word.b);
        value = computed_value(
            state, operation_multiple(value, computed_value(state, word), access->size));
    }
    if (address->thread_local && !address->opaque)
        value = computed_value(state, operation_multiple(thread_base(state), value, 1));
    return value;
}

bool symbolic_in_frame(const struct symbolic *state, uint8_t address)
{
    uint64_t offset;
    uint8_t root = root_of(state, address, &offset);
    return root != NO_VALUE && (root == state->frame_bases[0] || root == state->frame_bases[1]);
}

static void add_cell(struct symbolic *state, struct memory_cell cell)
{
    if (state->cell_count < MAX_CELLS && cell.address != LOST_VALUE && cell.value != LOST_VALUE)
        state->cells[state->cell_count++] = cell;
}

/* Slots reached from different registers may be the same, for all that is known. */
static bool may_overlap(const struct symbolic *state, const struct memory_cell *cell,
                        uint8_t address, unsigned size)
{
    uint64_t first, second;
    if (root_of(state, cell->address, &first) != root_of(state, address, &second))
        return true;
    return second - first < cell->size || first - second < size;
}

/* A function's frame is taken to change only through its own stack and frame pointers. */
static void store(struct symbolic *state, uint8_t address, unsigned size, uint8_t value)
{
    bool in_frame = symbolic_in_frame(state, address);
    for (size_t i = 0; i < state->cell_count; i++) {
        struct memory_cell *cell = &state->cells[i];
        if (in_frame ? cell->in_frame && may_overlap(state, cell, address, size)
                     : cell->address == address) {
            cell->is_current = false;
            cell->holds_at_tick &= state->is_past_tick;
        }
    }
    if (!in_frame)
        return;
    if (size > 8 || state->cell_count == MAX_CELLS) {
        state->frame_is_changed |= state->is_past_tick;
        return;
    }
    if (value == LOST_VALUE)
        value = unknown_value(state, 8 * size);
    add_cell(state,
             (struct memory_cell){address, value, (uint8_t)size, .in_frame = true,
                                  .holds_at_tick = !state->is_past_tick, .is_current = true});
    if (state->is_past_tick)
        state->stored_since_tick |= BIT(state->cell_count - 1);
}

/* Other threads may change all but the frame, so only its slots give the same value twice. */
static uint8_t load(struct symbolic *state, uint8_t address, unsigned size)
{
    if (size > 8)
        return LOST_VALUE;
    if (state->arch != ARCH_AARCH64 && state->values[address].definition.kind == OP_THREAD_BASE &&
        8 * size == pointer_bits(state))
        return address; /* the thread control block begins with its own address */
    bool in_frame = symbolic_in_frame(state, address);
    bool is_changed = in_frame && state->frame_is_changed;
    for (size_t i = 0; in_frame && i < state->cell_count; i++) {
        const struct memory_cell *cell = &state->cells[i];
        if (cell->is_current && cell->address == address && cell->size == size)
            return cell->value;
        is_changed |=
            (state->stored_since_tick & BIT(i)) && may_overlap(state, cell, address, size);
    }
    uint8_t value = unknown_value(state, 8 * size);
    add_cell(state, (struct memory_cell){address, value, (uint8_t)size, .in_frame = in_frame,
                                         .holds_at_tick = !is_changed, .is_current = true});
    return value;
}

static uint8_t memory_address(struct symbolic *state, uint8_t operand, uint8_t first, unsigned size)
{
    return operand == OPERAND_MEMORY ? first : computed_value(state, operation_offset(first, size));
}

static uint8_t operand_value(struct symbolic *state, const struct insn *insn, uint8_t operand,
                             uint8_t address)
{
    if (operand == OPERAND_THREAD_BASE)
        return thread_base(state);
    if (!operand_is_memory(operand))
        return register_now(state, operand);
    unsigned size = insn_memory(insn, operand).size;
    return load(state, memory_address(state, operand, address, size), size);
}

static uint8_t assigned_value(struct symbolic *state, const struct insn *insn,
                              const struct assignment *assignment, uint8_t address)
{
    struct operation value = assignment->value;
    if (!operation_computes(&value) ||
        (operand_is_memory(assignment->target) && !symbolic_in_frame(state, address)))
        return LOST_VALUE;
    value.a = operand_value(state, insn, value.a, address);
    value.b = operand_value(state, insn, value.b, address);
    return computed_value(state, value);
}

static void compare(struct symbolic *state, const struct insn *insn, struct executed *executed)
{
    const struct insn_comparison *comparison = &insn->comparison;
    executed->left = operand_value(state, insn, comparison->left, executed->addresses[0]);
    executed->right = comparison->right == REGISTER_NONE
                          ? computed_value(state, operation_offset(NO_VALUE, comparison->immediate))
                          : operand_value(state, insn, comparison->right, executed->addresses[0]);
}

/* A finished string instruction leaves its pointers just past the last element. */
static void find_last_elements(struct symbolic *state, const struct insn *insn,
                               struct executed *executed)
{
    for (unsigned i = 0; i < insn->access_count; i++) {
        struct insn_access last = insn->accesses[i];
        last.address.displacement -= last.size;
        executed->addresses[i] = address_of(state, &last);
    }
}

void symbolic_execute(struct symbolic *state, const struct insn *insn, struct executed *executed)
{
    *executed = (struct executed){0};
    for (unsigned i = 0; i < insn->access_count && i < INSN_MAX_ACCESSES; i++)
        executed->addresses[i] = address_of(state, &insn->accesses[i]);
    if (insn->comparison.bits)
        compare(state, insn, executed);
    uint8_t results[INSN_MAX_ASSIGNMENTS], address = executed->addresses[0];
    for (unsigned i = 0; i < insn->assignment_count; i++)
        results[i] = assigned_value(state, insn, &insn->assignments[i], address);

    for (unsigned i = 0; i < insn->access_count; i++)
        if (insn->accesses[i].writes && (i || !insn_assigned(insn, OPERAND_MEMORY)))
            store(state, executed->addresses[i], insn->accesses[i].size, LOST_VALUE);
    /* Past the tick, a register without a value would be taken for the sampled one. */
    for (uint32_t left = insn->written; left; left &= left - 1)
        state->registers[__builtin_ctz(left)] = state->is_past_tick ? LOST_VALUE : NO_VALUE;
    for (unsigned i = 0; i < insn->assignment_count; i++) {
        uint8_t target = insn->assignments[i].target;
        unsigned size = insn->assignments[i].value.bits / 8u;
        if (operand_is_memory(target))
            store(state, memory_address(state, target, address, size), size, results[i]);
        else if (results[i] != LOST_VALUE)
            state->registers[target] = results[i];
    }
    if (insn->repeats && !state->is_past_tick)
        find_last_elements(state, insn, executed);
}

void symbolic_start(struct symbolic *state, enum arch arch, bool has_frame_pointer)
{
    state->arch = arch;
    state->value_count = state->cell_count = 0;
    state->stored_since_tick = 0;
    state->is_past_tick = state->frame_is_changed = false;
    memset(state->registers, NO_VALUE, sizeof state->registers);
    unknown_value(state, 0); /* LOST_VALUE */
    state->frame_bases[0] = register_now(state, insn_stack_register(arch));
    state->frame_bases[1] =
        has_frame_pointer ? register_now(state, insn_frame_register(arch)) : NO_VALUE;
}

void symbolic_mark_tick(struct symbolic *state)
{
    memcpy(state->at_tick, state->registers, sizeof state->at_tick);
    state->is_past_tick = true;
}
