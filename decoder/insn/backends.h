/* The decoders behind decoder/insn.h. Each is given an instruction that does nothing yet. */
#pragma once

#include "decoder/insn.h"

#define AARCH64_NOP UINT32_C(0xd503201f)

bool x86_decode(enum arch arch, const uint8_t *code, size_t size, uint64_t address,
                struct insn *insn);
bool x86_outline(enum arch arch, const uint8_t *code, size_t size, uint64_t address,
                 struct insn_outline *outline);
size_t x86_format(enum arch arch, const uint8_t *code, size_t size, uint64_t address,
                  struct buffer *out);

bool aarch64_decode(uint32_t word, uint64_t address, struct insn *insn);
bool aarch64_decode_memory(uint32_t word, uint64_t address, struct insn *insn);
void aarch64_decode_sve_memory(uint32_t word, struct insn *insn);
void aarch64_decode_sme_memory(uint32_t word, struct insn *insn);

/* AArch64 code is little-endian whatever the order of its data. */
static inline uint32_t aarch64_word(const uint8_t *code)
{
    return code[0] | (uint32_t)code[1] << 8 | (uint32_t)code[2] << 16 | (uint32_t)code[3] << 24;
}

static inline struct address_expression address_at(uint8_t base, int64_t displacement)
{
    return (struct address_expression){.base = base,
                                       .index = REGISTER_NONE,
                                       .scale = 1,
                                       .index_bits = 64,
                                       .displacement = displacement};
}

static inline void insn_writes(struct insn *insn, uint8_t reg)
{
    if (reg < REGISTER_COUNT)
        insn->written |= (uint32_t)BIT(reg);
}

static inline void insn_reads(struct insn *insn, uint8_t reg)
{
    if (reg < REGISTER_COUNT)
        insn->read |= (uint32_t)BIT(reg);
}

/* A result in no register, as when AArch64 computes into XZR, is dropped. */
static inline void insn_assign(struct insn *insn, uint8_t target, unsigned bits,
                               struct operation value)
{
    insn_writes(insn, target);
    if (target == REGISTER_NONE || value.kind == OP_UNKNOWN)
        return;
    value.bits = (uint8_t)min_u64(bits, value.bits);
    insn->assignments[insn->assignment_count++] = (struct assignment){target, value};
}

/* Fields of an AArch64 instruction. */
static inline uint8_t a64_field(uint32_t word, unsigned low, unsigned high)
{
    return (uint8_t)bits_of(word, low, high);
}

static inline bool a64_bit(uint32_t word, unsigned bit)
{
    return (word >> bit) & 1;
}

static inline int64_t a64_signed(uint32_t word, unsigned low, unsigned high)
{
    return (int64_t)extend_bits(word >> low, high - low + 1, true);
}

/* Register 31 is SP in some places and zero in the others. */
static inline uint8_t a64_register_or_sp(uint32_t word, unsigned low)
{
    return a64_field(word, low, low + 4);
}

static inline uint8_t a64_register_or_zero(uint32_t word, unsigned low)
{
    uint8_t reg = a64_field(word, low, low + 4);
    return reg == 31 ? REGISTER_NONE : reg;
}
