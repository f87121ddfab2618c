/* The multiplications and subtractions that scale an index, beyond what an address can express. */
#pragma once

#include "decoder/insn.h"

/* result = addend + source * multiplier * factor. The addend and multiplier may be REGISTER_NONE.
 */
struct insn_product {
    uint8_t result, addend, source, multiplier;
    uint64_t factor;
};

/* Widths and extensions are left out, so this tells strides and not values. */
bool insn_decode_product(enum arch arch, const uint8_t *code, size_t size,
                         struct insn_product *product);
