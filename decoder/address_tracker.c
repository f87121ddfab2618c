#include "decoder/address_tracker.h"

void address_tracker_reset(struct address_tracker *tracker, enum arch arch)
{
    tracker->registers.mask = 0;
    tracker->preserved = insn_preserved_registers(arch);
    tracker->next_call = tracker->depth = 0;
    tracker->has_returned = false;
}

static bool read_register(const struct known_registers *registers, uint8_t reg, uint64_t *value)
{
    *value = 0;
    if (reg == REGISTER_NONE)
        return true;
    if (!(registers->mask & BIT(reg)))
        return false;
    *value = registers->values[reg];
    return true;
}

static void write_register(struct known_registers *registers, uint8_t reg, uint64_t value)
{
    registers->values[reg] = value;
    registers->mask |= (uint32_t)BIT(reg);
}

static bool evaluate(const struct known_registers *registers,
                     const struct address_expression *expression, uint64_t *value)
{
    uint64_t base, index;
    if (expression->opaque || expression->thread_local ||
        !read_register(registers, expression->base, &base) ||
        !read_register(registers, expression->index, &index))
        return false;
    *value = address_value(expression, base, index);
    return true;
}

static bool find_result(const struct known_registers *registers, const struct insn *insn,
                        uint64_t *result)
{
    if (insn->effect == EFFECT_ADDRESS)
        return evaluate(registers, &insn->value, result);
    if (insn->effect != EFFECT_MASK || !read_register(registers, insn->value.base, result))
        return false;
    *result = (*result & insn->kept_bits) | (uint64_t)insn->value.displacement;
    return true;
}

static void update_registers(struct known_registers *registers, const struct insn *insn)
{
    uint64_t result = 0, adjusted = 0;
    bool has_result = find_result(registers, insn, &result);
    bool has_adjusted = insn->adjusted != REGISTER_NONE && insn->adjusted != insn->result &&
                        read_register(registers, insn->adjusted, &adjusted);
    registers->mask &= ~(uint32_t)insn->written;
    if (has_adjusted)
        write_register(registers, insn->adjusted, adjusted + (uint64_t)insn->adjustment);
    if (has_result)
        write_register(registers, insn->result, extend_bits(result, insn->result_bits, false));
}

static void copy_registers(struct known_registers *to, const struct known_registers *from,
                           uint32_t mask)
{
    for (mask &= from->mask; mask; mask &= mask - 1) {
        uint8_t reg = (uint8_t)__builtin_ctz(mask);
        write_register(to, reg, from->values[reg]);
    }
}

static void enter_call(struct address_tracker *tracker, uint64_t return_address)
{
    struct tracked_call *call = &tracker->calls[tracker->next_call];
    call->return_address = return_address;
    call->registers.mask = 0;
    copy_registers(&call->registers, &tracker->registers, tracker->preserved);
    tracker->next_call = (tracker->next_call + 1) % TRACKED_CALLS;
    tracker->depth += tracker->depth < TRACKED_CALLS;
}

static void leave_call(struct address_tracker *tracker, uint64_t ip)
{
    tracker->next_call = (tracker->next_call + TRACKED_CALLS - 1) % TRACKED_CALLS;
    const struct tracked_call *call = &tracker->calls[tracker->next_call];
    if (tracker->depth == 0 || call->return_address != ip) {
        tracker->depth = 0;
        return;
    }
    tracker->depth--;
    copy_registers(&tracker->registers, &call->registers, ~tracker->registers.mask);
}

unsigned address_tracker_step(struct address_tracker *tracker, uint64_t ip, const struct insn *insn,
                              uint64_t addresses[INSN_MAX_ACCESSES])
{
    if (tracker->has_returned)
        leave_call(tracker, ip);
    unsigned known = 0;
    for (unsigned i = 0; i < insn->access_count; i++)
        if (evaluate(&tracker->registers, &insn->accesses[i].address, &addresses[i]))
            known |= 1u << i;
    update_registers(&tracker->registers, insn);
    if (insn->flow == FLOW_CALL)
        enter_call(tracker, ip + insn->length);
    else if (insn->flow == FLOW_SYSTEM)
        tracker->registers.mask &= tracker->preserved;
    tracker->has_returned = insn->flow == FLOW_RETURN;
    return known;
}
