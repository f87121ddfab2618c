#include "decoder/insn/product.h"

#include "base/cursor.h"

static uint8_t x86_register(unsigned encoded)
{
    static const uint8_t low[] = {0, 2, 3, 1, 7, 6, 4, 5};
    return encoded < 8 ? low[encoded] : (uint8_t)(encoded + 8);
}

/* Only the forms between registers. */
static bool x86_product(const uint8_t *code, size_t size, struct insn_product *product)
{
    struct cursor bytes = cursor_over(code, size);
    unsigned opcode = cursor_u8(&bytes), rex = 0;
    if ((opcode & 0xf0) == 0x40) {
        rex = opcode;
        opcode = cursor_u8(&bytes);
    }
    if (opcode == 0x0f)
        opcode = 0x0f00U | cursor_u8(&bytes);
    unsigned modrm = cursor_u8(&bytes), field = modrm >> 3 & 7;
    uint8_t reg = x86_register(field | (rex & 4) << 1);
    uint8_t other = x86_register((modrm & 7) | (rex & 1) << 3);
    uint64_t immediate = 0;
    if (opcode == 0x69)
        for (unsigned shift = 0; shift < 32; shift += 8)
            immediate |= (uint64_t)cursor_u8(&bytes) << shift;
    if (opcode == 0x29)
        *product = (struct insn_product){other, other, reg, REGISTER_NONE, UINT64_MAX};
    else if (opcode == 0x2b)
        *product = (struct insn_product){reg, reg, other, REGISTER_NONE, UINT64_MAX};
    else if (opcode == 0x69)
        *product = (struct insn_product){reg, REGISTER_NONE, other, REGISTER_NONE,
                                         (uint64_t)(int64_t)(int32_t)immediate};
    else if (opcode == 0x0faf)
        *product = (struct insn_product){reg, REGISTER_NONE, reg, other, 1};
    else if (opcode == 0xc1 && field == 4)
        *product = (struct insn_product){other, REGISTER_NONE, other, REGISTER_NONE,
                                         BIT(cursor_u8(&bytes) & 63)};
    else
        return false;
    return !bytes.failed && modrm >> 6 == 3;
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
        *product = (struct insn_product){result, aarch64_register(word, 10), first, second,
                                         word & BIT(15) ? UINT64_MAX : 1};
    else if ((word & 0x1fe00000) == 0x0b000000) /* add or sub of a register shifted left */
        *product = (struct insn_product){result, first, second, REGISTER_NONE, sign << shift};
    else if ((word & 0x1fe00000) == 0x0b200000 && first != REGISTER_NONE) /* or extended */
        *product = (struct insn_product){result, first, second, REGISTER_NONE, sign << (shift & 7)};
    else if ((word & 0x3f800000) == 0x13000000 && shift < rotation && rotation < width)
        /* lsl, sbfiz, ubfiz */
        *product = (struct insn_product){result, REGISTER_NONE, first, REGISTER_NONE,
                                         BIT(width - rotation)};
    else
        return false;
    return true;
}

bool insn_decode_product(enum arch arch, const uint8_t *code, size_t size,
                         struct insn_product *product)
{
    if (arch == ARCH_X86_64)
        return x86_product(code, size, product);
    return arch == ARCH_AARCH64 && size >= 4 &&
           aarch64_product((uint32_t)code[3] << 24 | (uint32_t)code[2] << 16 |
                               (uint32_t)code[1] << 8 | code[0],
                           product);
}
