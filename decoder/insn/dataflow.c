#include "decoder/insn/dataflow.h"

#include "base/cursor.h"

static uint8_t x86_register(unsigned encoded)
{
    static const uint8_t low[] = {0, 2, 3, 1, 7, 6, 4, 5};
    return encoded < 8 ? low[encoded] : (uint8_t)(encoded + 8);
}

static struct insn_product product_of(uint8_t result, uint8_t addend, uint8_t source,
                                      uint8_t multiplier, uint64_t factor)
{
    return (struct insn_product){result, addend, source, multiplier, factor, false};
}

/* An instruction with no prefix but REX, up to its ModRM byte. */
struct x86_form {
    unsigned opcode, field;
    uint8_t reg, other;
    bool has_memory; /* in place of `other` */
    struct cursor rest;
};

static struct x86_form x86_form_of(const uint8_t *code, size_t size)
{
    struct x86_form form = {.rest = cursor_over(code, size)};
    unsigned rex = 0;
    form.opcode = cursor_u8(&form.rest);
    if ((form.opcode & 0xf0) == 0x40) {
        rex = form.opcode;
        form.opcode = cursor_u8(&form.rest);
    }
    if (form.opcode == 0x0f)
        form.opcode = 0x0f00U | cursor_u8(&form.rest);
    unsigned modrm = cursor_u8(&form.rest);
    form.field = modrm >> 3 & 7;
    form.reg = x86_register(form.field | (rex & 4) << 1);
    form.other = x86_register((modrm & 7) | (rex & 1) << 3);
    form.has_memory = modrm >> 6 != 3;
    return form;
}

static uint32_t little_endian_word(struct cursor *bytes)
{
    uint32_t word = 0;
    for (unsigned shift = 0; shift < 32; shift += 8)
        word |= (uint32_t)cursor_u8(bytes) << shift;
    return word;
}

static bool x86_product(struct x86_form form, struct insn_product *product)
{
    uint8_t reg = form.reg, other = form.other;
    if (form.has_memory) {
        *product = (struct insn_product){reg, REGISTER_NONE, reg, REGISTER_NONE, 1, true};
        return form.opcode == 0x03;
    }
    if (form.opcode == 0x29) /* sub */
        *product = product_of(other, other, reg, REGISTER_NONE, UINT64_MAX);
    else if (form.opcode == 0x2b)
        *product = product_of(reg, reg, other, REGISTER_NONE, UINT64_MAX);
    else if (form.opcode == 0x69) /* imul */
        *product = product_of(reg, REGISTER_NONE, other, REGISTER_NONE,
                              (uint64_t)(int64_t)(int32_t)little_endian_word(&form.rest));
    else if (form.opcode == 0x0faf)
        *product = product_of(reg, REGISTER_NONE, reg, other, 1);
    else if (form.opcode == 0xc1 && form.field == 4) /* shl */
        *product =
            product_of(other, REGISTER_NONE, other, REGISTER_NONE, BIT(cursor_u8(&form.rest) & 63));
    else
        return false;
    return !form.rest.failed;
}

static uint8_t aarch64_register(uint32_t word, unsigned low)
{
    uint8_t number = (uint8_t)bits_of(word, low, low + 4);
    return number == 31 ? REGISTER_NONE : number;
}

static bool aarch64_product(uint32_t word, struct insn_product *product)
{
    uint8_t result = aarch64_register(word, 0), first = aarch64_register(word, 5);
    uint8_t second = aarch64_register(word, 16);
    uint64_t shift = bits_of(word, 10, 15), rotation = bits_of(word, 16, 21);
    uint64_t sign = word & BIT(30) ? UINT64_MAX : 1;
    unsigned width = word >> 31 ? 64 : 32;
    if ((word & 0x7f400000) == 0x1b000000 && second != REGISTER_NONE) /* madd, msub, smaddl... */
        *product = product_of(result, aarch64_register(word, 10), first, second,
                              word & BIT(15) ? UINT64_MAX : 1);
    else if ((word & 0x1fe00000) == 0x0b000000) /* add or sub of a register shifted left */
        *product = product_of(result, first, second, REGISTER_NONE, sign << shift);
    else if ((word & 0x1fe00000) == 0x0b200000 && first != REGISTER_NONE) /* or extended */
        *product = product_of(result, first, second, REGISTER_NONE, sign << (shift & 7));
    else if ((word & 0x3f800000) == 0x13000000 && shift < rotation && rotation < width)
        /* lsl, sbfiz, ubfiz */
        *product = product_of(result, REGISTER_NONE, first, REGISTER_NONE, BIT(width - rotation));
    else
        return false;
    return true;
}

/* 0, which is no instruction, for another architecture. */
static uint32_t aarch64_word(enum arch arch, const uint8_t *code, size_t size)
{
    struct cursor bytes = cursor_over(code, size);
    return arch == ARCH_AARCH64 && size >= 4 ? little_endian_word(&bytes) : 0;
}

bool insn_decode_product(enum arch arch, const uint8_t *code, size_t size,
                         struct insn_product *product)
{
    return arch == ARCH_X86_64 ? x86_product(x86_form_of(code, size), product)
                               : aarch64_product(aarch64_word(arch, code, size), product);
}

bool insn_decode_pair(enum arch arch, const uint8_t *code, size_t size, uint8_t registers[2])
{
    uint32_t word = aarch64_word(arch, code, size);
    registers[0] = aarch64_register(word, 0);
    registers[1] = aarch64_register(word, 10);
    return (word & 0xfe000000) == 0xa8000000;
}

bool insn_decode_choice(enum arch arch, const uint8_t *code, size_t size, uint8_t registers[2])
{
    if (arch == ARCH_X86_64) {
        struct x86_form form = x86_form_of(code, size);
        registers[0] = form.reg;
        registers[1] = form.other;
        return (form.opcode & 0xfff0) == 0x0f40 && !form.has_memory;
    }
    uint32_t word = aarch64_word(arch, code, size);
    registers[0] = aarch64_register(word, 5);
    registers[1] = aarch64_register(word, 16);
    return (word & 0x7fe00c00) == 0x1a800000;
}
