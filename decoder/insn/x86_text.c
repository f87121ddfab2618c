/* x86 assembly. Zydis has AT&T's operands but Intel's mnemonics; users know objdump's. */
#include "decoder/insn/backends.h"
#include "decoder/insn/x86.h"

struct spelling {
    const char *intel, *gnu;
};

static const char *respell(const char *name, const struct spelling *list)
{
    for (; list->intel; list++)
        if (strcmp(name, list->intel) == 0)
            return list->gnu;
    return name;
}

static bool has_vector_register(const struct decoded *insn)
{
    for (unsigned i = 0; i < insn->head.operand_count_visible; i++)
        if (insn->operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
            insn->operands[i].reg.value >= ZYDIS_REGISTER_MM0 &&
            insn->operands[i].reg.value <= ZYDIS_REGISTER_ZMM31)
            return true;
    return false;
}

/* As in `incl`, whose size Zydis does not show. */
static bool is_lone_integer_in_memory(const struct decoded *insn)
{
    return insn->head.operand_count_visible == 1 &&
           insn->operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
           (insn->head.meta.category == ZYDIS_CATEGORY_BINARY ||
            insn->head.meta.category == ZYDIS_CATEGORY_LOGICAL);
}

static char size_letter(const ZydisDecodedOperand *operand)
{
    return operand->size == 8 ? 'b' : operand->size == 16 ? 'w' : operand->size == 32 ? 'l' : 'q';
}

/* `suffix` is what Zydis has added to the name for the size of an operand in memory. */
static void put_mnemonic(const struct decoded *insn, const char *name, const char *suffix,
                         struct buffer *out)
{
    static const struct spelling conditions[] = {{"z", "e"},   {"nz", "ne"}, {"nb", "ae"},
                                                 {"nbe", "a"}, {"nl", "ge"}, {"nle", "g"},
                                                 {NULL, NULL}};
    static const struct spelling widenings[] = {{"cbw", "cbtw"}, {"cwde", "cwtl"}, {"cdqe", "cltq"},
                                                {"cwd", "cwtd"}, {"cdq", "cltd"},  {"cqo", "cqto"},
                                                {NULL, NULL}};
    ZydisMnemonic mnemonic = insn->head.mnemonic;
    ZydisInstructionCategory category = insn->head.meta.category;
    size_t stem = category == ZYDIS_CATEGORY_COND_BR ? strlen("j")
                  : category == ZYDIS_CATEGORY_SETCC ? strlen("set")
                  : category == ZYDIS_CATEGORY_CMOV  ? strlen("cmov")
                                                     : 0;
    if (stem) {
        buffer_append(out, name, stem);
        buffer_puts(out, respell(name + stem, conditions));
    } else if (mnemonic == ZYDIS_MNEMONIC_MOVZX || mnemonic == ZYDIS_MNEMONIC_MOVSX ||
               mnemonic == ZYDIS_MNEMONIC_MOVSXD) {
        buffer_printf(out, "%.4s%c%c", name, size_letter(&insn->operands[1]),
                      size_letter(&insn->operands[0]));
    } else {
        buffer_puts(out, respell(name, widenings));
        if (is_lone_integer_in_memory(insn))
            buffer_printf(out, "%c", size_letter(&insn->operands[0]));
        else if (category == ZYDIS_CATEGORY_CONVERT ? strstr(name, "si2s") != NULL
                                                    : !has_vector_register(insn))
            buffer_append(out, suffix, strcspn(suffix, " "));
    }
}

size_t x86_format(enum arch arch, const uint8_t *code, size_t size, uint64_t address,
                  struct buffer *out)
{
    struct decoded insn;
    ZydisFormatter formatter;
    char text[256];
    if (!x86_read(arch, code, size, &insn) ||
        !ZYAN_SUCCESS(ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT)))
        return 0;
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                              ZYDIS_PADDING_DISABLED);
    if (!ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &insn.head, insn.operands,
                                                      insn.head.operand_count_visible, text,
                                                      sizeof text, address, NULL)))
        return 0;
    const char *name = ZydisMnemonicGetString(insn.head.mnemonic), *at = strstr(text, name);
    /* The operands of a long nop only fill space, and would pass for an access. */
    if (!at || insn.head.mnemonic == ZYDIS_MNEMONIC_NOP) {
        buffer_puts(out, at ? name : text);
        return insn.head.length;
    }
    const char *suffix = at + strlen(name);
    buffer_append(out, text, (size_t)(at - text));
    put_mnemonic(&insn, name, suffix, out);
    buffer_puts(out, suffix + strcspn(suffix, " "));
    return insn.head.length;
}
