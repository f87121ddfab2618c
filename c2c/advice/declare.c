#include "c2c/advice/declare.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

enum {
    /* In a longer struct, runs of members that stay as they are go unlisted. */
    MOST_LISTED_MEMBERS = 24,
};

static const char *alignas_in(enum language language)
{
    return language == LANGUAGE_CXX ? "alignas" : "_Alignas";
}

static const char *unqualified(const char *name)
{
    const char *last = name;
    for (const char *at = name; *at && *at != '<'; at++)
        if (*at == ' ' || (at[0] == ':' && at[1] != ':'))
            last = at + 1;
    return last;
}

/* Debug information has full paths, such as alloc::string::String, that programs cannot name. */
static void append_rust_type(struct buffer *code, const char *type)
{
    while (*type) {
        size_t length =
            strspn(type, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
        bool is_module = length && text_starts_with(type + length, "::");
        if (!is_module)
            buffer_append(code, type, max_u64(length, 1));
        type += is_module ? length + 2 : max_u64(length, 1);
    }
}

static void declare_rust_wrapper(uint32_t line_size, struct buffer *code)
{
    if (!strstr(buffer_text(code), "struct Padded<T>"))
        buffer_printf(code,
                      "#[derive(Debug, Default)]\n#[repr(align(%u))]\n"
                      "struct Padded<T>(T); // reach the value with .0\n",
                      line_size);
}

static void declare_heading(const struct relayout *relayout, uint32_t line_size,
                            struct buffer *code)
{
    const struct type_layout *type = relayout->type;
    const char *name = type->name ? unqualified(type->name) : "";
    const char *keyword = type->is_union ? "union" : "struct";
    const char *space = *name ? " " : "";
    /* What is declared is the template, not this instance of it. */
    int length = (int)strcspn(name, "<");
    switch (relayout->example->language) {
    case LANGUAGE_RUST:
        if (relayout->group_count > 1)
            declare_rust_wrapper(line_size, code);
        else
            buffer_printf(code, "#[repr(align(%u))]\n", line_size);
        buffer_printf(code, "struct %.*s%s {\n", length, name,
                      name[length] ? "</* as before */>" : "");
        break;
    case LANGUAGE_GO:
        buffer_printf(code, "type %s struct {\n", name);
        break;
    case LANGUAGE_CXX:
        if (name[length])
            buffer_puts(code, "template </* as before */>\n");
        buffer_printf(code, "%s alignas(%u)%s%.*s {\n", keyword, line_size, space, length, name);
        break;
    default:
        /* A type known by a typedef has no tag. */
        if (type->name && !strchr(type->name, ' '))
            buffer_printf(code, "typedef %s {\n", keyword);
        else
            buffer_printf(code, "%s%s%s {\n", keyword, space, name);
    }
}

static void declare_ending(const struct relayout *relayout, uint32_t line_size, struct buffer *code)
{
    const char *name = relayout->type->name;
    switch (relayout->example->language) {
    case LANGUAGE_RUST:
        buffer_puts(code, "}\n");
        break;
    case LANGUAGE_GO:
        buffer_printf(code, "    _ [%u]byte\n}\n", line_size);
        break;
    default:
        if (relayout->example->language != LANGUAGE_CXX && name && !strchr(name, ' '))
            buffer_printf(code, "} %s;\n", name);
        else
            buffer_puts(code, name ? "};\n" : "} /* the names, as before */\n");
    }
}

static void declare_rust_member(const struct placed_member *placed, struct buffer *code)
{
    const char *declaration = placed->member->declaration;
    const char *type = strstr(declaration, ": ");
    type = type ? type + 2 : declaration;
    buffer_printf(code, "    %.*s%s", (int)(type - declaration), declaration,
                  placed->is_written ? "Padded<" : "");
    append_rust_type(code, type);
    buffer_puts(code, placed->is_written ? ">,\n" : ",\n");
}

static void declare_member(const struct placed_member *placed, enum language language,
                           uint32_t line_size, struct buffer *code)
{
    const struct type_member *member = placed->member;
    /* In C++ the heading aligns the first. */
    bool aligns = placed->starts_line && (placed->offset || language != LANGUAGE_CXX);
    if (language == LANGUAGE_RUST) {
        declare_rust_member(placed, code);
    } else if (language == LANGUAGE_GO) {
        if (aligns)
            buffer_printf(code, "    _ [%u]byte\n", line_size);
        buffer_printf(code, "    %s\n", member->declaration);
    } else if (member->is_base_class) {
        buffer_printf(code, "    /* base class %s%s */\n", member->declaration,
                      aligns ? ": align it to a line too" : "");
    } else if (aligns && member->bit_size) {
        /* A bit-field cannot be aligned itself. */
        buffer_printf(code, "    %s(%u) char line_%" PRIu64 ";\n    %s;\n", alignas_in(language),
                      line_size, placed->offset / line_size, member->declaration);
    } else if (aligns) {
        buffer_printf(code, "    %s(%u) %s;\n", alignas_in(language), line_size,
                      member->declaration);
    } else {
        buffer_printf(code, "    %s;\n", member->declaration);
    }
}

void declare_relayout(const struct relayout *relayout, uint32_t line_size, struct buffer *code)
{
    declare_heading(relayout, line_size, code);
    size_t unlisted = 0;
    for (size_t i = 0; i <= relayout->order.count; i++) {
        const struct placed_member *placed =
            i < relayout->order.count ? &relayout->members.items[relayout->order.items[i]] : NULL;
        if (placed && relayout->order.count > MOST_LISTED_MEMBERS && !placed->starts_line &&
            !placed->is_contended) {
            unlisted++;
            continue;
        }
        if (unlisted)
            buffer_printf(code, "    /* the next %zu member%s, as before */\n", unlisted,
                          text_plural(unlisted));
        unlisted = 0;
        if (placed && placed->member->declaration)
            declare_member(placed, relayout->example->language, line_size, code);
    }
    declare_ending(relayout, line_size, code);
}

/* "long[4]" declares "long name[4]". */
static void declare_aligned(const char *type, const char *name, enum language language,
                            uint32_t line_size, struct buffer *code)
{
    const char *dimensions = type + strlen(type);
    while (dimensions > type && dimensions[-1] == ']' &&
           memrchr(type, '[', (size_t)(dimensions - type)))
        dimensions = memrchr(type, '[', (size_t)(dimensions - type));
    int length = (int)(dimensions - type);
    length -= length && type[length - 1] == ' ';
    buffer_printf(code, "%s(%u) %.*s %s%s;", alignas_in(language), line_size, length, type, name,
                  dimensions);
}

static void declare_padded(const char *type, enum language language, uint32_t line_size,
                           struct buffer *code)
{
    if (language == LANGUAGE_RUST) {
        declare_rust_wrapper(line_size, code);
        return;
    }
    /* A second one needs a name of its own. */
    char name[sizeof "padded_4294967295"] = "padded";
    unsigned number = 1;
    for (const char *at = buffer_text(code); (at = strstr(at, " padded")); at++)
        (void)snprintf(name, sizeof name, "padded_%u", ++number);
    if (language == LANGUAGE_GO) {
        buffer_printf(code, "type %s struct {\n    value %s\n    _ [%u]byte\n}\n", name, type,
                      line_size);
        return;
    }
    buffer_printf(code, "struct %s {\n    ", name);
    declare_aligned(type, "value", language, line_size, code);
    buffer_puts(code, "\n};\n");
}

static void declare_variable(const struct data_name *data, bool is_local, uint32_t line_size,
                             struct buffer *code)
{
    const char *name = is_local ? data->pattern : unqualified(data->object);
    const char *type = is_local ? data->field_type : data->type;
    if (!type || data->language == LANGUAGE_GO)
        return;
    if (data->language == LANGUAGE_RUST) {
        declare_rust_wrapper(line_size, code);
        buffer_printf(code, "%s %s: Padded<", is_local ? "let" : "static", name);
        append_rust_type(code, type);
        buffer_puts(code, "> = Padded(/* as before */);");
    } else {
        declare_aligned(type, name, data->language, line_size, code);
    }
    if (data->declared_at)
        buffer_printf(code, " // %s", data->declared_at);
    buffer_puts(code, "\n");
}

void declare_isolation(const struct isolation *isolation, uint32_t line_size, struct buffer *code)
{
    const struct data_name *data = isolation->example;
    const char *padded = isolation->kind == ISOLATE_ELEMENTS ? data->element_type
                         : isolation->kind == ISOLATE_ROWS   ? data->row_type
                         : isolation->kind == ISOLATE_VALUES ? data->field_type
                                                             : NULL;
    if (padded)
        declare_padded(padded, data->language, line_size, code);
    else if (isolation->kind == ISOLATE_VARIABLE || isolation->kind == ISOLATE_LOCAL)
        declare_variable(data, isolation->kind == ISOLATE_LOCAL, line_size, code);
}
