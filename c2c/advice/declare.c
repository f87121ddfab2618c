/* An edit as code, written from the debug information alone. The patch has the user's own text. */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "c2c/advice/steps.h"

enum {
    /* In a longer record, runs of members that stay as they are go unlisted. */
    MOST_LISTED_MEMBERS = 16,
    FIELDS_IN_A_LINE = 8,
    LONGEST_CODE = 200, /* of one type or member */
};

/* Unlike a named member, these are passed over by initialisers, which so keep their meaning. */
void spell_gap(const struct edit *edit, const struct gap *gap, const char *line_break,
               struct buffer *out)
{
    const struct type_layout *record = edit->type;
    uint64_t unit = 8 | record->alignment | gap->bytes;
    if (gap->before < record->members.count)
        unit |= record->members.items[gap->before].offset;
    unit &= -unit;
    const char *type = unit == 8 ? "long long" : unit == 4 ? "int" : unit == 2 ? "short" : "char";
    for (uint64_t i = 0; i < gap->bytes / unit; i++) {
        if (i % FIELDS_IN_A_LINE)
            buffer_puts(out, ",");
        else
            buffer_printf(out, "%s%s%s", i ? ";" : "", i ? line_break : "", type);
        buffer_printf(out, " :%" PRIu64, 8 * unit);
    }
    buffer_puts(out, "; /* against false sharing */");
}

static const char *alignas_in(enum language language)
{
    return language == LANGUAGE_CXX ? "alignas" : "_Alignas";
}

/* Rust's debug information has full paths, such as alloc::string::String, that programs lack. */
static void append_code(struct buffer *code, const char *text, enum language language)
{
    while (*text) {
        size_t length =
            strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
        bool is_module =
            language == LANGUAGE_RUST && length && text_starts_with(text + length, "::");
        if (!is_module)
            buffer_append(code, text, max_u64(length, 1));
        text += is_module ? length + 2 : max_u64(length, 1);
    }
}

static void declare_heading(const struct edit *edit, struct buffer *code)
{
    const struct type_layout *type = edit->type;
    const char *name = edit->target->name ? edit->target->name : "";
    /* What is declared is the template, not this instance of it. */
    bool is_template = type->name && text_ends_with(type->name, ">");
    if (edit->target->language == LANGUAGE_GO) {
        buffer_printf(code, "type %s struct {\n",
                      strchr(name, '.') ? strrchr(name, '.') + 1 : name);
    } else if (edit->target->language == LANGUAGE_RUST) {
        buffer_printf(code, "#[repr(align(%u))]\n", edit->line_size);
        if (edit->gaps.items->before < type->members.count)
            buffer_printf(code, "struct %sLine;\n#[repr(C)]\n", name);
        buffer_printf(code, "struct %s%s {\n", name, is_template ? "</* as before */>" : "");
    } else {
        buffer_printf(code, "%s%sstruct %s%s{\n", is_template ? "template </* as before */>\n" : "",
                      !*name && type->name ? "typedef " : "", name, *name ? " " : "");
    }
}

static void declare_gap(const struct edit *edit, const struct gap *gap, struct buffer *code)
{
    enum language language = edit->target->language;
    if (language == LANGUAGE_GO) {
        buffer_printf(code, "    _ [%" PRIu64 "]byte\n", gap->bytes);
    } else if (language == LANGUAGE_RUST && gap->before < edit->type->members.count) {
        buffer_printf(code, "    _before_%s: [%sLine; 0],\n",
                      edit->type->members.items[gap->before].name, edit->target->name);
    } else if (!edit->aligns) {
        buffer_puts(code, "    ");
        spell_gap(edit, gap, "\n    ", code);
        buffer_puts(code, "\n");
    }
}

static void declare_record(const struct edit *edit, struct buffer *code)
{
    const struct type_layout *type = edit->type;
    enum language language = edit->target->language;
    const struct gap *gap = edit->gaps.items, *end = gap + edit->gaps.count;
    size_t count = type->members.count, unlisted = 0;
    declare_heading(edit, code);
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
            declare_gap(edit, gap++, code);
        const struct type_member *member = i < count ? &type->members.items[i] : NULL;
        if (!member || !member->declaration || member->is_base_class)
            continue;
        buffer_puts(code, "    ");
        if (edit->aligns && language != LANGUAGE_RUST && (has_gap || is_first))
            buffer_printf(code, "%s(%u) ", alignas_in(language), edit->line_size);
        append_code(code, member->declaration, language);
        buffer_puts(code, language == LANGUAGE_RUST ? ",\n"
                          : language == LANGUAGE_GO ? "\n"
                                                    : ";\n");
    }
    if (language == LANGUAGE_RUST || language == LANGUAGE_GO)
        buffer_puts(code, "}\n");
    else if (edit->target->name)
        buffer_puts(code, "};\n");
    else
        buffer_printf(code, "} %s;\n", type->name ? type->name : "/* the names, as before */");
}

/* "long[4]" declares "long name[4]". Gives where the dimensions start. */
static const char *declare_name(const char *type, const char *name, struct buffer *code)
{
    const char *dimensions = type + strlen(type);
    while (dimensions > type && dimensions[-1] == ']' &&
           memrchr(type, '[', (size_t)(dimensions - type)))
        dimensions = memrchr(type, '[', (size_t)(dimensions - type));
    buffer_printf(code, "%.*s %s", (int)min_u64((size_t)(dimensions - type), LONGEST_CODE), type,
                  name);
    return dimensions;
}

static void declare_array(const struct edit *edit, const char *name, struct buffer *code)
{
    if (edit->array && edit->array->element) {
        const char *dimensions = declare_name(edit->array->name, name, code);
        for (uint32_t i = 0; *dimensions; i++) {
            int length = (int)strcspn(dimensions, "]");
            buffer_printf(code, "%.*s", length, dimensions);
            if (edit->kind == EDIT_ROWS && i == edit->subscripts)
                buffer_printf(code, " + %" PRIu64, edit->factor);
            buffer_puts(code, "]");
            dimensions += length + 1;
        }
        buffer_printf(code, edit->kind == EDIT_ROWS ? ";\n" : "[%" PRIu64 "]; ", edit->factor);
    } else if (edit->kind == EDIT_ELEMENTS) {
        buffer_puts(code, "typedef ");
        declare_name(edit->type->name, "padded", code);
        buffer_printf(code, "[%" PRIu64 "]; ", edit->factor);
    }
    if (edit->kind == EDIT_ELEMENTS)
        buffer_printf(code, "/* %s[i] becomes %s[i][0] */\n", name, name);
}

void declare_edit(const struct edit *edit, struct buffer *code)
{
    enum language language = edit->example->language;
    const char *name = edit->target ? edit->target->name : NULL;
    if (!edit_is_ready(edit) || language == LANGUAGE_UNKNOWN || edit->kind == EDIT_BLOCKS)
        return;
    if (edit->kind == EDIT_RECORD) {
        declare_record(edit, code);
    } else if (language == LANGUAGE_RUST && !strstr(buffer_text(code), "struct Padded<T>")) {
        buffer_printf(code, "#[repr(align(%u))]\nstruct Padded<T>(T);\n", edit->line_size);
    } else if (language == LANGUAGE_RUST || language == LANGUAGE_GO || !name || !edit->type ||
               !edit->type->name) {
        return;
    } else if (edit->kind == EDIT_VARIABLE) {
        buffer_printf(code, "%s(%u) ", alignas_in(language), edit->line_size);
        buffer_printf(code, "%s; /* and the rest, as before */\n",
                      declare_name(edit->type->name, name, code));
    } else {
        declare_array(edit, name, code);
    }
}
