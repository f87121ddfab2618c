#include "decoder/kernel_code.h"

#include <Zydis/Zydis.h>

#include "base/cursor.h"
#include "base/search.h"

enum {
    X86_TRAP = 0xcc,
    X86_FS_PREFIX = 0x64,
    X86_GS_PREFIX = 0x65,
};

#define AARCH64_TRAP UINT32_C(0xd4200000)

struct function_draft {
    const struct kernel_function *function;
    enum arch arch;
    uint8_t *code, *veils;
    size_t size;
    bool was_sti;
};

static void veil(struct function_draft *draft, size_t at, enum veil kind)
{
    if (at < draft->size && draft->veils[at] < kind)
        draft->veils[at] = (uint8_t)kind;
}

static void add_to_word(uint8_t *word, uint64_t amount)
{
    uint32_t sum = load_u32(word) + (uint32_t)amount;
    memcpy(word, &sum, sizeof sum);
}

static bool is_in_image(const struct kernel_function *function, int64_t number)
{
    return (uint64_t)number - function->image_start < function->image_size;
}

/* The file keeps no list of what KASLR changes, but no mere number looks like such an address. */
static void slide_x86(struct function_draft *draft, size_t at, const ZydisDecodedInstruction *head)
{
    const struct kernel_function *function = draft->function;
    const ZydisDecodedInstructionRaw *raw = &head->raw;
    uint8_t *code = draft->code + at;
    if (raw->disp.size == 32 && (head->attributes & ZYDIS_ATTRIB_IS_RELATIVE)) {
        /* Before Linux 6.15, per-CPU variables count from 0 wherever the code is. */
        uint64_t next = function->start - function->slide + at + head->length;
        if (next + (uint64_t)raw->disp.value < BIT(31))
            add_to_word(code + raw->disp.offset, -function->slide);
    } else if (raw->disp.size == 32 && is_in_image(function, raw->disp.value)) {
        add_to_word(code + raw->disp.offset, function->slide);
    }
    if (raw->imm[0].size >= 32 && head->operand_width == 64 && !raw->imm[0].is_relative &&
        is_in_image(function, raw->imm[0].value.s))
        add_to_word(code + raw->imm[0].offset, function->slide);
}

/* These two give the instruction's length, or 0. */
static size_t adapt_x86(struct function_draft *draft, size_t at)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction head;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, draft->code + at,
                                                    draft->size - at, &head)))
        return 0;
    for (size_t i = 0; i < head.raw.prefix_count; i++)
        if (draft->code[at + i] == X86_GS_PREFIX)
            draft->code[at + i] = X86_FS_PREFIX;
    slide_x86(draft, at, &head);
    /* One more instruction runs after sti before any interrupt. */
    bool is_sti = head.mnemonic == ZYDIS_MNEMONIC_STI;
    if (is_sti || draft->was_sti || head.mnemonic == ZYDIS_MNEMONIC_POPFQ)
        veil(draft, at + head.length, VEIL_MASKED);
    draft->was_sti = is_sti;
    return head.length;
}

static size_t adapt_aarch64(struct function_draft *draft, size_t at)
{
    if (draft->size - at < 4)
        return 0;
    uint32_t word = load_u32(draft->code + at);
    bool clears_daif = (word & ~UINT32_C(0xf00)) == UINT32_C(0xd50340ff);
    uint32_t written = word & ~UINT32_C(0x1f);
    /* By msr daifclr, or by a write to DAIF or to the interrupt controller's priority mask. */
    if (clears_daif || written == UINT32_C(0xd51b4220) || written == UINT32_C(0xd5184600))
        veil(draft, at + 4, VEIL_MASKED);
    return 4;
}

/* A site that only chooses between two ways on by the CPU's features has no access in either form.
 */
static bool is_switch(const struct function_draft *draft, size_t at)
{
    struct insn_outline insn;
    return insn_outline(draft->arch, draft->code + at, draft->size - at, at, &insn) &&
           ((insn.jumps && !insn.continues) || (draft->arch == ARCH_AARCH64 && insn.is_padding));
}

static void blot_out(struct function_draft *draft, size_t at, size_t length)
{
    const uint32_t trap = AARCH64_TRAP;
    if (draft->arch == ARCH_AARCH64)
        memcpy(draft->code + at, &trap, sizeof trap);
    else
        memset(draft->code + at, X86_TRAP, length);
    veil(draft, at, VEIL_PATCHED_NEXT);
    for (size_t i = 1; i <= length; i++)
        veil(draft, at + i, VEIL_PATCHED);
}

static void adapt(struct function_draft *draft)
{
    const struct kernel_function *function = draft->function;
    const patch_sites *sites = function->sites;
    uint64_t start = function->start - function->slide, patched_until = 0;
    size_t next = 0, count = sites ? sites->count : 0;
    SEARCH_PAST(next, count, sites->items[next].address < start);
    for (size_t at = 0, length; at < draft->size; at += length) {
        length = draft->arch == ARCH_AARCH64 ? adapt_aarch64(draft, at) : adapt_x86(draft, at);
        if (!length)
            return;
        for (; next < count && sites->items[next].address - start < at + length; next++)
            if (!is_switch(draft, at))
                patched_until = max_u64(patched_until, sites->items[next].address - start +
                                                           sites->items[next].size);
        if (at < patched_until)
            blot_out(draft, at, length);
    }
}

const struct kernel_code *
kernel_code_of(struct machine *machine, const struct kernel_function *function, struct arena *arena)
{
    size_t size = (size_t)function->size;
    struct kernel_code *code = ARENA_NEW(arena, struct kernel_code);
    struct function_draft draft = {function, machine_arch(machine),
                                   .code = arena_array(arena, size, 1),
                                   .veils = arena_array(arena, size, 1)};
    if (!code || !draft.code || !draft.veils)
        return NULL;
    draft.size = machine_read_code(machine, UNKNOWN_ID, 0, function->start, draft.code, size);
    code->veils = draft.veils;
    if (!draft.size)
        return code;
    adapt(&draft);
    code->map = code_map_of_function(draft.arch, draft.code, draft.size, arena);
    return code->map ? code : NULL;
}
