/* An x86 instruction as Zydis reads it. */
#pragma once

#include <Zydis/Zydis.h>

#include "decoder/insn.h"

struct decoded {
    ZydisDecodedInstruction head;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    uint64_t address;
};

bool x86_read(enum arch arch, const uint8_t *code, size_t size, struct decoded *decoded);
