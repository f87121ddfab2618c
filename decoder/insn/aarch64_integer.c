/* AArch64 assembly for integer arithmetic, moves and hints, with the aliases that objdump uses. */
#include <inttypes.h>

#include "decoder/insn/backends.h"

enum {
    RESULT = 0,
    FIRST = 5,
    THIRD = 10,
    SECOND = 16,
    ZERO = 31,
};

struct assembly {
    struct buffer *out;
    uint32_t word;
    unsigned bits, operands;
};

static uint8_t number_at(const struct assembly *text, unsigned low)
{
    return a64_register_or_sp(text->word, low);
}

static struct buffer *next_operand(struct assembly *text)
{
    buffer_puts(text->out, text->operands++ ? ", " : " ");
    return text->out;
}

static void put_sized(struct assembly *text, unsigned low, unsigned bits, bool may_be_stack)
{
    char kind = bits == 64 ? 'x' : 'w';
    if (number_at(text, low) != ZERO)
        buffer_printf(next_operand(text), "%c%u", kind, number_at(text, low));
    else if (may_be_stack)
        buffer_puts(next_operand(text), bits == 64 ? "sp" : "wsp");
    else
        buffer_printf(next_operand(text), "%czr", kind);
}

static void put(struct assembly *text, unsigned low)
{
    put_sized(text, low, text->bits, false);
}

/* The name, and the first `count` of the result and the two sources. */
static void put_start(struct assembly *text, const char *name, unsigned count)
{
    static const unsigned places[] = {RESULT, FIRST, SECOND};
    buffer_puts(text->out, name);
    for (unsigned i = 0; i < min_u64(count, COUNT_OF(places)); i++)
        put(text, places[i]);
}

static void put_hex(struct assembly *text, uint64_t value)
{
    buffer_printf(next_operand(text), "#0x%" PRIx64, extend_bits(value, text->bits, false));
}

static void put_shift(struct assembly *text, unsigned kind, unsigned amount)
{
    static const char *const names[] = {"lsl", "lsr", "asr", "ror"};
    if (kind || amount)
        buffer_printf(next_operand(text), "%s #%u", names[kind & 3], amount);
}

/* Up to the first source. One that only sets the flags is a comparison. */
static void put_sum(struct assembly *text, bool may_be_stack)
{
    static const char *const names[] = {"add", "adds", "sub", "subs"};
    bool sets_flags = a64_bit(text->word, 29);
    if (sets_flags && number_at(text, RESULT) == ZERO) {
        buffer_puts(text->out, a64_bit(text->word, 30) ? "cmp" : "cmn");
    } else {
        buffer_puts(text->out, names[a64_field(text->word, 29, 30)]);
        put_sized(text, RESULT, text->bits, may_be_stack && !sets_flags);
    }
    put_sized(text, FIRST, text->bits, may_be_stack);
}

static bool put_immediate_sum(struct assembly *text)
{
    if (!(text->word & 0x607ffc00) &&
        (number_at(text, RESULT) == ZERO || number_at(text, FIRST) == ZERO)) {
        buffer_puts(text->out, "mov");
        put_sized(text, RESULT, text->bits, true);
        put_sized(text, FIRST, text->bits, true);
        return true;
    }
    put_sum(text, true);
    put_hex(text, bits_of(text->word, 10, 21));
    put_shift(text, 0, a64_bit(text->word, 22) ? 12 : 0);
    return true;
}

static bool put_shifted_sum(struct assembly *text)
{
    unsigned kind = a64_field(text->word, 22, 23), amount = a64_field(text->word, 10, 15);
    bool sets_flags = a64_bit(text->word, 29);
    if (kind == 3 || amount >= text->bits)
        return false;
    if (a64_bit(text->word, 30) && number_at(text, FIRST) == ZERO &&
        !(sets_flags && number_at(text, RESULT) == ZERO))
        put_start(text, sets_flags ? "negs" : "neg", 1);
    else
        put_sum(text, false);
    put(text, SECOND);
    put_shift(text, kind, amount);
    return true;
}

static bool put_extended_sum(struct assembly *text)
{
    unsigned option = a64_field(text->word, 13, 15), amount = a64_field(text->word, 10, 12);
    bool has_stack = number_at(text, FIRST) == ZERO ||
                     (number_at(text, RESULT) == ZERO && !a64_bit(text->word, 29));
    if (amount > 4)
        return false;
    put_sum(text, true);
    put_sized(text, SECOND, (option & 3) == 3 ? text->bits : 32, false);
    if (has_stack && 8u << option == text->bits) {
        put_shift(text, 0, amount);
        return true;
    }
    buffer_printf(next_operand(text), "%cxt%c", option & 4 ? 's' : 'u', "bhwx"[option & 3]);
    if (amount)
        buffer_printf(text->out, " #%u", amount);
    return true;
}

static bool fits_one_move(uint64_t value, unsigned bits)
{
    for (unsigned shift = 0; shift < bits; shift += 16) {
        uint64_t others = extend_bits(~(UINT64_C(0xffff) << shift), bits, false);
        if (!(value & others) || !(~value & others))
            return true;
    }
    return false;
}

static const char *logic_name(unsigned operation, bool inverts)
{
    static const char *const names[] = {"and", "orr", "eor", "ands", "bic", "orn", "eon", "bics"};
    return names[(operation & 3) + (inverts ? 4 : 0)];
}

static bool put_immediate_logic(struct assembly *text)
{
    unsigned operation = a64_field(text->word, 29, 30);
    uint64_t value;
    if (!aarch64_logical_immediate(text->word, &value) ||
        (text->bits == 32 && a64_bit(text->word, 22)))
        return false;
    bool tests = operation == 3 && number_at(text, RESULT) == ZERO;
    bool moves = operation == 1 && number_at(text, FIRST) == ZERO &&
                 (number_at(text, RESULT) == ZERO || !fits_one_move(value, text->bits));
    buffer_puts(text->out, tests ? "tst" : moves ? "mov" : logic_name(operation, false));
    if (!tests)
        put_sized(text, RESULT, text->bits, operation != 3);
    if (!moves)
        put(text, FIRST);
    put_hex(text, value);
    return true;
}

static bool put_shifted_logic(struct assembly *text)
{
    unsigned operation = a64_field(text->word, 29, 30);
    unsigned kind = a64_field(text->word, 22, 23), amount = a64_field(text->word, 10, 15);
    bool inverts = a64_bit(text->word, 21);
    if (amount >= text->bits)
        return false;
    if (operation == 1 && number_at(text, FIRST) == ZERO && (inverts || !(kind || amount))) {
        put_start(text, inverts ? "mvn" : "mov", 1);
    } else if (operation == 3 && !inverts && number_at(text, RESULT) == ZERO) {
        put_start(text, "tst", 0);
        put(text, FIRST);
    } else {
        put_start(text, logic_name(operation, inverts), 2);
    }
    put(text, SECOND);
    put_shift(text, kind, amount);
    return true;
}

static bool put_wide_move(struct assembly *text)
{
    static const char *const names[] = {"movn", NULL, "movz", "movk"};
    unsigned operation = a64_field(text->word, 29, 30), shift = 16u * a64_field(text->word, 21, 22);
    uint64_t half = bits_of(text->word, 5, 20);
    if (!names[operation] || shift >= text->bits)
        return false;
    bool is_whole =
        operation != 3 && (half || !shift) && (operation || text->bits == 64 || half != 0xffff);
    put_start(text, is_whole ? "mov" : names[operation], 1);
    put_hex(text, !is_whole ? half : operation ? half << shift : ~(half << shift));
    put_shift(text, 0, is_whole ? 0 : shift);
    return true;
}

static bool put_bit_field(struct assembly *text)
{
    enum {
        SIGNED,
        KEEPING,
        UNSIGNED
    } operation = a64_field(text->word, 29, 30);
    static const char *const inserts[] = {"sbfiz", "bfi", "ubfiz"}, *const extracts[] = {
                                                                        "sbfx", "bfxil", "ubfx"};
    unsigned rotation = a64_field(text->word, 16, 21), top = a64_field(text->word, 10, 15),
             bits = text->bits;
    if (operation > UNSIGNED || a64_bit(text->word, 22) != (bits == 64) || rotation >= bits ||
        top >= bits || (operation == KEEPING && number_at(text, FIRST) == ZERO))
        return false;
    bool extends = !rotation && (top == 7 || top == 15 || top == 31) &&
                   (operation == SIGNED || (operation == UNSIGNED && bits == 32));
    if (operation != KEEPING && top + 1 == bits) {
        put_start(text, operation == SIGNED ? "asr" : "lsr", 2);
        buffer_printf(text->out, ", #%u", rotation);
    } else if (operation == UNSIGNED && top + 1 == rotation) {
        put_start(text, "lsl", 2);
        buffer_printf(text->out, ", #%u", bits - rotation);
    } else if (extends) {
        buffer_printf(text->out, "%cxt%c", operation == SIGNED ? 's' : 'u', "bh.w"[top / 8]);
        put(text, RESULT);
        put_sized(text, FIRST, 32, false);
    } else {
        put_start(text, (top < rotation ? inserts : extracts)[operation], 2);
        buffer_printf(text->out, ", #%u, #%u", top < rotation ? bits - rotation : rotation,
                      top < rotation ? top + 1 : top + 1 - rotation);
    }
    return true;
}

static bool put_selection(struct assembly *text)
{
    static const char *const names[][3] = {{"csel", NULL, NULL},
                                           {"csinc", "cinc", "cset"},
                                           {"csinv", "cinv", "csetm"},
                                           {"csneg", "cneg", NULL}};
    const char *const *name = names[2 * a64_bit(text->word, 30) + a64_bit(text->word, 10)];
    unsigned condition = a64_field(text->word, 12, 15), form = 0;
    if (name[1] && condition < 14 && number_at(text, FIRST) == number_at(text, SECOND))
        form = name[2] && number_at(text, FIRST) == ZERO ? 2 : 1;
    put_start(text, name[form], 3 - form);
    buffer_puts(next_operand(text), aarch64_condition(condition ^ (form != 0)));
    return true;
}

static bool put_conditional_comparison(struct assembly *text)
{
    put_start(text, a64_bit(text->word, 30) ? "ccmp" : "ccmn", 0);
    put(text, FIRST);
    if (a64_bit(text->word, 11))
        put_hex(text, number_at(text, SECOND));
    else
        put(text, SECOND);
    put_hex(text, a64_field(text->word, 0, 3));
    buffer_puts(next_operand(text), aarch64_condition(a64_field(text->word, 12, 15)));
    return true;
}

static bool put_product(struct assembly *text)
{
    static const char *const names[8][2][2] = {
        [0] = {{"madd", "mul"}, {"msub", "mneg"}},
        [1] = {{"smaddl", "smull"}, {"smsubl", "smnegl"}},
        [2] = {{NULL, "smulh"}},
        [5] = {{"umaddl", "umull"}, {"umsubl", "umnegl"}},
        [6] = {{NULL, "umulh"}},
    };
    unsigned operation = a64_field(text->word, 21, 23), bits = operation & 1 ? 32 : text->bits;
    bool only_multiplies = number_at(text, THIRD) == ZERO;
    const char *name = names[operation][a64_bit(text->word, 15)][only_multiplies];
    if (!name || (operation && text->bits == 32))
        return false;
    put_start(text, name, 1);
    put_sized(text, FIRST, bits, false);
    put_sized(text, SECOND, bits, false);
    if (!only_multiplies)
        put(text, THIRD);
    return true;
}

/* Those whose operands are all plain registers, or that have none. */
static bool put_plain(struct assembly *text)
{
    static const struct {
        uint32_t mask, value;
        const char *name;
        unsigned registers;
    } forms[] = {
        {0x7fe0fc00, 0x1ac00800, "udiv", 3}, {0x7fe0fc00, 0x1ac00c00, "sdiv", 3},
        {0x7fe0fc00, 0x1ac02000, "lsl", 3},  {0x7fe0fc00, 0x1ac02400, "lsr", 3},
        {0x7fe0fc00, 0x1ac02800, "asr", 3},  {0x7fe0fc00, 0x1ac02c00, "ror", 3},
        {0x7ffffc00, 0x5ac00000, "rbit", 2}, {0x7ffffc00, 0x5ac01000, "clz", 2},
        {0xfffffc00, 0x5ac00800, "rev", 2},  {0xfffffc00, 0xdac00c00, "rev", 2},
        {~0u, AARCH64_NOP, "nop", 0},        {~0u, 0xd503203f, "yield", 0},
        {~0u, 0xd503205f, "wfe", 0},         {~0u, 0xd503207f, "wfi", 0},
        {~0u, 0xd503233f, "paciasp", 0},     {~0u, 0xd50323bf, "autiasp", 0},
        {~0u, 0xd503245f, "bti c", 0},       {~0u, 0xd5033fdf, "isb", 0},
        {~0u, 0xd5033bbf, "dmb ish", 0},     {~0u, 0xd50339bf, "dmb ishld", 0},
        {~0u, 0xd5033abf, "dmb ishst", 0},   {~0u, 0xd4000001, "svc #0x0", 0},
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if ((text->word & forms[i].mask) == forms[i].value) {
            put_start(text, forms[i].name, forms[i].registers);
            return true;
        }
    }
    return false;
}

bool aarch64_format_integer(uint32_t word, uint64_t address, struct buffer *out)
{
    static const struct {
        uint32_t mask, value;
        bool (*put)(struct assembly *text);
    } groups[] = {
        {0x1f800000, 0x11000000, put_immediate_sum},
        {0x1f200000, 0x0b000000, put_shifted_sum},
        {0x1fe00000, 0x0b200000, put_extended_sum},
        {0x1f800000, 0x12000000, put_immediate_logic},
        {0x1f000000, 0x0a000000, put_shifted_logic},
        {0x1f800000, 0x12800000, put_wide_move},
        {0x1f800000, 0x13000000, put_bit_field},
        {0x3fe00800, 0x1a800000, put_selection},
        {0x3fe00410, 0x3a400000, put_conditional_comparison},
        {0x7f000000, 0x1b000000, put_product},
    };
    struct assembly text = {out, word, a64_bit(word, 31) ? 64 : 32, 0};
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        if ((word & groups[i].mask) == groups[i].value)
            return groups[i].put(&text);
    if ((word & 0x1f000000) != 0x10000000)
        return put_plain(&text);
    uint64_t distance = (uint64_t)a64_signed(word, 5, 23) << 2 | a64_field(word, 29, 30);
    buffer_puts(out, a64_bit(word, 31) ? "adrp" : "adr");
    put_sized(&text, RESULT, 64, false);
    buffer_printf(out, ", 0x%" PRIx64,
                  a64_bit(word, 31) ? (address & ~UINT64_C(0xfff)) + (distance << 12)
                                    : address + distance);
    return true;
}
