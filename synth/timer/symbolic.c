#include "synth/timer/symbolic.h"

static unsigned pointer_bits(const struct symbolic *state)
{
    return state->arch == ARCH_I386 ? 32 : 64;
}

static uint8_t add_value(struct symbolic *state, const struct step *definition, unsigned width)
{
    if (state->value_count == MAX_VALUES)
        return LOST_VALUE;
    state->values[state->value_count] = (struct symbolic_value){*definition, (uint8_t)width};
    return (uint8_t)state->value_count++;
}

static uint8_t unknown_value(struct symbolic *state, unsigned width)
{
    return add_value(state, &(struct step){.a = NO_VALUE, .b = NO_VALUE}, width);
}

/* Equal computations give one value, so what is found out about one holds for the other. */
static uint8_t defined_value(struct symbolic *state, const struct step *definition, unsigned width)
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
    const struct step *sum = &state->values[value].definition;
    if (sum->operation != OP_SUM || sum->b != NO_VALUE ||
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
static uint8_t sum_value(struct symbolic *state, struct step sum)
{
    uint64_t offset;
    sum.operation = OP_SUM;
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

static uint8_t offset_value(struct symbolic *state, uint8_t base, int64_t offset)
{
    return sum_value(state, (struct step){.a = base,
                                          .b = NO_VALUE,
                                          .bits = (uint8_t)pointer_bits(state),
                                          .constant = (uint64_t)offset});
}

static uint8_t extended_value(struct symbolic *state, uint8_t value, unsigned from, bool is_signed,
                              unsigned to)
{
    return sum_value(state, (struct step){.a = NO_VALUE,
                                          .b = value,
                                          .bits = (uint8_t)to,
                                          .scale = 1,
                                          .index_bits = (uint8_t)from,
                                          .index_signed = is_signed});
}

static uint8_t thread_base(struct symbolic *state)
{
    struct step base = {.operation = OP_THREAD_BASE, .a = NO_VALUE, .b = NO_VALUE, .bits = 64};
    return defined_value(state, &base, 64);
}

static uint8_t expression_value(struct symbolic *state, const struct address_expression *expression,
                                unsigned bits)
{
    if (expression->opaque)
        return LOST_VALUE;
    struct step sum = {.bits = (uint8_t)(expression->narrow ? 32 : bits),
                       .scale = expression->scale,
                       .index_bits = expression->index_bits,
                       .index_signed = expression->index_signed,
                       .constant = (uint64_t)expression->displacement};
    sum.a = register_now(state, expression->base);
    sum.b = register_now(state, expression->index);
    uint8_t value = sum_value(state, sum);
    if (!expression->thread_local)
        return value;
    return sum_value(state, (struct step){.a = thread_base(state),
                                          .b = value,
                                          .bits = (uint8_t)pointer_bits(state),
                                          .scale = 1,
                                          .index_bits = 64});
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
    value = value == NO_VALUE || value == LOST_VALUE
                ? unknown_value(state, 8 * size)
                : extended_value(state, value, 8 * size, false, 64);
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
    if (state->values[address].definition.operation == OP_THREAD_BASE &&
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

static uint8_t result_value(struct symbolic *state, const struct insn *insn, uint8_t address)
{
    if (insn->effect == EFFECT_ADDRESS)
        return expression_value(state, &insn->value, insn->result_bits);
    if (insn->effect == EFFECT_LOAD) {
        unsigned size = insn->accesses[0].size;
        uint8_t loaded = load(state, address, size);
        return insn->load_signed ? extended_value(state, loaded, 8 * size, true, insn->result_bits)
                                 : loaded;
    }
    struct step mask = {.operation = OP_MASK,
                        .a = register_now(state, insn->value.base),
                        .b = NO_VALUE,
                        .bits = insn->result_bits,
                        .constant = insn->kept_bits};
    /* The bits that are set are among those that were cleared, so adding will do. */
    struct step sum = {
        .a = defined_value(state, &mask, insn->result_bits),
        .b = NO_VALUE,
        .bits = 64,
        .constant = extend_bits((uint64_t)insn->value.displacement, insn->result_bits, false)};
    return sum_value(state, sum);
}

static uint8_t compared_value(struct symbolic *state, const struct insn *insn, uint8_t operand,
                              uint8_t address)
{
    if (operand == OPERAND_MEMORY)
        return load(state, address, insn->accesses[0].size);
    if (operand == REGISTER_NONE)
        return offset_value(state, NO_VALUE, insn->comparison.immediate);
    return register_now(state, operand);
}

/* A finished string instruction leaves its pointers just past the last element. */
static void find_last_elements(struct symbolic *state, const struct insn *insn,
                               struct executed *executed)
{
    for (unsigned i = 0; i < insn->access_count; i++) {
        struct address_expression last = insn->accesses[i].address;
        last.displacement -= insn->accesses[i].size;
        executed->addresses[i] = expression_value(state, &last, 64);
    }
}

void symbolic_execute(struct symbolic *state, const struct insn *insn, struct executed *executed)
{
    *executed = (struct executed){0};
    for (unsigned i = 0; i < insn->access_count; i++)
        executed->addresses[i] = expression_value(state, &insn->accesses[i].address, 64);
    if (insn->comparison.bits) {
        executed->left = compared_value(state, insn, insn->comparison.left, executed->addresses[0]);
        executed->right =
            compared_value(state, insn, insn->comparison.right, executed->addresses[0]);
    }
    uint8_t result = NO_VALUE, adjusted = NO_VALUE;
    if (insn->effect != EFFECT_OTHER)
        result = result_value(state, insn, executed->addresses[0]);
    if (insn->adjusted != REGISTER_NONE)
        adjusted = offset_value(state, register_now(state, insn->adjusted), insn->adjustment);
    for (unsigned i = 0; i < insn->access_count; i++)
        if (insn->accesses[i].writes)
            store(state, executed->addresses[i], insn->accesses[i].size,
                  register_now(state, insn->stored));

    /* Past the tick, a register without a value would be taken for the sampled one. */
    for (uint64_t left = insn->written; left; left &= left - 1)
        state->registers[(uint8_t)__builtin_ctzll(left)] =
            state->is_past_tick ? LOST_VALUE : NO_VALUE;
    if (adjusted != NO_VALUE)
        state->registers[insn->adjusted] = adjusted;
    if (result != NO_VALUE)
        state->registers[insn->result] =
            result == LOST_VALUE && !state->is_past_tick ? NO_VALUE : result;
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
