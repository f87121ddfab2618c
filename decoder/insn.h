/*
 * One machine instruction, reduced to what finding addresses needs, the same for x86-64 and
 * AArch64. Registers have perf's numbers (x86: AX BX CX DX SI DI BP SP, R8 at 16; AArch64: X0 to
 * X30, SP at 31). All functions are pure.
 */
#pragma once

#include <string.h>

#include "base/arch.h"
#include "base/buffer.h"
#include "decoder/operation.h"

enum {
    INSN_MAX_LENGTH = 15,
    INSN_LONGEST_CALL = 7, /* without the prefixes that leave it a call */
    INSN_MAX_ACCESSES = 2,
    INSN_MAX_ASSIGNMENTS = 3,
    REGISTER_NONE = NO_OPERAND,
    REGISTER_COUNT = 32,
};

/* What can stand in place of a register. */
enum {
    OPERAND_MEMORY = REGISTER_COUNT, /* that of accesses[0]; of a pair, the first half */
    OPERAND_SECOND_HALF,
    OPERAND_THREAD_BASE,
    OPERAND_COUNT,
};

enum {
    X86_BP = 6,
    X86_SP = 7,
    X86_IP = 8,
    X86_FLAGS = 9,
    X86_R14 = 22,
    AARCH64_X28 = 28,
    AARCH64_FP = 29,
    AARCH64_LR = 30,
    AARCH64_SP = 31,
    AARCH64_PC = 32,
    AARCH64_ADDRESS_BITS = 48, /* those above may hold a signature */
};

/* base + extend(index) * scale + displacement. A PC-relative one is given as absolute. */
struct address_expression {
    uint8_t base, index; /* REGISTER_NONE where absent */
    uint8_t scale;
    uint8_t index_bits; /* how much of the index register counts: 8, 16, 32 or 64 */
    bool index_signed;
    bool narrow;       /* the sum wraps at 32 bits */
    bool thread_local; /* relative to FS or GS */
    bool opaque;       /* adds what samples do not hold, such as a vector of indexes */
    int64_t displacement;
};

struct insn_access {
    struct address_expression address;
    uint16_t size; /* of one element where a mask, predicate or count decides how many */
    bool reads, writes;
    bool atomic;        /* locked, exclusive or an LSE atomic */
    bool implicit;      /* the stack access of a push, pop, call or return */
    bool is_pair;       /* its halves go to two general registers, or come from them */
    bool is_bit_string; /* the address is that of bit 0, and the register `bit` says which is meant
                         */
    uint8_t bit;
};

/* Which word of a bit string is accessed. */
static inline struct operation bit_string_word(const struct insn_access *access)
{
    unsigned bits = 8u * access->size;
    struct operation word =
        operation_of(OP_SHIFT_RIGHT, NO_OPERAND, access->bit, (unsigned)__builtin_ctz(bits));
    return operation_extending(word, bits, true);
}

enum insn_flow {
    FLOW_NEXT,
    FLOW_JUMP,
    FLOW_CONDITIONAL,
    FLOW_CALL,
    FLOW_RETURN,
    FLOW_SYSTEM, /* system calls, traps and their returns */
};

/* What a register or the memory holds afterwards. Every operand is as it was before. */
struct assignment {
    uint8_t target;
    struct operation value;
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

/* What cmp or test puts in the flags, or what a branch such as cbz tests for itself. */
struct insn_comparison {
    uint8_t bits;        /* 0 if the instruction makes none that is understood */
    bool is_and;         /* left & right, rather than left - right */
    uint8_t left, right; /* `right` is REGISTER_NONE for the immediate */
    int64_t immediate;
};

/* What an atomic does to its memory, where that may be nothing at all. */
enum insn_exchange {
    EXCHANGE_NONE,
    EXCHANGE_SWAP,    /* puts a value or some bits there, whatever was there before */
    EXCHANGE_COMPARE, /* only if it finds the value of the register `expected` */
};

struct insn {
    uint8_t length;
    enum insn_flow flow;
    bool indirect;
    uint8_t through; /* the operand that holds the target of an indirect jump */
    uint64_t target; /* of a direct branch */
    uint8_t access_count;
    struct insn_access accesses[INSN_MAX_ACCESSES];
    /* A bit for each register that it changes itself, and for each that a callee may. */
    uint32_t written, clobbered;
    uint32_t read; /* other than for an address; may be left out where assignments tell */
    uint8_t assignment_count; /* what is written without one gets a value that is not followed */
    struct assignment assignments[INSN_MAX_ASSIGNMENTS];
    struct operation low_result; /* of the 8 or 16 bits that it writes of one register */
    bool repeats;                /* a rep prefix: it can be interrupted half-way */
    bool is_fence;               /* it waits for earlier stores */
    bool is_pause;               /* it tells the core that the code is only waiting */
    bool uses_vectors;           /* or floating point */
    bool may_set_flags, reads_flags;
    uint8_t exchange, expected; /* enum insn_exchange; the old value goes to `expected` */
    uint8_t condition;          /* enum insn_condition */
    struct insn_comparison comparison;
};

/* NULL if the instruction has none for that target. */
static inline const struct operation *insn_assigned(const struct insn *insn, uint8_t target)
{
    for (unsigned i = 0; i < insn->assignment_count; i++)
        if (insn->assignments[i].target == target)
            return &insn->assignments[i].value;
    return NULL;
}

/* Whether the target gets all 64 bits of `source`, as they are. */
static inline bool insn_copies(const struct insn *insn, uint8_t target, uint8_t source)
{
    const struct operation *value = insn_assigned(insn, target), copy = operation_offset(source, 0);
    return value && memcmp(value, &copy, sizeof copy) == 0;
}

/* The access whose memory an operand is. */
static inline struct insn_access insn_memory(const struct insn *insn, uint8_t operand)
{
    struct insn_access part = insn->accesses[0];
    if (part.is_pair)
        part.size /= 2;
    part.address.displacement += operand == OPERAND_SECOND_HALF ? part.size : 0;
    return part;
}

static inline bool operand_is_memory(uint8_t operand)
{
    return operand == OPERAND_MEMORY || operand == OPERAND_SECOND_HALF;
}

/* Without what makes it opaque or thread-local. */
static inline struct operation address_sum(const struct address_expression *address)
{
    return (struct operation){OP_SUM,
                              address->base,
                              address->index,
                              NO_OPERAND,
                              address->narrow ? 32 : 64,
                              address->scale,
                              address->index_bits,
                              address->index_signed,
                              (uint64_t)address->displacement};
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

static inline uint8_t insn_ip_register(enum arch arch)
{
    return arch == ARCH_AARCH64 ? AARCH64_PC : X86_IP;
}

static inline uint8_t insn_frame_register(enum arch arch)
{
    return arch == ARCH_AARCH64 ? AARCH64_FP : X86_BP;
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
    bool may_use_table; /* an indirect jump, other than through one fixed slot */
    uint64_t target;
};

bool insn_outline(enum arch arch, const uint8_t *code, size_t size, uint64_t address,
                  struct insn_outline *outline);

/* The length of a call that may end where the code does, or 0. */
size_t insn_final_call(enum arch arch, const uint8_t *code, size_t size);

/* A register's number in DWARF, or -1. */
int insn_dwarf_register(enum arch arch, uint8_t reg);
