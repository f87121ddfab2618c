/* How values move between registers, where `struct insn` has no effect that says so. */
#pragma once

#include "decoder/insn.h"

/* result = addend + source * multiplier * factor. The addend and multiplier may be REGISTER_NONE.
 */
struct insn_product {
    uint8_t result, addend, source, multiplier;
    uint64_t factor;
    bool adds_memory; /* the addend is the memory of accesses[0] */
};

/* Widths and extensions are left out, so this tells strides and not values. */
bool insn_decode_product(enum arch arch, const uint8_t *code, size_t size,
                         struct insn_product *product);
/* The two 64-bit registers that ldp loads or stp stores. */
bool insn_decode_pair(enum arch arch, const uint8_t *code, size_t size, uint8_t registers[2]);
/* The two registers that cmov or csel chooses between. */
bool insn_decode_choice(enum arch arch, const uint8_t *code, size_t size, uint8_t registers[2]);
