#include "decoder/insn.h"

#include "decoder/insn/backends.h"

/* A bit for each register that a callee hands back unchanged. */
static uint32_t preserved_registers(enum arch arch)
{
    switch (arch) {
    case ARCH_X86_64:
        return 0x00f000c2; /* BX, BP, SP, R12 to R15 */
    case ARCH_AARCH64:
        return 0xbff80000; /* X19 to X29, SP */
    default:
        return BIT(
            X86_SP); /* i386 code gets its own address by a call that breaks the convention */
    }
}

bool insn_decode(enum arch arch, const uint8_t *code, size_t size, uint64_t address,
                 struct insn *insn)
{
    *insn = (struct insn){0};
    bool is_valid = false;
    if (arch == ARCH_X86_64 || arch == ARCH_I386)
        is_valid = size > 0 && x86_decode(arch, code, size, address, insn);
    else if (arch == ARCH_AARCH64)
        is_valid = size >= 4 && aarch64_decode(aarch64_word(code), address, insn);
    if (insn->flow == FLOW_CALL)
        insn->clobbered = ~preserved_registers(arch);
    return is_valid;
}

bool insn_outline(enum arch arch, const uint8_t *code, size_t size, uint64_t address,
                  struct insn_outline *outline)
{
    if (arch == ARCH_X86_64 || arch == ARCH_I386)
        return size > 0 && x86_outline(arch, code, size, address, outline);
    struct insn insn;
    if (!insn_decode(arch, code, size, address, &insn))
        return false;
    *outline = (struct insn_outline){
        .length = insn.length,
        .continues = insn.flow != FLOW_JUMP && insn.flow != FLOW_RETURN,
        .jumps = (insn.flow == FLOW_JUMP || insn.flow == FLOW_CONDITIONAL) && !insn.indirect,
        .may_use_table = insn.flow == FLOW_JUMP && insn.indirect,
        .is_padding = aarch64_word(code) == AARCH64_NOP,
        .target = insn.target};
    return true;
}

size_t insn_final_call(enum arch arch, const uint8_t *code, size_t size)
{
    struct insn insn;
    for (size_t length = size; length; length--)
        if (insn_decode(arch, code + size - length, length, 0, &insn) && insn.flow == FLOW_CALL &&
            insn.length == length)
            return length;
    return 0;
}

int insn_dwarf_register(enum arch arch, uint8_t reg)
{
    static const int x86_64[] = {0, 3, 2, 1, 4, 5, 6, 7};
    static const int x86_32[] = {0, 3, 1, 2, 6, 7, 5, 4};
    switch (arch) {
    case ARCH_X86_64:
        if (reg < COUNT_OF(x86_64))
            return x86_64[reg];
        return reg >= 16 && reg < 24 ? reg - 8 : -1;
    case ARCH_I386:
        return reg < COUNT_OF(x86_32) ? x86_32[reg] : -1;
    case ARCH_AARCH64:
        return reg < REGISTER_COUNT ? reg : -1;
    default:
        return -1;
    }
}
