/* x86 instructions, from Zydis's operands. */
#include <Zydis/Zydis.h>

#include "decoder/insn/backends.h"

struct decoded {
    ZydisDecodedInstruction head;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    uint64_t address;
};

static void start_decoder(enum arch arch, ZydisDecoder *decoder)
{
    if (arch == ARCH_X86_64)
        ZydisDecoderInit(decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    else
        ZydisDecoderInit(decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32);
}

static bool decode(enum arch arch, const uint8_t *code, size_t size, struct decoded *decoded)
{
    ZydisDecoder decoder;
    start_decoder(arch, &decoder);
    return ZYAN_SUCCESS(
        ZydisDecoderDecodeFull(&decoder, code, size, &decoded->head, decoded->operands));
}

/* perf's number of the general register that `reg` is a part of. */
static uint8_t general_register(ZydisRegister reg)
{
    static const uint8_t numbers[] = {0, 2, 3, 1, 7, 6, 4, 5, 16, 17, 18, 19, 20, 21, 22, 23};
    if (reg >= ZYDIS_REGISTER_RAX && reg <= ZYDIS_REGISTER_R15)
        return numbers[reg - ZYDIS_REGISTER_RAX];
    if (reg >= ZYDIS_REGISTER_EAX && reg <= ZYDIS_REGISTER_R15D)
        return numbers[reg - ZYDIS_REGISTER_EAX];
    if (reg < ZYDIS_REGISTER_AL || reg > ZYDIS_REGISTER_R15W)
        return REGISTER_NONE;
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
    return numbers[whole - ZYDIS_REGISTER_RAX];
}

/* The register whose low bits an operand is; AH and its kin are not. */
static uint8_t low_register(const ZydisDecodedOperand *operand)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
        (operand->reg.value >= ZYDIS_REGISTER_AH && operand->reg.value <= ZYDIS_REGISTER_BH))
        return REGISTER_NONE;
    return general_register(operand->reg.value);
}

static struct address_expression expression_of(const struct decoded *decoded,
                                               const ZydisDecodedOperand *operand)
{
    const ZydisDecodedOperandMem *memory = &operand->mem;
    struct address_expression expression =
        address_at(general_register(memory->base), memory->disp.value);
    if (memory->base == ZYDIS_REGISTER_RIP || memory->base == ZYDIS_REGISTER_EIP)
        expression.displacement =
            (int64_t)(decoded->address + decoded->head.length + (uint64_t)memory->disp.value);
    expression.index = general_register(memory->index);
    expression.scale = memory->scale ? memory->scale : 1;
    expression.narrow = decoded->head.address_width == 32;
    expression.thread_local =
        memory->segment == ZYDIS_REGISTER_FS || memory->segment == ZYDIS_REGISTER_GS;
    expression.opaque = memory->type == ZYDIS_MEMOP_TYPE_VSIB || decoded->head.address_width == 16;
    return expression;
}

/* These name an address without touching its data. */
static bool only_hints(const ZydisDecodedInstruction *head)
{
    switch (head->meta.category) {
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_WIDENOP:
    case ZYDIS_CATEGORY_PREFETCH:
    case ZYDIS_CATEGORY_PREFETCHWT1:
    case ZYDIS_CATEGORY_CLFLUSHOPT:
    case ZYDIS_CATEGORY_CLWB:
    case ZYDIS_CATEGORY_CLDEMOTE:
    case ZYDIS_CATEGORY_MPX:
    case ZYDIS_CATEGORY_INTERRUPT:
        return true;
    default:
        return head->mnemonic == ZYDIS_MNEMONIC_CLFLUSH ||
               head->mnemonic == ZYDIS_MNEMONIC_INVLPG || head->mnemonic == ZYDIS_MNEMONIC_UD0 ||
               head->mnemonic == ZYDIS_MNEMONIC_UD1;
    }
}

/* These add a register to their memory operand in a way of their own. */
static bool has_hidden_offset(const struct decoded *decoded)
{
    switch (decoded->head.mnemonic) {
    case ZYDIS_MNEMONIC_BT:
    case ZYDIS_MNEMONIC_BTC:
    case ZYDIS_MNEMONIC_BTR:
    case ZYDIS_MNEMONIC_BTS:
        return decoded->operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
    default:
        return decoded->head.mnemonic == ZYDIS_MNEMONIC_XLAT;
    }
}

static bool is_masked(const ZydisDecodedInstruction *head)
{
    return head->avx.mask.reg > ZYDIS_REGISTER_K0 || head->mnemonic == ZYDIS_MNEMONIC_VMASKMOVPS ||
           head->mnemonic == ZYDIS_MNEMONIC_VMASKMOVPD ||
           head->mnemonic == ZYDIS_MNEMONIC_VPMASKMOVD ||
           head->mnemonic == ZYDIS_MNEMONIC_VPMASKMOVQ;
}

static void add_access(const struct decoded *decoded, const ZydisDecodedOperand *operand,
                       struct insn *insn)
{
    const ZydisDecodedInstruction *head = &decoded->head;
    bool reads = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ;
    bool writes = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    if (insn->access_count == INSN_MAX_ACCESSES || (!reads && !writes) || only_hints(head))
        return;
    struct insn_access *access = &insn->accesses[insn->access_count++];
    *access = (struct insn_access){
        .address = expression_of(decoded, operand),
        .size = (uint16_t)((is_masked(head) ? operand->element_size : operand->size) / 8),
        .reads = reads,
        .writes = writes,
        .atomic =
            (head->attributes & ZYDIS_ATTRIB_HAS_LOCK) || head->mnemonic == ZYDIS_MNEMONIC_XCHG,
        .implicit = operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
                    operand->mem.segment == ZYDIS_REGISTER_SS,
    };
    access->address.opaque |= has_hidden_offset(decoded);
    if (access->implicit)
        access->address.narrow = head->stack_width == 32;
    if (access->implicit && writes)
        access->address.displacement = -(int64_t)access->size;
}

static void find_flow(const struct decoded *decoded, struct insn *insn)
{
    const ZydisDecodedInstruction *head = &decoded->head;
    switch (head->meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
        insn->flow = head->mnemonic == ZYDIS_MNEMONIC_XEND ? FLOW_NEXT : FLOW_CONDITIONAL;
        break;
    case ZYDIS_CATEGORY_UNCOND_BR:
        insn->flow = head->mnemonic == ZYDIS_MNEMONIC_XABORT ? FLOW_NEXT : FLOW_JUMP;
        break;
    case ZYDIS_CATEGORY_CALL:
        insn->flow = FLOW_CALL;
        break;
    case ZYDIS_CATEGORY_RET:
        insn->flow = head->mnemonic == ZYDIS_MNEMONIC_RET ? FLOW_RETURN : FLOW_SYSTEM;
        break;
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_SYSRET:
    case ZYDIS_CATEGORY_INTERRUPT:
        insn->flow = FLOW_SYSTEM;
        insn_writes(insn, general_register(ZYDIS_REGISTER_RAX));
        break;
    default:
        if (head->mnemonic == ZYDIS_MNEMONIC_UD2 || head->mnemonic == ZYDIS_MNEMONIC_HLT)
            insn->flow = FLOW_SYSTEM;
    }
    if (insn->flow == FLOW_NEXT || insn->flow == FLOW_SYSTEM)
        return;
    const ZydisDecodedOperand *first = &decoded->operands[0];
    insn->indirect = first->type != ZYDIS_OPERAND_TYPE_IMMEDIATE || !first->imm.is_relative;
    if (insn->indirect)
        return;
    insn->target = decoded->address + head->length + first->imm.value.u;
    if (head->stack_width == 32)
        insn->target = (uint32_t)insn->target;
}

static void find_stack_effect(const struct decoded *decoded, struct insn *insn)
{
    const ZydisDecodedInstruction *head = &decoded->head;
    const ZydisDecodedOperand *first = &decoded->operands[0];
    uint8_t reg = low_register(first);
    int32_t word = head->operand_width / 8;
    if (head->mnemonic == ZYDIS_MNEMONIC_PUSH) {
        insn->adjustment = -word;
        insn->stored = reg;
    } else if (head->mnemonic == ZYDIS_MNEMONIC_POP && reg != X86_SP) {
        insn->adjustment = word;
        if (word >= 4)
            insn_set_effect(insn, EFFECT_LOAD, reg, head->operand_width);
    } else if (head->meta.branch_type != ZYDIS_BRANCH_TYPE_NEAR) {
        return;
    } else if (insn->flow == FLOW_CALL) {
        insn->adjustment = -word;
    } else if (insn->flow == FLOW_RETURN) {
        bool pops_more = first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
        insn->adjustment = word + (pops_more ? (uint16_t)first->imm.value.u : 0);
    }
    if (insn->adjustment)
        insn->adjusted = X86_SP;
}

static struct address_expression scaled(uint8_t reg, uint64_t scale)
{
    struct address_expression value = address_at(REGISTER_NONE, 0);
    value.index = reg;
    value.scale = (uint8_t)scale;
    return value;
}

static enum insn_effect move_effect(const ZydisDecodedOperand *source, bool is_signed,
                                    struct insn *insn)
{
    uint8_t reg = low_register(source);
    if (source->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        insn->load_signed = is_signed;
        return EFFECT_LOAD;
    }
    if (source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        insn->value = address_at(REGISTER_NONE, source->imm.value.s);
    } else if (reg == REGISTER_NONE) {
        return EFFECT_OTHER;
    } else if (source->size == 64) {
        insn->value = address_at(reg, 0);
    } else {
        insn->value = scaled(reg, 1);
        insn->value.index_bits = (uint8_t)source->size;
        insn->value.index_signed = is_signed;
    }
    return EFFECT_ADDRESS;
}

static enum insn_effect immediate_effect(ZydisMnemonic mnemonic, uint8_t reg, uint64_t immediate,
                                         struct insn *insn)
{
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_ADD:
        insn->value = address_at(reg, (int64_t)immediate);
        return EFFECT_ADDRESS;
    case ZYDIS_MNEMONIC_SUB:
        insn->value = address_at(reg, (int64_t)-immediate);
        return EFFECT_ADDRESS;
    case ZYDIS_MNEMONIC_SHL:
        insn->value = scaled(reg, BIT(immediate & 7));
        return immediate < 8 ? EFFECT_ADDRESS : EFFECT_OTHER;
    case ZYDIS_MNEMONIC_IMUL:
        insn->value = scaled(reg, immediate);
        return reg != REGISTER_NONE && immediate <= UINT8_MAX ? EFFECT_ADDRESS : EFFECT_OTHER;
    case ZYDIS_MNEMONIC_AND:
        insn->value = address_at(reg, 0);
        insn->kept_bits = immediate;
        return EFFECT_MASK;
    default:
        return EFFECT_OTHER;
    }
}

/* The effect on `result`, the whole of the first operand. */
static enum insn_effect register_effect(const struct decoded *decoded, uint8_t result,
                                        struct insn *insn)
{
    const ZydisDecodedOperand *operands = decoded->operands;
    ZydisMnemonic mnemonic = decoded->head.mnemonic;
    unsigned visible = decoded->head.operand_count_visible;
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_LEA:
        insn->value = expression_of(decoded, &operands[1]);
        insn->value.thread_local = false;
        return insn->value.opaque ? EFFECT_OTHER : EFFECT_ADDRESS;
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVZX:
        return move_effect(&operands[1], false, insn);
    case ZYDIS_MNEMONIC_MOVSX:
    case ZYDIS_MNEMONIC_MOVSXD:
    case ZYDIS_MNEMONIC_CDQE:
        return move_effect(&operands[1], true, insn);
    case ZYDIS_MNEMONIC_INC:
    case ZYDIS_MNEMONIC_DEC:
        insn->value = address_at(result, mnemonic == ZYDIS_MNEMONIC_INC ? 1 : -1);
        return EFFECT_ADDRESS;
    default:
        break;
    }
    if (visible < 2)
        return EFFECT_OTHER;
    if (operands[visible - 1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return immediate_effect(mnemonic, low_register(&operands[visible - 2]),
                                operands[visible - 1].imm.value.u, insn);
    uint8_t source = low_register(&operands[1]);
    if (mnemonic == ZYDIS_MNEMONIC_ADD && source != REGISTER_NONE) {
        insn->value = address_at(result, 0);
        insn->value.index = source;
        return EFFECT_ADDRESS;
    }
    bool clears = mnemonic == ZYDIS_MNEMONIC_XOR || mnemonic == ZYDIS_MNEMONIC_SUB;
    return clears && source == result ? EFFECT_ADDRESS : EFFECT_OTHER;
}

static void find_effect(const struct decoded *decoded, struct insn *insn)
{
    if (decoded->head.operand_count < 2)
        return;
    const ZydisDecodedOperand *first = &decoded->operands[0];
    if (decoded->head.mnemonic == ZYDIS_MNEMONIC_MOV && first->type == ZYDIS_OPERAND_TYPE_MEMORY)
        insn->stored = low_register(&decoded->operands[1]);
    uint8_t result = low_register(first);
    if (result == REGISTER_NONE || first->size < 32)
        return;
    enum insn_effect effect = register_effect(decoded, result, insn);
    if (effect != EFFECT_OTHER)
        insn_set_effect(insn, effect, result, first->size);
}

static uint8_t compared_operand(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY ? OPERAND_MEMORY : low_register(operand);
}

static void find_comparison(const struct decoded *decoded, struct insn *insn)
{
    const ZydisDecodedInstruction *head = &decoded->head;
    const ZydisAccessedFlags *flags = head->cpu_flags;
    insn->may_set_flags =
        flags && (flags->modified | flags->set_0 | flags->set_1 | flags->undefined);
    if (head->mnemonic != ZYDIS_MNEMONIC_CMP && head->mnemonic != ZYDIS_MNEMONIC_TEST)
        return;
    const ZydisDecodedOperand *right = &decoded->operands[1];
    bool is_immediate = right->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    struct insn_comparison comparison = {.bits = (uint8_t)decoded->operands[0].size,
                                         .is_and = head->mnemonic == ZYDIS_MNEMONIC_TEST,
                                         .left = compared_operand(&decoded->operands[0]),
                                         .right = compared_operand(right),
                                         .immediate = is_immediate ? right->imm.value.s : 0};
    if (comparison.left != REGISTER_NONE && (is_immediate || comparison.right != REGISTER_NONE))
        insn->comparison = comparison;
}

/* The low bits of a jcc's opcode are its condition, the lowest of them a negation. */
static uint8_t condition_of(const ZydisDecodedInstruction *head)
{
    static const uint8_t conditions[] = {
        CONDITION_UNKNOWN,  CONDITION_BELOW,   CONDITION_EQUAL, CONDITION_BELOW_OR_EQUAL,
        CONDITION_NEGATIVE, CONDITION_UNKNOWN, CONDITION_LESS,  CONDITION_LESS_OR_EQUAL};
    uint8_t condition = conditions[(head->opcode & 15) / 2];
    bool is_jcc = head->opcode >> 4 == 7 || head->opcode >> 4 == 8;
    return is_jcc && condition ? condition | (head->opcode & 1) : CONDITION_UNKNOWN;
}

bool x86_decode(enum arch arch, const uint8_t *code, size_t size, uint64_t address,
                struct insn *insn)
{
    struct decoded decoded;
    decoded.address = address;
    if (!decode(arch, code, size, &decoded))
        return false;
    insn->length = decoded.head.length;
    insn->repeats = decoded.head.attributes &
                    (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);
    for (unsigned i = 0; i < decoded.head.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded.operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
            add_access(&decoded, operand, insn);
        else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                 (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            insn_writes(insn, general_register(operand->reg.value));
    }
    if (decoded.head.meta.category == ZYDIS_CATEGORY_STRINGOP)
        for (unsigned i = 0; i < insn->access_count; i++)
            insn_writes(insn, insn->accesses[i].address.base);
    find_flow(&decoded, insn);
    find_effect(&decoded, insn);
    find_stack_effect(&decoded, insn);
    find_comparison(&decoded, insn);
    insn->is_fence = decoded.head.mnemonic == ZYDIS_MNEMONIC_MFENCE;
    if (insn->flow == FLOW_CONDITIONAL)
        insn->condition = condition_of(&decoded.head);
    return true;
}

bool x86_outline(enum arch arch, const uint8_t *code, size_t size, uint64_t address,
                 struct insn_outline *outline)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction head;
    start_decoder(arch, &decoder);
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code, size, &head)))
        return false;
    *outline = (struct insn_outline){
        .length = head.length,
        .continues = head.mnemonic != ZYDIS_MNEMONIC_JMP && head.mnemonic != ZYDIS_MNEMONIC_RET,
        .jumps = head.raw.imm[0].is_relative && head.mnemonic != ZYDIS_MNEMONIC_CALL,
        .is_padding = head.mnemonic == ZYDIS_MNEMONIC_NOP,
        .target = address + head.length + head.raw.imm[0].value.u};
    return true;
}

size_t x86_format(enum arch arch, const uint8_t *code, size_t size, uint64_t address,
                  struct buffer *out)
{
    struct decoded decoded;
    ZydisFormatter formatter;
    char text[256];
    if (!decode(arch, code, size, &decoded) ||
        !ZYAN_SUCCESS(ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT)))
        return 0;
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                              ZYDIS_PADDING_DISABLED);
    if (!ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &decoded.head, decoded.operands,
                                                      decoded.head.operand_count_visible, text,
                                                      sizeof text, address, NULL)))
        return 0;
    buffer_puts(out, text);
    return decoded.head.length;
}
