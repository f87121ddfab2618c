/*
 * One machine instruction, reduced to what finding addresses needs, the same for x86-64 and
 * AArch64. Registers have perf's numbers (x86: AX BX CX DX SI DI BP SP, R8 at 16; AArch64: X0 to
 * X30, SP at 31). All functions are pure.
 */
#pragma once

#include "base/arch.h"
#include "base/buffer.h"

enum {
    INSN_MAX_LENGTH = 15,
    INSN_MAX_ACCESSES = 2,
    REGISTER_NONE = 0xff,
    REGISTER_COUNT = 32,
};

enum {
    X86_BP = 6,
    X86_SP = 7,
    X86_FLAGS = 9,
    AARCH64_FP = 29,
    AARCH64_LR = 30,
    AARCH64_SP = 31,
};

/* base + extend(index) * scale + displacement. A PC-relative one is given as absolute. */
struct address_expression {
    uint8_t base, index; /* REGISTER_NONE where absent */
    uint8_t scale;
    uint8_t index_bits; /* how much of the index register counts: 8, 16, 32 or 64 */
    bool index_signed;
    bool narrow;       /* the sum wraps at 32 bits */
    bool thread_local; /* relative to FS or GS */
    bool opaque;       /* needs what samples do not hold, such as a vector of indexes */
    int64_t displacement;
};

struct insn_access {
    struct address_expression address;
    uint16_t size; /* of one element where a mask, predicate or count decides how many */
    bool reads, writes;
    bool atomic;   /* locked, exclusive or an LSE atomic */
    bool implicit; /* the stack access of a push, pop, call or return */
};

enum insn_flow {
    FLOW_NEXT,
    FLOW_JUMP,
    FLOW_CONDITIONAL,
    FLOW_CALL,
    FLOW_RETURN,
    FLOW_SYSTEM, /* system calls, traps and their returns */
};

/* How the instruction sets `result`, where that is simple enough to follow. */
enum insn_effect {
    EFFECT_OTHER,
    EFFECT_ADDRESS, /* result = `value`: lea, adrp, a move of a register or constant, an add */
    EFFECT_LOAD,    /* result = the memory of accesses[0] */
    EFFECT_MASK,    /* result = (value.base & kept_bits) | value.displacement: and, movk */
};

/* When a conditional branch is taken. An odd one is the opposite of the even one before it. */
enum insn_condition {
    CONDITION_UNKNOWN = 0,
    CONDITION_EQUAL = 2,
    CONDITION_BELOW = 4,
    CONDITION_BELOW_OR_EQUAL = 6,
    CONDITION_LESS = 8,
    CONDITION_LESS_OR_EQUAL = 10,
    CONDITION_NEGATIVE = 12,
    CONDITION_NOT = 1,
};

enum {
    OPERAND_MEMORY = 0xfe, /* in place of a register: the memory of accesses[0] */
};

/* What cmp or test puts in the flags, or what a branch such as cbz tests for itself. */
struct insn_comparison {
    uint8_t bits;        /* 0 if the instruction makes none that is understood */
    bool is_and;         /* left & right, rather than left - right */
    uint8_t left, right; /* `right` is REGISTER_NONE for the immediate */
    int64_t immediate;
};

struct insn {
    uint8_t length;
    enum insn_flow flow;
    bool indirect;
    uint64_t target; /* of a direct branch */
    uint8_t access_count;
    struct insn_access accesses[INSN_MAX_ACCESSES];
    uint64_t written; /* a bit for each register that it changes */
    enum insn_effect effect;
    uint8_t result;
    uint8_t result_bits; /* 32 or 64; a 32-bit result is zero-extended */
    struct address_expression value;
    uint8_t stored;   /* the register that a plain store writes to accesses[0], or REGISTER_NONE */
    bool load_signed; /* EFFECT_LOAD extends the sign to result_bits */
    uint64_t kept_bits;
    /* A register that moves by a constant on the side: push, pop, pre- and post-indexing. */
    uint8_t adjusted;
    int32_t adjustment;
    bool repeats;  /* a rep prefix: it can be interrupted half-way */
    bool is_fence; /* it waits for earlier stores */
    bool may_set_flags;
    uint8_t condition; /* enum insn_condition */
    struct insn_comparison comparison;
};

/* The low `bits` of a value, extended to 64. */
static inline uint64_t extend_bits(uint64_t value, unsigned bits, bool is_signed)
{
    if (bits == 0 || bits >= 64)
        return value;
    uint64_t low = value & (BIT(bits) - 1);
    return is_signed ? (low ^ BIT(bits - 1)) - BIT(bits - 1) : low;
}

/* Pass 0 for a register that the expression lacks. */
static inline uint64_t address_value(const struct address_expression *expression, uint64_t base,
                                     uint64_t index)
{
    index = extend_bits(index, expression->index_bits, expression->index_signed);
    uint64_t sum = base + index * expression->scale + (uint64_t)expression->displacement;
    return expression->narrow ? (uint32_t)sum : sum;
}

static inline uint8_t insn_stack_register(enum arch arch)
{
    return arch == ARCH_AARCH64 ? AARCH64_SP : X86_SP;
}

static inline uint8_t insn_frame_register(enum arch arch)
{
    return arch == ARCH_AARCH64 ? AARCH64_FP : X86_BP;
}

/* A bit for each register that a callee hands back unchanged. */
static inline uint32_t insn_preserved_registers(enum arch arch)
{
    switch (arch) {
    case ARCH_X86_64:
        return 0x00f00042; /* BX, BP, R12 to R15 */
    case ARCH_AARCH64:
        return 0x3ff80000; /* X19 to X29 */
    default:
        return 0; /* i386 code gets its own address by a call that breaks the convention */
    }
}

static inline bool insn_has_decoder(enum arch arch)
{
    return arch == ARCH_X86_64 || arch == ARCH_I386 || arch == ARCH_AARCH64;
}

/* False for bytes that are no instruction, and for architectures without a decoder. */
bool insn_decode(enum arch arch, const uint8_t *code, size_t size, uint64_t address,
                 struct insn *insn);

/* Only an instruction's place in the flow of control, which is several times cheaper to get. */
struct insn_outline {
    uint8_t length;
    bool continues; /* the next instruction can follow it, if only after a call's return */
    bool jumps;     /* directly, to `target` */
    bool is_padding;
    uint64_t target;
};

bool insn_outline(enum arch arch, const uint8_t *code, size_t size, uint64_t address,
                  struct insn_outline *outline);

/* Appends the instruction in assembly language, and returns its length, or 0. */
size_t insn_format(enum arch arch, const uint8_t *code, size_t size, uint64_t address,
                   struct buffer *out);
/* A register's number in DWARF, or -1. */
int insn_dwarf_register(enum arch arch, uint8_t reg);
