#include "decoder/frame_use.h"

static void expose(struct frame_use *use, uint8_t reg, int64_t offset)
{
    if (reg == REGISTER_NONE || (reg != use->stack_register && reg != use->frame_register))
        return;
    int64_t *lowest = reg == use->stack_register ? &use->stack_exposed : &use->frame_exposed;
    /* A copy of the frame pointer is made to subtract from. */
    if (reg == use->frame_register && offset == 0)
        offset = INT64_MIN;
    *lowest = offset < *lowest ? offset : *lowest;
}

static void note_exposures(struct frame_use *use, const struct insn *insn)
{
    for (unsigned i = 0; i < insn->access_count; i++) {
        const struct address_expression *address = &insn->accesses[i].address;
        if (address->index != REGISTER_NONE || insn->accesses[i].is_bit_string)
            expose(use, address->base, address->displacement);
        expose(use, address->index, INT64_MIN);
    }
    for (unsigned i = 0; i < insn->assignment_count; i++) {
        const struct operation *value = &insn->assignments[i].value;
        uint8_t target = insn->assignments[i].target;
        bool saves_frame = operand_is_memory(target) && value->a != use->stack_register &&
                           insn->accesses[0].address.base == use->stack_register;
        if (target == use->stack_register || target == use->frame_register || saves_frame)
            continue;
        expose(use, value->a, value->kind == OP_SUM ? (int64_t)value->constant : INT64_MIN);
        expose(use, value->b, INT64_MIN);
    }
}

struct frame_use frame_use_of(enum arch arch, const uint8_t *code, size_t size)
{
    uint8_t sp = insn_stack_register(arch), fp = insn_frame_register(arch);
    struct frame_use use = {sp, REGISTER_NONE, size ? INT64_MAX : INT64_MIN, INT64_MAX};
    bool has_just_saved = false;
    struct insn insn;
    for (size_t at = 0; at < size; at += insn.length) {
        if (!insn_decode(arch, code + at, size - at, at, &insn)) {
            use.stack_exposed = INT64_MIN;
            break;
        }
        /* On x86, BP is as often a pointer to a buffer at the bottom of the frame. */
        const struct operation *value = insn_assigned(&insn, fp);
        if (value && value->kind == OP_SUM && value->a == sp && value->b == NO_OPERAND &&
            (arch == ARCH_AARCH64 || (has_just_saved && !value->constant)))
            use.frame_register = fp;
        value = insn_assigned(&insn, OPERAND_MEMORY);
        if (insn.written & BIT(sp))
            has_just_saved = value && (value->a == fp || value->b == fp);
        note_exposures(&use, &insn);
    }
    return use;
}

enum access_place frame_use_place(const struct frame_use *use, const struct insn_access *access)
{
    const struct address_expression *address = &access->address;
    bool by_stack = address->base == use->stack_register;
    if (access->implicit)
        return PLACE_PRIVATE_SLOT;
    /* Variables lie below a thread's base, and the C library's own words, such as a canary, above.
     */
    if (address->thread_local && address->base == REGISTER_NONE &&
        address->index == REGISTER_NONE && address->displacement >= 0)
        return PLACE_FRAME;
    if (address->base == REGISTER_NONE || address->thread_local ||
        (!by_stack && address->base != use->frame_register))
        return PLACE_ELSEWHERE;
    /* How far the two registers are apart is not known, so each may reach what the other exposes.
     */
    int64_t own = by_stack ? use->stack_exposed : use->frame_exposed;
    int64_t other = by_stack ? use->frame_exposed : use->stack_exposed;
    return address->index == REGISTER_NONE && !address->opaque && !access->is_bit_string &&
                   other == INT64_MAX && address->displacement + access->size <= own
               ? PLACE_PRIVATE_SLOT
               : PLACE_FRAME;
}
