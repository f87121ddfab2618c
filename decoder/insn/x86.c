/* x86 instructions, from Zydis's operands. */
#include "decoder/insn/x86.h"

#include "decoder/insn/backends.h"

static void start_decoder(enum arch arch, ZydisDecoder *decoder)
{
    if (arch == ARCH_X86_64)
        ZydisDecoderInit(decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    else
        ZydisDecoderInit(decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32);
}

bool x86_read(enum arch arch, const uint8_t *code, size_t size, struct decoded *decoded)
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

/* REGISTER_NONE for an immediate; false for what is not followed, such as AH or a vector. */
static bool read_operand(const ZydisDecodedOperand *operand, uint8_t *number)
{
    *number = operand->type == ZYDIS_OPERAND_TYPE_MEMORY ? OPERAND_MEMORY : low_register(operand);
    return *number != REGISTER_NONE || operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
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
    if (decoded->head.mnemonic == ZYDIS_MNEMONIC_XLAT) {
        expression.index = general_register(ZYDIS_REGISTER_RAX);
        expression.index_bits = 8;
    }
    /* One of the two segments is the thread's own. The other has a base of the program's choice. */
    ZydisRegister other = decoded->head.stack_width == 64 ? ZYDIS_REGISTER_GS : ZYDIS_REGISTER_FS;
    bool has_no_base = memory->type != ZYDIS_MEMOP_TYPE_AGEN && memory->segment == other;
    has_no_base |= decoded->head.address_width == 16;
    expression.opaque = has_no_base || memory->type == ZYDIS_MEMOP_TYPE_VSIB;
    expression.base = has_no_base ? REGISTER_NONE : expression.base;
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

static bool is_masked(const ZydisDecodedInstruction *head)
{
    switch (head->mnemonic) {
    case ZYDIS_MNEMONIC_VMASKMOVPS:
    case ZYDIS_MNEMONIC_VMASKMOVPD:
    case ZYDIS_MNEMONIC_VPMASKMOVD:
    case ZYDIS_MNEMONIC_VPMASKMOVQ:
        return true;
    default:
        return head->avx.mask.reg > ZYDIS_REGISTER_K0;
    }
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
    if (head->meta.category == ZYDIS_CATEGORY_BITBYTE && head->operand_count_visible == 2) {
        access->bit = low_register(&decoded->operands[1]);
        access->is_bit_string = access->bit != REGISTER_NONE;
    }
    if (head->meta.category == ZYDIS_CATEGORY_AMX_TILE && !access->size) { /* its first row */
        access->address.index = REGISTER_NONE;
        access->size = 64;
    }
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
    read_operand(first, &insn->through);
    if (insn->indirect)
        return;
    insn->target = decoded->address + head->length + first->imm.value.u;
    if (head->stack_width == 32)
        insn->target = (uint32_t)insn->target;
}

static void assign_stack(const struct decoded *decoded, struct insn *insn)
{
    const ZydisDecodedInstruction *head = &decoded->head;
    const ZydisDecodedOperand *first = &decoded->operands[0];
    uint8_t reg = low_register(first);
    unsigned bits = head->operand_width;
    int64_t word = bits / 8, step = 0;
    bool is_near = head->meta.branch_type == ZYDIS_BRANCH_TYPE_NEAR;
    if (head->mnemonic == ZYDIS_MNEMONIC_PUSH) {
        step = -word;
        if (reg != REGISTER_NONE)
            insn_assign(insn, OPERAND_MEMORY, bits, operation_copy(reg, bits, false));
    } else if (head->mnemonic == ZYDIS_MNEMONIC_POP && reg != X86_SP) {
        step = word;
        if (bits >= 32)
            insn_assign(insn, reg, bits, operation_copy(OPERAND_MEMORY, bits, false));
    } else if (head->mnemonic == ZYDIS_MNEMONIC_LEAVE && bits == head->stack_width) {
        insn_assign(insn, X86_SP, bits, operation_offset(X86_BP, word));
        insn_assign(insn, X86_BP, bits, operation_copy(OPERAND_MEMORY, bits, false));
    } else if (is_near && insn->flow == FLOW_CALL) {
        step = -word;
    } else if (is_near && insn->flow == FLOW_RETURN) {
        bool pops_more = first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
        step = word + (pops_more ? (uint16_t)first->imm.value.u : 0);
    }
    if (step)
        insn_assign(insn, X86_SP, head->stack_width, operation_offset(X86_SP, step));
}

/* What the first operand `a` becomes, where the second is `b` or an immediate. */
static struct operation result_of(const struct decoded *decoded, uint8_t a, uint8_t b)
{
    const ZydisDecodedOperand *operands = decoded->operands;
    ZydisMnemonic mnemonic = decoded->head.mnemonic;
    uint64_t immediate = b == REGISTER_NONE ? operands[1].imm.value.u : 0;
    unsigned bits = operands[0].size, shift = (unsigned)immediate & (bits == 64 ? 63 : 31);
    struct operation result = {0};
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_LEA: {
        struct address_expression address = expression_of(decoded, &operands[1]);
        return address.opaque ? result : address_sum(&address);
    }
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVZX:
        return b == REGISTER_NONE ? operation_offset(b, (int64_t)immediate)
                                  : operation_copy(b, operands[1].size, false);
    case ZYDIS_MNEMONIC_MOVSX:
    case ZYDIS_MNEMONIC_MOVSXD:
    case ZYDIS_MNEMONIC_CDQE:
        return operation_copy(b, operands[1].size, true);
    case ZYDIS_MNEMONIC_INC:
    case ZYDIS_MNEMONIC_DEC:
        return operation_offset(a, mnemonic == ZYDIS_MNEMONIC_INC ? 1 : -1);
    case ZYDIS_MNEMONIC_ADD:
        return operation_of(OP_SUM, a, b, immediate);
    case ZYDIS_MNEMONIC_SUB:
        if (b == REGISTER_NONE || a == b)
            return operation_offset(a == b ? REGISTER_NONE : a, (int64_t)-immediate);
        return operation_multiple(a, b, UINT64_MAX);
    case ZYDIS_MNEMONIC_XOR:
        return a == b ? operation_offset(REGISTER_NONE, 0) : operation_of(OP_XOR, a, b, immediate);
    case ZYDIS_MNEMONIC_AND:
    case ZYDIS_MNEMONIC_OR:
        return operation_of(mnemonic == ZYDIS_MNEMONIC_OR ? OP_OR : OP_AND, a, b, immediate);
    case ZYDIS_MNEMONIC_SHL:
        return b == REGISTER_NONE ? operation_multiple(b, a, BIT(shift)) : result;
    case ZYDIS_MNEMONIC_SHR:
    case ZYDIS_MNEMONIC_SAR:
        result = operation_of(b == REGISTER_NONE ? OP_SHIFT_RIGHT : OP_UNKNOWN, b, a, shift);
        return operation_extending(result, bits, mnemonic == ZYDIS_MNEMONIC_SAR);
    case ZYDIS_MNEMONIC_TZCNT:
        return operation_extending(operation_of(OP_TRAILING_ZEROS, REGISTER_NONE, b, 0), bits,
                                   false);
    case ZYDIS_MNEMONIC_IMUL:
        if (decoded->head.operand_count_visible == 3)
            return operation_multiple(REGISTER_NONE, b, operands[2].imm.value.u);
        result = operation_of(decoded->head.operand_count_visible == 2 ? OP_PRODUCT : OP_UNKNOWN,
                              REGISTER_NONE, a, 1);
        result.c = b;
        return result;
    default:
        return decoded->head.meta.category == ZYDIS_CATEGORY_CMOV ? operation_of(OP_CHOICE, a, b, 0)
                                                                  : result;
    }
}

static void assign_result(const struct decoded *decoded, struct insn *insn)
{
    const ZydisDecodedOperand *first = &decoded->operands[0];
    uint8_t a, b;
    if (decoded->head.operand_count < 2 || !read_operand(first, &a) || a == REGISTER_NONE)
        return;
    bool is_unary = decoded->head.operand_count_visible == 1;
    bool is_whole = a == OPERAND_MEMORY ? !insn->accesses[0].atomic : first->size >= 32;
    if (!(read_operand(&decoded->operands[1], &b) || is_unary) ||
        !(first->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
        return;
    if (is_whole) {
        insn_assign(insn, a, first->size, result_of(decoded, a, b));
    } else if (a != OPERAND_MEMORY) {
        insn->low_result = result_of(decoded, a, b);
        insn->low_result.bits = (uint8_t)first->size;
    }
}

static void find_comparison(const struct decoded *decoded, struct insn *insn)
{
    const ZydisDecodedInstruction *head = &decoded->head;
    const ZydisAccessedFlags *flags = head->cpu_flags;
    insn->may_set_flags =
        flags && (flags->modified | flags->set_0 | flags->set_1 | flags->undefined);
    insn->reads_flags = flags && flags->tested;
    if (head->mnemonic != ZYDIS_MNEMONIC_CMP && head->mnemonic != ZYDIS_MNEMONIC_TEST)
        return;
    const ZydisDecodedOperand *right = &decoded->operands[1];
    bool is_immediate = right->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    struct insn_comparison comparison = {.bits = (uint8_t)decoded->operands[0].size,
                                         .is_and = head->mnemonic == ZYDIS_MNEMONIC_TEST,
                                         .immediate = is_immediate ? right->imm.value.s : 0};
    if (read_operand(&decoded->operands[0], &comparison.left) &&
        read_operand(right, &comparison.right))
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

static void add_register(const ZydisDecodedOperand *operand, struct insn *insn)
{
    ZydisRegister reg = operand->reg.value;
    uint8_t general = general_register(reg);
    if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
        insn_writes(insn, general);
    if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ)
        insn_reads(insn, general);
    insn->uses_vectors |= reg >= ZYDIS_REGISTER_ST0 && reg <= ZYDIS_REGISTER_TMM7;
}

static void find_exchange(ZydisMnemonic mnemonic, struct insn *insn)
{
    if (!insn->access_count || !insn->accesses[0].atomic)
        return;
    if (mnemonic == ZYDIS_MNEMONIC_CMPXCHG) {
        insn->exchange = EXCHANGE_COMPARE;
        insn->expected = general_register(ZYDIS_REGISTER_RAX);
    } else if (mnemonic == ZYDIS_MNEMONIC_XCHG || mnemonic == ZYDIS_MNEMONIC_BTS ||
               mnemonic == ZYDIS_MNEMONIC_BTR) {
        insn->exchange = EXCHANGE_SWAP;
    }
}

bool x86_decode(enum arch arch, const uint8_t *code, size_t size, uint64_t address,
                struct insn *insn)
{
    struct decoded decoded;
    decoded.address = address;
    if (!x86_read(arch, code, size, &decoded))
        return false;
    insn->length = decoded.head.length;
    insn->repeats = decoded.head.attributes &
                    (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);
    for (unsigned i = 0; i < decoded.head.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded.operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
            add_access(&decoded, operand, insn);
        else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
            add_register(operand, insn);
    }
    if (decoded.head.mnemonic == ZYDIS_MNEMONIC_CLZERO) /* Zydis lists only the register */
        insn->accesses[insn->access_count++] =
            (struct insn_access){.address = address_at(general_register(ZYDIS_REGISTER_RAX), 0),
                                 .size = 64,
                                 .writes = true};
    if (decoded.head.meta.category == ZYDIS_CATEGORY_STRINGOP)
        for (unsigned i = 0; i < insn->access_count; i++)
            insn_writes(insn, insn->accesses[i].address.base);
    find_flow(&decoded, insn);
    assign_result(&decoded, insn);
    assign_stack(&decoded, insn);
    find_comparison(&decoded, insn);
    find_exchange(decoded.head.mnemonic, insn);
    insn->is_pause = decoded.head.mnemonic == ZYDIS_MNEMONIC_PAUSE;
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
        .may_use_table = head.mnemonic == ZYDIS_MNEMONIC_JMP && !head.raw.imm[0].is_relative &&
                         !(head.raw.modrm.mod == 0 && head.raw.modrm.rm == 5),
        .target = address + head.length + head.raw.imm[0].value.u};
    return true;
}
