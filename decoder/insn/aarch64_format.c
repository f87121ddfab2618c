/* AArch64 assembly for branches and common accesses. What has no text is shown as its word. */
#include <inttypes.h>

#include "decoder/insn/backends.h"

static void put_register(struct buffer *out, char kind, uint8_t reg)
{
    if (reg == 31 && (kind == 'x' || kind == 'w'))
        buffer_printf(out, "%czr", kind);
    else
        buffer_printf(out, "%c%u", kind, reg);
}

/* The register in the five bits from `low`, and a comma. */
static void put_operand(struct buffer *out, char kind, uint32_t word, unsigned low)
{
    put_register(out, kind, a64_field(word, low, low + 4));
    buffer_puts(out, ", ");
}

static void put_index(const struct address_expression *address, struct buffer *out)
{
    bool is_word = address->index_bits == 32;
    buffer_printf(out, ", %c%u", is_word ? 'w' : 'x', address->index);
    if (is_word)
        buffer_puts(out, address->index_signed ? ", sxtw" : ", uxtw");
    else if (address->scale > 1)
        buffer_puts(out, ", lsl");
    if (address->scale > 1)
        buffer_printf(out, " #%d", __builtin_ctz(address->scale));
}

static void put_address(const struct insn *insn, struct buffer *out)
{
    const struct address_expression *address = &insn->accesses[0].address;
    if (address->base == AARCH64_SP)
        buffer_puts(out, "[sp");
    else
        buffer_printf(out, "[x%u", address->base);
    if (address->index != REGISTER_NONE)
        put_index(address, out);
    if (address->displacement)
        buffer_printf(out, ", #%" PRId64, address->displacement);
    buffer_puts(out, "]");
    const struct operation *moved = insn_assigned(insn, address->base);
    if (moved && moved->a == address->base && address->displacement)
        buffer_puts(out, "!");
    else if (moved && moved->a == address->base)
        buffer_printf(out, ", #%" PRId64, (int64_t)moved->constant);
}

static const char *size_suffix(unsigned size)
{
    return size == 1 ? "b" : size == 2 ? "h" : "";
}

static char register_kind(uint32_t word, unsigned size)
{
    if (a64_bit(word, 26))
        return "bhsdq"[min_u64((unsigned)__builtin_ctz(size), 4)];
    return size == 8 ? 'x' : 'w';
}

static bool put_atomic(uint32_t word, const struct insn_access *access, struct buffer *out)
{
    static const char *const names[] = {"ldadd",  "ldclr",  "ldeor",  "ldset", "ldsmax",
                                        "ldsmin", "ldumax", "ldumin", "swp"};
    bool compares = (word & 0x3fa00000) == 0x08a00000;
    unsigned operation = a64_field(word, 12, 15);
    if (!compares && ((word & 0x3f200c00) != 0x38200000 || operation >= COUNT_OF(names)))
        return false;
    buffer_printf(out, "%s%s%s%s ", compares ? "cas" : names[operation],
                  a64_bit(word, compares ? 22 : 23) ? "a" : "",
                  a64_bit(word, compares ? 15 : 22) ? "l" : "", size_suffix(access->size));
    put_operand(out, register_kind(word, access->size), word, 16);
    put_operand(out, register_kind(word, access->size), word, 0);
    return true;
}

static bool put_ordered(uint32_t word, const struct insn_access *access, struct buffer *out)
{
    if ((word & 0x3f200000) != 0x08000000 || (!access->atomic && !a64_bit(word, 15)))
        return false;
    const char *order = access->reads ? "a" : "l";
    buffer_printf(out, "%s%s%sr%s ", access->reads ? "ld" : "st", a64_bit(word, 15) ? order : "",
                  access->atomic ? "x" : "", size_suffix(access->size));
    if (access->atomic && access->writes)
        put_operand(out, 'w', word, 16);
    put_operand(out, register_kind(word, access->size), word, 0);
    return true;
}

static bool put_pair(uint32_t word, const struct insn_access *access, struct buffer *out)
{
    if ((word & 0x38000000) != 0x28000000 || (a64_bit(word, 30) && !a64_bit(word, 26)))
        return false;
    buffer_printf(out, "%s%sp ", access->reads ? "ld" : "st", a64_field(word, 23, 24) ? "" : "n");
    put_operand(out, register_kind(word, access->size / 2u), word, 0);
    put_operand(out, register_kind(word, access->size / 2u), word, 10);
    return true;
}

static bool put_single(uint32_t word, const struct insn *insn, struct buffer *out)
{
    const struct insn_access *access = &insn->accesses[0];
    if ((word & 0x38000000) != 0x38000000 || (word & 0x01200c00) == 0x00200000)
        return false;
    const char *suffix = a64_bit(word, 26) ? "" : size_suffix(access->size);
    char kind = register_kind(word, access->size);
    bool is_signed = a64_bit(word, 23) && !a64_bit(word, 26);
    if (is_signed) {
        suffix = access->size == 4 ? "w" : suffix;
        kind = a64_bit(word, 22) ? 'w' : 'x';
    }
    uint32_t form = word & 0x01200c00;
    buffer_printf(out, "%s%sr%s%s ", access->reads ? "ld" : "st",
                  form == 0 ? "u" : (form == 0x800 ? "t" : ""), is_signed ? "s" : "", suffix);
    put_operand(out, kind, word, 0);
    return true;
}

static bool put_access(uint32_t word, const struct insn *insn, struct buffer *out)
{
    const struct insn_access *access = &insn->accesses[0];
    if (!insn->access_count || access->address.opaque ||
        !(put_atomic(word, access, out) || put_ordered(word, access, out) ||
          put_pair(word, access, out) || put_single(word, insn, out)))
        return false;
    put_address(insn, out);
    return true;
}

const char *aarch64_condition(unsigned code)
{
    static const char conditions[16][3] = {"eq", "ne", "cs", "cc", "mi", "pl", "vs", "vc",
                                           "hi", "ls", "ge", "lt", "gt", "le", "al", "nv"};
    return conditions[code & 15];
}

static bool put_direct_branch(uint32_t word, const struct insn *insn, struct buffer *out)
{
    if ((word & 0x7c000000) == 0x14000000) {
        buffer_puts(out, insn->flow == FLOW_CALL ? "bl " : "b ");
    } else if ((word & 0xff000010) == 0x54000000) {
        buffer_printf(out, "b.%s ", aarch64_condition(word));
    } else if ((word & 0x7c000000) == 0x34000000) {
        bool tests_bit = a64_bit(word, 25);
        buffer_printf(out, "%cb%sz ", tests_bit ? 't' : 'c', a64_bit(word, 24) ? "n" : "");
        put_operand(out, a64_bit(word, 31) ? 'x' : 'w', word, 0);
        if (tests_bit)
            buffer_printf(out, "#%d, ", a64_bit(word, 31) * 32 + a64_field(word, 19, 23));
    } else {
        return false;
    }
    buffer_printf(out, "0x%" PRIx64, insn->target);
    return true;
}

void aarch64_format(uint32_t word, uint64_t address, const struct insn *insn, struct buffer *out)
{
    if (put_access(word, insn, out) || put_direct_branch(word, insn, out) ||
        aarch64_format_integer(word, address, out))
        return;
    if (word == 0xd65f03c0)
        buffer_puts(out, "ret");
    else if ((word & 0xffdffc1f) == 0xd61f0000)
        buffer_printf(out, "%s x%u", a64_bit(word, 21) ? "blr" : "br", a64_field(word, 5, 9));
    else
        buffer_printf(out, ".inst 0x%08" PRIx32, word);
}
