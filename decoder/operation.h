/* One step of arithmetic. What its operands stand for, registers or other steps, is up to its user.
 */
#pragma once

#include "base/util.h"

enum {
    NO_OPERAND = 0xff, /* counts as zero */
};

/* `b` stands for its low `index_bits`, extended. The result is cut to `bits`. */
enum operation_kind {
    OP_UNKNOWN,
    OP_SUM,            /* a + b * scale + constant */
    OP_MULTIPLE,       /* a + b * constant */
    OP_AND,            /* a & (b + constant) */
    OP_OR,             /* likewise */
    OP_XOR,            /* likewise */
    OP_INSERT,         /* a, with the 16 bits from bit `scale` on replaced by `constant` */
    OP_SHIFT_RIGHT,    /* b >> constant */
    OP_TRAILING_ZEROS, /* of b */
    /* These two tell strides and types, but no values. */
    OP_PRODUCT, /* a + b * c * constant */
    OP_CHOICE,  /* a or b */
    OP_KINDS,
};

/* It has no padding, so it can be compared as bytes. */
struct operation {
    uint8_t kind, a, b, c;
    uint8_t bits, scale, index_bits;
    bool index_signed;
    uint64_t constant;
};

/* The low `bits` of a value, extended to 64. */
static inline uint64_t extend_bits(uint64_t value, unsigned bits, bool is_signed)
{
    if (bits == 0 || bits >= 64)
        return value;
    uint64_t low = value & (BIT(bits) - 1);
    return is_signed ? (low ^ BIT(bits - 1)) - BIT(bits - 1) : low;
}

static inline struct operation operation_of(enum operation_kind kind, uint8_t a, uint8_t b,
                                            uint64_t constant)
{
    return (struct operation){(uint8_t)kind, a, b, NO_OPERAND, 64, 1, 64, false, constant};
}

static inline struct operation operation_offset(uint8_t a, int64_t offset)
{
    return operation_of(OP_SUM, a, NO_OPERAND, (uint64_t)offset);
}

/* a + b * factor, as a sum where that can be. */
static inline struct operation operation_multiple(uint8_t a, uint8_t b, uint64_t factor)
{
    if (factor > UINT8_MAX)
        return operation_of(OP_MULTIPLE, a, b, factor);
    struct operation sum = operation_of(OP_SUM, a, b, 0);
    sum.scale = (uint8_t)factor;
    return sum;
}

static inline struct operation operation_extending(struct operation operation, unsigned index_bits,
                                                   bool is_signed)
{
    operation.index_bits = (uint8_t)index_bits;
    operation.index_signed = is_signed;
    return operation;
}

static inline struct operation operation_copy(uint8_t from, unsigned bits, bool is_signed)
{
    return bits == 64
               ? operation_offset(from, 0)
               : operation_extending(operation_multiple(NO_OPERAND, from, 1), bits, is_signed);
}

static inline bool operation_is_offset(const struct operation *operation)
{
    return operation->kind == OP_SUM && operation->bits == 64 && operation->b == NO_OPERAND;
}

static inline bool operation_computes(const struct operation *operation)
{
    return operation->kind != OP_UNKNOWN && operation->kind < OP_PRODUCT;
}

/* Only for one that computes. */
static inline uint64_t operation_compute(const struct operation *operation, uint64_t a, uint64_t b)
{
    uint64_t constant = operation->constant, value;
    b = extend_bits(b, operation->index_bits, operation->index_signed);
    if (LIKELY(operation->kind == OP_SUM))
        value = a + b * operation->scale + constant;
    else if (operation->kind == OP_MULTIPLE)
        value = a + b * constant;
    else if (operation->kind == OP_AND)
        value = a & (b + constant);
    else if (operation->kind == OP_OR)
        value = a | (b + constant);
    else if (operation->kind == OP_XOR)
        value = a ^ (b + constant);
    else if (operation->kind == OP_INSERT)
        value = (a & ~(UINT64_C(0xffff) << operation->scale)) | constant << operation->scale;
    else if (operation->kind == OP_SHIFT_RIGHT)
        value = extend_bits(b >> constant, 64 - (unsigned)constant, operation->index_signed);
    else
        value = b ? (uint64_t)__builtin_ctzll(b) : operation->index_bits;
    return extend_bits(value, operation->bits, false);
}
