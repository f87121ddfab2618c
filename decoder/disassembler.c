#include "decoder/disassembler.h"

#include <capstone/capstone.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <stdlib.h>

#include "decoder/insn/backends.h"

struct capstone {
    csh handle;
    cs_insn *insn; /* NULL if the library could not be used */
    __typeof__(cs_disasm_iter) *next;
    __typeof__(cs_free) *free_insn;
    __typeof__(cs_close) *close;
};

/* Linked in, the library would cost every command 3 MB. */
static struct capstone *load_capstone(void)
{
    char name[32];
    snprintf(name, sizeof name, "libcapstone.so.%d", CS_API_MAJOR);
    struct capstone *capstone = calloc(1, sizeof *capstone);
    void *library = capstone ? dlopen(name, RTLD_NOW) : NULL;
    if (!library)
        return capstone;
    __typeof__(cs_open) *start = dlsym(library, "cs_open");
    __typeof__(cs_malloc) *make_insn = dlsym(library, "cs_malloc");
    capstone->next = dlsym(library, "cs_disasm_iter");
    capstone->free_insn = dlsym(library, "cs_free");
    capstone->close = dlsym(library, "cs_close");
    if (start(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &capstone->handle) == CS_ERR_OK)
        capstone->insn = make_insn(capstone->handle);
    return capstone;
}

void disassembler_free(struct disassembler *disassembler)
{
    struct capstone *capstone = disassembler->capstone;
    if (capstone && capstone->insn)
        capstone->free_insn(capstone->insn, 1);
    if (capstone && capstone->handle)
        capstone->close(&capstone->handle);
    free(capstone);
    *disassembler = (struct disassembler){0};
}

/* Direct branches, adr, adrp and loads of a literal. */
static bool ends_with_address(uint32_t word)
{
    return (word & 0x5c000000) == 0x14000000 || (word & 0xff000000) == 0x54000000 ||
           (word & 0x1f000000) == 0x10000000 || (word & 0x3b000000) == 0x18000000;
}

/* An address loses the "#" of a number. Capstone 4 gives a step backward without its sign. */
static void put_operands(uint32_t word, const char *operands, struct buffer *out)
{
    const char *last = strrchr(operands, '#');
    bool steps_back = strstr(operands, "], #0xffffffff");
    if (!last || !(steps_back || ends_with_address(word))) {
        buffer_puts(out, operands);
        return;
    }
    buffer_append(out, operands, (size_t)(last - operands));
    if (steps_back)
        buffer_printf(out, "#-%#llx", -strtoull(last + 1, NULL, 16));
    else
        buffer_puts(out, last + 1);
}

static bool put_by_capstone(struct disassembler *disassembler, const uint8_t *code,
                            uint64_t address, struct buffer *out)
{
    if (!disassembler->capstone)
        disassembler->capstone = load_capstone();
    const struct capstone *capstone = disassembler->capstone;
    uint32_t word = aarch64_word(code);
    size_t size = sizeof word;
    if (!capstone || !capstone->insn ||
        !capstone->next(capstone->handle, &code, &size, &address, capstone->insn))
        return false;
    const char *operands = capstone->insn->op_str;
    buffer_printf(out, "%s%s", capstone->insn->mnemonic, *operands ? " " : "");
    put_operands(word, operands, out);
    return true;
}

static void put_register(struct buffer *out, uint32_t word, unsigned low)
{
    char kind = a64_field(word, 30, 31) == 3 ? 'x' : 'w';
    uint8_t number = a64_register_or_zero(word, low);
    if (number == REGISTER_NONE)
        buffer_printf(out, "%czr, ", kind);
    else
        buffer_printf(out, "%c%u, ", kind, number);
}

/* Capstone 4 lacks the atomics of Armv8.1 and ldapr, which are what contended code is made of. */
static bool put_atomic(uint32_t word, struct buffer *out)
{
    static const char *const names[16] = {"ldadd",  "ldclr",  "ldeor",  "ldset", "ldsmax",
                                          "ldsmin", "ldumax", "ldumin", "swp"};
    static const char *const sizes[] = {"b", "h", "", ""};
    const char *size = sizes[a64_field(word, 30, 31)], *name = names[a64_field(word, 12, 15)];
    bool compares = (word & 0x3fa07c00) == 0x08a07c00;
    if ((word & 0x3ffffc00) == 0x38bfc000) {
        buffer_printf(out, "ldapr%s ", size);
    } else if (compares || ((word & 0x3f200c00) == 0x38200000 && name)) {
        buffer_printf(out, "%s%s%s%s ", compares ? "cas" : name,
                      a64_bit(word, compares ? 22 : 23) ? "a" : "",
                      a64_bit(word, compares ? 15 : 22) ? "l" : "", size);
        put_register(out, word, 16);
    } else {
        return false;
    }
    put_register(out, word, 0);
    if (a64_register_or_sp(word, 5) == AARCH64_SP)
        buffer_puts(out, "[sp]");
    else
        buffer_printf(out, "[x%u]", a64_register_or_sp(word, 5));
    return true;
}

/* Nor has it names for the guards at the start and the end of a function. */
static bool put_guard(uint32_t word, struct buffer *out)
{
    static const struct {
        uint32_t word;
        const char *text;
    } guards[] = {{0xd50320ff, "xpaclri"}, {0xd503233f, "paciasp"}, {0xd503237f, "pacibsp"},
                  {0xd50323bf, "autiasp"}, {0xd50323ff, "autibsp"}, {0xd503241f, "bti"},
                  {0xd503245f, "bti c"},   {0xd503249f, "bti j"},   {0xd50324df, "bti jc"},
                  {0xd65f0bff, "retaa"},   {0xd65f0fff, "retab"}};
    for (size_t i = 0; i < COUNT_OF(guards); i++) {
        if (guards[i].word == word) {
            buffer_puts(out, guards[i].text);
            return true;
        }
    }
    return false;
}

size_t disassemble(struct disassembler *disassembler, enum arch arch, const uint8_t *code,
                   size_t size, uint64_t address, struct buffer *out)
{
    if (arch == ARCH_X86_64 || arch == ARCH_I386)
        return size > 0 ? x86_format(arch, code, size, address, out) : 0;
    if (arch != ARCH_AARCH64 || size < sizeof(uint32_t))
        return 0;
    uint32_t word = aarch64_word(code);
    if (!put_atomic(word, out) && !put_guard(word, out) &&
        !put_by_capstone(disassembler, code, address, out))
        buffer_printf(out, ".inst 0x%08" PRIx32, word);
    return sizeof word;
}
