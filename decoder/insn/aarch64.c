/*
 * AArch64 instructions other than loads and stores, by the encoding groups of the Arm
 * Architecture Reference Manual. Within a group, unallocated encodings are not told apart.
 */
#include "decoder/insn/backends.h"

static unsigned width_of(uint32_t word)
{
    return a64_bit(word, 31) ? 64 : 32;
}

/* A logical immediate is a rotated run of ones, repeated to fill the register. */
static bool logical_immediate(uint32_t word, uint64_t *value)
{
    unsigned ones = a64_field(word, 10, 15);
    unsigned pattern = (unsigned)a64_bit(word, 22) << 6 | (~ones & 0x3f);
    if (pattern < 2)
        return false;
    unsigned size = 1u << (31 - __builtin_clz(pattern));
    unsigned rotation = a64_field(word, 16, 21) & (size - 1);
    ones = (ones & (size - 1)) + 1;
    if (ones == size)
        return false;
    uint64_t run = BIT(ones) - 1;
    if (rotation)
        run = extend_bits(run >> rotation | run << (size - rotation), size, false);
    for (; size < 64; size *= 2)
        run |= run << size;
    *value = run;
    return true;
}

static bool decode_logical_immediate(uint32_t word, struct insn *insn)
{
    enum {
        AND,
        ORR,
        EOR,
        ANDS
    } operation = a64_field(word, 29, 30);
    uint8_t result =
        operation == ANDS ? a64_register_or_zero(word, 0) : a64_register_or_sp(word, 0);
    uint8_t source = a64_register_or_zero(word, 5);
    uint64_t immediate;
    if (!logical_immediate(word, &immediate))
        return false;
    enum operation_kind kind = operation == ORR ? OP_OR : operation == EOR ? OP_XOR : OP_AND;
    if (operation == ORR && source == REGISTER_NONE)
        kind = OP_SUM;
    insn_assign(insn, result, width_of(word), operation_of(kind, source, REGISTER_NONE, immediate));
    return true;
}

static void decode_move_wide(uint32_t word, struct insn *insn)
{
    enum {
        MOVN,
        MOVZ = 2,
        MOVK
    } operation = a64_field(word, 29, 30);
    uint8_t result = a64_register_or_zero(word, 0);
    unsigned shift = 16u * a64_field(word, 21, 22);
    uint64_t half = bits_of(word, 5, 20),
             whole = operation == MOVN ? ~(half << shift) : half << shift;
    struct operation value = operation_offset(REGISTER_NONE, (int64_t)whole);
    if (operation == MOVK) {
        value = operation_of(OP_INSERT, result, REGISTER_NONE, half);
        value.scale = (uint8_t)shift;
    }
    insn_assign(insn, result, width_of(word), value);
}

/* The shifts and extensions: a field of a register, moved down to bit 0 or up from there. */
static void decode_bit_field(uint32_t word, struct insn *insn)
{
    enum {
        SBFM,
        BFM,
        UBFM
    } operation = a64_field(word, 29, 30);
    unsigned width = width_of(word), rotation = a64_field(word, 16, 21);
    unsigned bits = a64_field(word, 10, 15) + 1u, shift = (width - rotation) % width;
    uint8_t source = a64_register_or_zero(word, 5);
    struct operation value = operation_of(OP_SHIFT_RIGHT, REGISTER_NONE, source, rotation);
    if (rotation == 0 || bits <= rotation) {
        value = operation_multiple(REGISTER_NONE, source, BIT(shift));
        bits = bits + shift == width ? 64 : bits;
    }
    insn_reads(insn, source);
    if (operation == BFM || rotation >= width)
        value.kind = OP_UNKNOWN;
    insn_assign(insn, a64_register_or_zero(word, 0), width,
                operation_extending(value, bits, operation == SBFM));
}

/* An add or subtract that sets the flags cannot write SP. */
static uint8_t arithmetic_result(uint32_t word)
{
    return a64_bit(word, 29) ? a64_register_or_zero(word, 0) : a64_register_or_sp(word, 0);
}

static bool decode_immediate_data(uint32_t word, uint64_t address, struct insn *insn)
{
    switch (a64_field(word, 23, 25)) {
    case 0:
    case 1: {
        uint64_t offset = (uint64_t)a64_signed(word, 5, 23) << 2 | a64_field(word, 29, 30);
        uint64_t value =
            a64_bit(word, 31) ? (address & ~UINT64_C(0xfff)) + (offset << 12) : address + offset;
        insn_assign(insn, a64_register_or_zero(word, 0), 64,
                    operation_offset(REGISTER_NONE, (int64_t)value));
        return true;
    }
    case 2: {
        insn_reads(insn, a64_register_or_sp(word, 5));
        int64_t amount = (int64_t)(bits_of(word, 10, 21) << (a64_bit(word, 22) ? 12 : 0));
        insn_assign(
            insn, arithmetic_result(word), width_of(word),
            operation_offset(a64_register_or_sp(word, 5), a64_bit(word, 30) ? -amount : amount));
        return true;
    }
    case 3:
        insn_writes(insn, a64_register_or_sp(word, 0));
        return true;
    case 4:
        return decode_logical_immediate(word, insn);
    case 5:
        decode_move_wide(word, insn);
        return true;
    case 6:
        decode_bit_field(word, insn);
        return true;
    default:
        insn_reads(insn, a64_register_or_zero(word, 5));
        insn_reads(insn, a64_register_or_zero(word, 16));
        insn_writes(insn, a64_register_or_zero(word, 0));
        return true;
    }
}

static void decode_register_data(uint32_t word, struct insn *insn)
{
    uint8_t result = a64_register_or_zero(word, 0);
    bool compares = (word & 0x1fe00000) == 0x1a400000;
    bool only_sets_flags = (word & 0x1fe02000) == 0x1a000000 && a64_field(word, 10, 15) != 0;
    uint8_t first = a64_register_or_zero(word, 5), second = a64_register_or_zero(word, 16);
    bool is_unary = (word & 0x5fe00000) == 0x5ac00000 || (compares && a64_bit(word, 11));
    insn_reads(insn, first);
    insn_reads(insn, is_unary ? REGISTER_NONE : second);
    insn->reads_flags = (word & 0x1f200000) == 0x1a000000 && a64_field(word, 22, 23) != 3;
    if (compares || only_sets_flags)
        return;
    uint64_t sign = a64_bit(word, 30) ? UINT64_MAX : 1;
    struct operation value = {0};
    if ((word & 0x7fe0ffe0) == 0x2a0003e0) { /* mov */
        value = operation_offset(second, 0);
    } else if ((word & 0x1fe0fc00) == 0x0a000000) { /* and, orr, eor and ands */
        static const enum operation_kind kinds[] = {OP_AND, OP_OR, OP_XOR, OP_AND};
        value = operation_of(kinds[a64_field(word, 29, 30)], first, second, 0);
    } else if ((word & 0x1fe00000) == 0x0b000000) { /* add or subtract, shifted left */
        value = operation_multiple(first, second, sign << a64_field(word, 10, 15));
    } else if ((word & 0x1fe00000) == 0x0b200000) { /* or extended */
        value = operation_multiple(a64_register_or_sp(word, 5), second,
                                   sign << a64_field(word, 10, 12));
        value = operation_extending(value, 8u << a64_field(word, 13, 14), a64_bit(word, 15));
        result = arithmetic_result(word);
    } else if ((word & 0x7f400000) == 0x1b000000) { /* madd, msub and their long forms */
        value = operation_of(OP_PRODUCT, a64_register_or_zero(word, 10), first,
                             a64_bit(word, 15) ? UINT64_MAX : 1);
        value.c = second;
    } else if ((word & 0x7fe00c00) == 0x1a800000) { /* csel */
        value = operation_of(OP_CHOICE, first, second, 0);
    } else if ((word & 0xffe0fc00) == 0x9ac01000 || (word & 0xbfe0e000) == 0x9a002000) {
        /* irg, addpt and subpt */
        result = a64_register_or_sp(word, 0);
    }
    insn_assign(insn, result, width_of(word), value);
}

static void set_branch(struct insn *insn, enum insn_flow flow, uint64_t address, int64_t words)
{
    insn->flow = flow;
    insn->target = address + (uint64_t)words * 4;
}

static void decode_register_branch(uint32_t word, struct insn *insn)
{
    static const enum insn_flow flows[] = {FLOW_JUMP, FLOW_CALL, FLOW_RETURN};
    unsigned kind = a64_field(word, 21, 23);
    insn->flow = kind < COUNT_OF(flows) ? flows[kind] : FLOW_SYSTEM;
    insn->indirect = true;
    insn->through = a64_register_or_zero(word, 5);
}

static void decode_system(uint32_t word, struct insn *insn)
{
    if ((word & 0xffffffe0) == 0xd50b7420 || (word & 0xffffffe0) == 0xd50b7480) {
        /* dc zva and gzva, on all but a few cores 64 bytes */
        insn->accesses[insn->access_count++] = (struct insn_access){
            .address = address_at(a64_register_or_zero(word, 0), 0), .size = 64, .writes = true};
    } else if ((word & 0xfffff01f) == 0xd503201f) { /* hints, of which some sign a pointer */
        unsigned hint = a64_field(word, 5, 11);
        if (hint == 7 || (hint >= 24 && hint < 32))
            insn_writes(insn, AARCH64_LR);
        else if (hint >= 8 && hint < 16)
            insn_writes(insn, 17);
        insn->read = insn->written;
        insn->is_pause = hint == 1 || hint == 2;    /* yield and wfe */
    } else if ((word & 0xfffff0ff) == 0xd50330df) { /* isb, which many take for its delay */
        insn->is_pause = true;
    } else if ((word & 0xfffff2df) == 0xd503329f) { /* dmb and dsb, unless only of loads */
        insn->is_fence = true;
    } else if ((word & 0xffffffe0) == 0xd53bd040) { /* mrs from tpidr_el0 */
        insn_assign(insn, a64_register_or_zero(word, 0), 64,
                    operation_offset(OPERAND_THREAD_BASE, 0));
    } else if (a64_bit(word, 21)) {
        insn_writes(insn, a64_register_or_zero(word, 0));
    }
}

static bool decode_control(uint32_t word, uint64_t address, struct insn *insn)
{
    if ((word & 0x7c000000) == 0x14000000) {
        set_branch(insn, a64_bit(word, 31) ? FLOW_CALL : FLOW_JUMP, address,
                   a64_signed(word, 0, 25));
    } else if ((word & 0x7e000000) == 0x34000000 || (word & 0xff000000) == 0x54000000) {
        set_branch(insn, FLOW_CONDITIONAL, address, a64_signed(word, 5, 23));
    } else if ((word & 0x7e000000) == 0x36000000) {
        set_branch(insn, FLOW_CONDITIONAL, address, a64_signed(word, 5, 18));
    } else if ((word & 0x7e000000) == 0x74000000) { /* compare and branch, Armv9.6 */
        set_branch(insn, FLOW_CONDITIONAL, address, a64_signed(word, 5, 13));
    } else if ((word & 0xff000000) == 0xd4000000) {
        insn->flow = FLOW_SYSTEM;
        insn_writes(insn, 0);
    } else if ((word & 0xff000000) == 0xd5000000) {
        decode_system(word, insn);
    } else if ((word & 0xfe000000) == 0xd6000000) {
        decode_register_branch(word, insn);
    } else if ((word & 0xff000000) == 0x55000000) { /* a return that authenticates by a label */
        insn->flow = FLOW_RETURN;
        insn->indirect = true;
    } else {
        return false;
    }
    if (insn->flow == FLOW_CALL)
        insn_writes(insn, AARCH64_LR);
    return true;
}

/* Only conversions to an integer and moves out of a vector reach the general registers. */
static void decode_floating_point(uint32_t word, struct insn *insn)
{
    bool converts = (word & 0x5f20fc00) == 0x1e200000 || (word & 0x5f200000) == 0x1e000000;
    unsigned operation = a64_field(word, 16, 18);
    bool from_integer = operation == 2 || operation == 3 || operation == 7;
    bool extracts_lane = (word & 0xbfe0ec00) == 0x0e002c00;
    if ((converts && !from_integer) || extracts_lane)
        insn_writes(insn, a64_register_or_zero(word, 0));
}

static void decode_sve(uint32_t word, struct insn *insn)
{
    if (a64_bit(word, 31))
        aarch64_decode_sve_memory(word, insn);
    else if ((word & 0xffa0f000) == 0x04205000) /* addvl and addpl */
        insn_writes(insn, a64_register_or_sp(word, 0));
    else /* some of the rest count into a general register */
        insn_writes(insn, a64_register_or_zero(word, 0));
}

/* cmp and tst, and the subs and ands that they are forms of, without a shift. */
static void find_comparison(uint32_t word, struct insn *insn)
{
    struct insn_comparison comparison = {.bits = (uint8_t)width_of(word),
                                         .left = a64_register_or_zero(word, 5),
                                         .right = REGISTER_NONE};
    uint64_t immediate = 0;
    if ((word & 0x7fc00000) == 0x71000000) {
        immediate = bits_of(word, 10, 21);
    } else if ((word & 0x7f800000) == 0x72000000 && logical_immediate(word, &immediate)) {
        comparison.is_and = true;
    } else if ((word & 0x7e20fc00) == 0x6a000000) {
        comparison.is_and = !a64_bit(word, 24);
        comparison.right = a64_register_or_zero(word, 16);
    } else {
        return;
    }
    comparison.immediate = (int64_t)immediate;
    if (comparison.left != REGISTER_NONE)
        insn->comparison = comparison;
}

static void find_condition(uint32_t word, struct insn *insn)
{
    static const uint8_t conditions[8] = {CONDITION_EQUAL,
                                          CONDITION_BELOW | CONDITION_NOT,
                                          CONDITION_NEGATIVE,
                                          CONDITION_UNKNOWN,
                                          CONDITION_BELOW_OR_EQUAL | CONDITION_NOT,
                                          CONDITION_LESS | CONDITION_NOT,
                                          CONDITION_LESS_OR_EQUAL | CONDITION_NOT};
    if ((word & 0xff000000) == 0x54000000) {
        uint8_t condition = conditions[a64_field(word, 1, 3)];
        insn->condition = condition ? condition ^ a64_bit(word, 0) : CONDITION_UNKNOWN;
        insn->reads_flags = true;
    } else if ((word & 0x7c000000) == 0x34000000 && a64_field(word, 0, 4) != 31) {
        unsigned bit = a64_bit(word, 31) * 32u + a64_field(word, 19, 23);
        insn->condition = CONDITION_EQUAL | a64_bit(word, 24);
        insn->comparison =
            (struct insn_comparison){.bits = (uint8_t)width_of(word),
                                     .is_and = true,
                                     .left = a64_field(word, 0, 4),
                                     .right = REGISTER_NONE,
                                     .immediate = a64_bit(word, 25) ? (int64_t)BIT(bit) : -1};
    }
}

static bool decode_by_group(uint32_t word, uint64_t address, struct insn *insn)
{
    unsigned group = a64_field(word, 25, 28);
    insn->uses_vectors = (group & 0x6) == 0x6 || group == 2 || group == 0;
    if ((group & 0x5) == 0x4)
        return aarch64_decode_memory(word, address, insn);
    if ((group & 0xe) == 0x8)
        return decode_immediate_data(word, address, insn);
    if ((group & 0xe) == 0xa)
        return decode_control(word, address, insn);
    if ((group & 0x7) == 0x5)
        decode_register_data(word, insn);
    else if ((group & 0x7) == 0x7)
        decode_floating_point(word, insn);
    else if (group == 2)
        decode_sve(word, insn);
    else if ((word & 0xfe000000) == 0xe0000000)
        aarch64_decode_sme_memory(word, insn);
    else if (group == 0 && a64_bit(word, 31)) /* the rest of SME */
        insn_writes(insn, a64_register_or_zero(word, 0));
    else
        return false;
    return true;
}

/* Known to, that is: hints, barriers, and the integer instructions without an S form. */
static bool keeps_flags(uint32_t word, const struct insn *insn)
{
    bool is_logical = (word & 0x1f000000) == 0x0a000000 || (word & 0x1f800000) == 0x12000000;
    if (is_logical)
        return a64_field(word, 29, 30) != 3;
    bool is_integer = a64_field(word, 26, 28) == 4 || a64_field(word, 25, 27) == 5;
    if (is_integer || insn->assignment_count)
        return !a64_bit(word, 29) || insn->access_count;
    return insn->access_count || (word & 0xffffe01f) == 0xd503201f || insn->flow == FLOW_JUMP;
}

bool aarch64_decode(uint32_t word, uint64_t address, struct insn *insn)
{
    if (!decode_by_group(word, address, insn))
        return false;
    insn->length = 4;
    if (insn->flow == FLOW_CONDITIONAL) {
        find_condition(word, insn);
        return true;
    }
    find_comparison(word, insn);
    insn->may_set_flags = insn->repeats || !keeps_flags(word, insn);
    return true;
}
