/* A changed record as code, written from the debug information alone. */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "naming/go.h"
#include "naming/relayout.h"

enum {
    /* In a longer record, runs of members that stay as they are go unlisted. */
    MOST_LISTED_MEMBERS = 16,
    FIELDS_IN_A_LINE = 8,
};

/* Unlike a named member, these are passed over by initialisers, which so keep their meaning. */
void spell_gap(const struct relayout *change, const struct gap *gap, const char *line_break,
               struct buffer *out)
{
    const struct type_layout *record = change->type;
    uint64_t unit = 8 | record->alignment | gap->bytes;
    unit &= -unit;
    const char *type = unit == 8 ? "long long" : unit == 4 ? "int" : unit == 2 ? "short" : "char";
    /* A run of bit-fields is one location, which a compiler may load and store as a whole. */
    if (gap->before && record->members.items[gap->before - 1].bit_size)
        buffer_puts(out, "char :0; ");
    /* No field may cross the edge of its unit, so the first one ends there. */
    uint64_t at =
        gap->before < record->members.count ? record->members.items[gap->before].offset : 0;
    for (uint64_t i = 0, end = at + gap->bytes; at < end; i++) {
        uint64_t bytes = min_u64(unit - at % unit, end - at);
        if (i % FIELDS_IN_A_LINE || (i && bytes < unit))
            buffer_puts(out, ",");
        else
            buffer_printf(out, "%s%s%s", i ? ";" : "", i ? line_break : "", type);
        buffer_printf(out, " :%" PRIu64, 8 * bytes);
        at += bytes;
    }
    if (gap->before < record->members.count && record->members.items[gap->before].bit_size)
        buffer_puts(out, "; char :0");
    buffer_puts(out, "; " GAP_COMMENT);
}

/* C++ may include the header of a C program, and has no _Alignas. */
struct alignment_words alignment_spelling(const struct declaration *declared)
{
    bool is_c = declared->language != LANGUAGE_CXX;
    if (declared->is_before_2011 ||
        (is_c && declared->path && text_ends_with(declared->path, ".h")))
        return (struct alignment_words){"__attribute__((aligned(", ")))"};
    return (struct alignment_words){is_c ? "_Alignas(" : "alignas(", ")"};
}

/* Rust's debug information has full paths, such as alloc::string::String, that programs lack. */
static void append_code(struct buffer *code, const char *text, enum language language)
{
    while (*text) {
        size_t length =
            strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
        bool is_module =
            language != LANGUAGE_CXX && length && text_starts_with(text + length, "::");
        if (!is_module)
            buffer_append(code, text, max_u64(length, 1));
        text += is_module ? length + 2 : max_u64(length, 1);
    }
}

void fortran_append_source(struct buffer *code, const char *text)
{
    append_code(code, text, LANGUAGE_FORTRAN);
}

void spell_fortran_gap_name(const struct type_layout *record, const struct gap *gap,
                            struct buffer *out)
{
    const char *name = record->name ? record->name : "";
    if (name[0] == '/' && name[1] != '/')
        buffer_printf(out, "%.*s_", (int)strcspn(name + 1, "/"), name + 1);
    buffer_printf(out, "gap%zu", gap->before);
}

static void spell_fortran(const struct relayout *change, struct buffer *code)
{
    const struct type_layout *type = change->type;
    const struct gap *gap = change->gaps.items, *end = gap + change->gaps.count;
    bool is_common = type->name && type->name[0] == '/';
    struct buffer list = {0};
    if (!is_common)
        buffer_printf(code, "type :: %s\n", change->target->name ? change->target->name : "");
    for (size_t i = 0; i <= type->members.count; i++) {
        if (gap < end && gap->before == i) {
            buffer_printf(code, "%scharacter(%" PRIu64 ") :: ", is_common ? "" : "    ",
                          gap->bytes);
            spell_fortran_gap_name(type, gap, code);
            buffer_puts(code, " ! against false sharing\n");
            buffer_puts(&list, list.size ? ", " : "");
            spell_fortran_gap_name(type, gap++, &list);
        }
        const struct type_member *member = i < type->members.count ? &type->members.items[i] : NULL;
        if (!member || !member->name)
            continue;
        buffer_printf(&list, "%s%s", list.size ? ", " : "", member->name);
        buffer_puts(code, is_common ? "" : "    ");
        fortran_append_source(code, member->declaration);
        buffer_puts(code, "\n");
    }
    if (is_common)
        buffer_printf(code, "common %s %s ! in every unit that has it\n", type->name,
                      buffer_text(&list));
    else
        buffer_puts(code, "end type\n");
    code->failed |= list.failed;
    buffer_free(&list);
}

static const char *name_of(const struct relayout *change)
{
    return change->target->name ? change->target->name : "";
}

static void spell_heading(const struct relayout *change, struct buffer *code)
{
    const struct type_layout *type = change->type;
    const char *name = name_of(change);
    /* What is declared is the template, not this instance of it. */
    bool is_template = type->name && text_ends_with(type->name, ">");
    if (change->target->language == LANGUAGE_GO) {
        bool is_generic = type->name && text_ends_with(type->name, "]");
        if (*name)
            buffer_printf(code, "type %s%s ", name, is_generic ? "[ /* as before */ ]" : "");
        buffer_puts(code, "struct {\n");
    } else if (change->target->language == LANGUAGE_RUST) {
        buffer_printf(code, "#[repr(align(%u))]\n", change->line_size);
        if (change->gaps.items->before < type->members.count)
            buffer_printf(code, "struct %sLine;\n#[repr(C)]\n", name);
        buffer_printf(code, "struct %s%s {\n", name, is_template ? "</* as before */>" : "");
    } else {
        buffer_printf(code, "%s%sstruct %s%s{\n", is_template ? "template </* as before */>\n" : "",
                      !*name && type->name ? "typedef " : "", name, *name ? " " : "");
    }
}

static void spell_gap_line(const struct relayout *change, const struct gap *gap,
                           struct buffer *code)
{
    enum language language = change->target->language;
    if (language == LANGUAGE_GO) {
        buffer_printf(code, "    _ [%" PRIu64 "]byte\n", gap->bytes);
    } else if (language == LANGUAGE_RUST && gap->before < change->type->members.count) {
        const char *name = change->type->members.items[gap->before].name;
        buffer_printf(code, "    _before_%s: [%sLine; 0],\n", name ? name : "", name_of(change));
    } else if (!change->aligns) {
        buffer_puts(code, "    ");
        spell_gap(change, gap, "\n    ", code);
        buffer_puts(code, "\n");
    }
}

void spell_relayout(const struct relayout *change, struct buffer *code)
{
    const struct type_layout *type = change->type;
    enum language language = change->target->language;
    const struct gap *gap = change->gaps.items, *end = gap + change->gaps.count;
    size_t count = type->members.count, unlisted = 0;
    struct alignment_words alignment = alignment_spelling(change->target);
    if (language == LANGUAGE_FORTRAN) {
        spell_fortran(change, code);
        return;
    }
    spell_heading(change, code);
    for (size_t i = 0; i <= count; i++) {
        bool has_gap = gap < end && gap->before == i, is_first = !i && gap->before == count;
        if (i < count && count > MOST_LISTED_MEMBERS && !has_gap && !is_first &&
            !(gap < end && gap->after == i)) {
            unlisted++;
            continue;
        }
        if (unlisted)
            buffer_printf(code, "    /* %zu member%s, as before */\n", unlisted,
                          text_plural(unlisted));
        unlisted = 0;
        if (has_gap)
            spell_gap_line(change, gap++, code);
        const struct type_member *member = i < count ? &type->members.items[i] : NULL;
        if (!member || !member->declaration || member->is_base_class)
            continue;
        buffer_puts(code, "    ");
        if (change->aligns && language != LANGUAGE_RUST && (has_gap || is_first))
            buffer_printf(code, "%s%u%s ", alignment.before, change->line_size, alignment.after);
        if (language == LANGUAGE_GO)
            go_append_source(code, member->declaration, change->target->package);
        else
            append_code(code, member->declaration, language);
        buffer_puts(code, language == LANGUAGE_RUST ? ",\n"
                          : language == LANGUAGE_GO ? "\n"
                                                    : ";\n");
    }
    if (language == LANGUAGE_RUST || language == LANGUAGE_GO)
        buffer_puts(code, "}\n");
    else if (change->target->name)
        buffer_puts(code, "};\n");
    else
        buffer_printf(code, "} %s;\n", type->name ? type->name : "/* the names, as before */");
}
