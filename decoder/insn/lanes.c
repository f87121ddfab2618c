#include "decoder/insn/lanes.h"

#include <Zydis/Zydis.h>

enum {
    NO_VECTOR = 0xff,
};

static bool decode(const uint8_t *code, size_t size, ZydisDecodedInstruction *head,
                   ZydisDecodedOperand *operands)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, size, head, operands));
}

static uint8_t vector_of(const ZydisDecodedOperand *operand)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return NO_VECTOR;
    ZydisRegisterClass class = ZydisRegisterGetClass(operand->reg.value);
    return class == ZYDIS_REGCLASS_XMM || class == ZYDIS_REGCLASS_YMM || class == ZYDIS_REGCLASS_ZMM
               ? (uint8_t)ZydisRegisterGetId(operand->reg.value)
               : NO_VECTOR;
}

bool lane_is_extracted(const uint8_t *code, size_t size, struct vector_lane *lane)
{
    ZydisDecodedInstruction head;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (!decode(code, size, &head, operands))
        return false;
    bool chooses =
        head.mnemonic == ZYDIS_MNEMONIC_PEXTRQ || head.mnemonic == ZYDIS_MNEMONIC_VPEXTRQ;
    if (!chooses && head.mnemonic != ZYDIS_MNEMONIC_MOVQ && head.mnemonic != ZYDIS_MNEMONIC_VMOVQ)
        return false;
    *lane = (struct vector_lane){vector_of(&operands[1]), chooses && (operands[2].imm.value.u & 1)};
    return lane->reg != NO_VECTOR && operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           ZydisRegisterGetClass(operands[0].reg.value) == ZYDIS_REGCLASS_GPR64;
}

static bool copies_whole(ZydisMnemonic mnemonic)
{
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_MOVDQA:
    case ZYDIS_MNEMONIC_MOVDQU:
    case ZYDIS_MNEMONIC_MOVAPS:
    case ZYDIS_MNEMONIC_MOVUPS:
    case ZYDIS_MNEMONIC_VMOVDQA:
    case ZYDIS_MNEMONIC_VMOVDQU:
    case ZYDIS_MNEMONIC_VMOVAPS:
    case ZYDIS_MNEMONIC_VMOVUPS:
        return true;
    default:
        return false;
    }
}

enum lane_origin lane_before(const uint8_t *code, size_t size, struct vector_lane *lane)
{
    ZydisDecodedInstruction head;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (!decode(code, size, &head, operands) || head.meta.category == ZYDIS_CATEGORY_CALL ||
        head.mnemonic == ZYDIS_MNEMONIC_VZEROALL)
        return LANE_UNKNOWN;
    bool is_written = false;
    for (unsigned i = 0; i < head.operand_count; i++)
        is_written |= vector_of(&operands[i]) == lane->reg &&
                      (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE);
    if (!is_written || (head.mnemonic == ZYDIS_MNEMONIC_MOVHLPS && lane->is_high))
        return LANE_IN_REGISTER;
    if (head.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX ||
        (head.mnemonic != ZYDIS_MNEMONIC_MOVHLPS && !copies_whole(head.mnemonic)))
        return LANE_UNKNOWN;
    lane->is_high |= head.mnemonic == ZYDIS_MNEMONIC_MOVHLPS;
    lane->reg = vector_of(&operands[1]);
    return lane->reg == NO_VECTOR ? LANE_IN_MEMORY : LANE_IN_REGISTER;
}
