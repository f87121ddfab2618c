/* Instructions as text: x86 by Zydis, AArch64 by Capstone. */
#pragma once

#include "decoder/insn.h"

/* Starts as zeros. Each thread needs its own. */
struct disassembler {
    struct capstone *capstone; /* loaded for the first AArch64 instruction */
};

/*
 * Appends the instruction in assembly language, and returns its length, or 0. An AArch64 word that
 * has no text is given as ".inst 0x...".
 */
size_t disassemble(struct disassembler *disassembler, enum arch arch, const uint8_t *code,
                   size_t size, uint64_t address, struct buffer *out);
void disassembler_free(struct disassembler *disassembler);
