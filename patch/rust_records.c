/* Gaps in a struct of Rust, and its alignment. */
#include <stdlib.h>

#include "patch/rust.h"

/* A field of no size changes nothing in these. Debug is written out, and Hash would differ. */
#define STANDARD_TRAITS "Clone Copy Default PartialEq Eq PartialOrd Ord"
#define BYTE_TRAITS "Pod NoUninit AsBytes IntoBytes Unaligned"
#define RAW_MEMORY "malloc calloc realloc as_ptr as_mut_ptr"

/* The words of the item's own `repr` or `derive`, one after another; NULL at their end. */
static const struct token *next_in_attribute(const struct rust_item *item, const char *attribute,
                                             const struct token *token)
{
    for (token = token ? token + 1 : item->attributes; token < item->start; token++)
        if (token->kind == TOKEN_WORD && token->parent && token_is(token->parent - 1, attribute) &&
            token_among(token->parent - 2, strcmp(attribute, "derive") ? "[" : "[ ,") &&
            !token_is(token + 1, "::"))
            return token;
    return NULL;
}

static void add_attribute(struct patch *patch, const struct rust_item *item, const char *attribute)
{
    bool starts_line = item->start[-1].line != item->start->line;
    splice_text(patch, item->file, item->start->text, 0,
                strstr(attribute, "align") ? RANK_ALIGNMENT : RANK_SPECIFIERS,
                patch_printf(patch, "%s%s", attribute,
                             starts_line ? line_break_at(patch, item->file, item->start) : " "));
}

static bool is_in_impl(const struct rust_item *item, const struct token *token)
{
    for (const struct token *block = token->parent; block; block = block->parent) {
        const struct token *head = block;
        while (head[-1].kind && !token_among(head - 1, "; { } ]"))
            head--;
        if (!token_is(head + token_is(head, "unsafe"), "impl"))
            continue;
        const struct token *type = token_seek(head, "for {");
        for (type = token_is(type, "for") ? type : head; type < block; type++)
            if (token_equals(type, item->name))
                return true;
        break;
    }
    return false;
}

/* Whether the brace opens a value or a pattern of the item that lists every field. */
static bool lists_fields(const struct rust_item *item, const struct token *open)
{
    const struct token *name = open - 1, *first = open + 1;
    if (!token_opens(open, "{") || open == item->body || token_is(token_seek(first, ".."), ".."))
        return false;
    if (token_is(name, ">")) {
        while (name->kind && !(token_is(name + 1, "::") && token_angle_end(name + 2) == open - 1) &&
               name + 1 != open->parent)
            name--;
    }
    if (token_is(name, "Self") && is_in_impl(item, open))
        name = item->name;
    if (!token_equals(name, item->name) || token_among(open - 2, "-> struct for impl") ||
        first == open->partner)
        return false;
    for (; first < open->partner; first = token_seek(first, ",") + 1) {
        while (token_is(first, "#"))
            first = token_skip(first + 1);
        while (token_among(first, "ref mut"))
            first++;
        const struct token *field = item->body + 1;
        while (field < item->body->partner &&
               !(token_equals(field, first) && token_is(field + 1, ":")))
            field = token_skip(field);
        /* After a value, a comma may also part the parameters of a closure or a type. */
        if ((field >= item->body->partner || !token_among(first + 1, ": , }")) &&
            (token_is(first + 1, ":") || first - 1 == open))
            return false;
    }
    return true;
}

/* Whether the name means another type in this file. */
static bool has_namesake(const struct source_file *file, const struct rust_item *item)
{
    for (const struct token *token = file->tokens.first; token->kind; token++)
        if (token != item->name && token_equals(token, item->name) && token_is(token - 1, "struct"))
            return true;
    return false;
}

static bool add_to_literals(struct rust_edit *work, const struct rust_item *item,
                            const struct token *field)
{
    struct patch *patch = work->patch;
    VEC_EACH (file, &work->files) {
        for (const struct token *open = (*file)->tokens.first; open->kind; open++) {
            if (token_equals(open, item->name) &&
                (token_is(open + 1, "as") ||
                 (token_is(open - 1, "=") && token_is(open - 3, "type") &&
                  !token_among(open - 2, "Item Target Output Error"))))
                return REFUSE(patch,
                              "%s gives %.*s another name, under which its fields may be listed",
                              source_place(patch, *file, open), TOKEN_TEXT(open));
            if (!lists_fields(item, open) || (*file != item->file && has_namesake(*file, item)))
                continue;
            const struct token *at = open + 1;
            while (at < open->partner && !token_equals(at, field))
                at = token_seek(at, ",") + 1;
            at = at < open->partner && token_among(at + 1, ": , }") ? at : open + 1;
            splice_item(patch, *file, at, at, RANK_GAP,
                        patch_printf(patch, "_before_%.*s: [],", TOKEN_TEXT(field)));
        }
    }
    return true;
}

/* "impl<'a, T: Copy> Debug for Name<'a, T> where T: Debug", with `trait` for Debug. */
static const char *debug_heading(struct patch *patch, const struct rust_item *item,
                                 const char *trait)
{
    const struct token *close =
        token_is(item->name + 1, "<") ? token_angle_end(item->name + 1) : NULL;
    const char *parameters = "", *arguments = "", *bounds = "";
    for (const struct token *first = item->name + 2, *end; close && first < close;
         first = end + 1) {
        const struct token *name = first + token_is(first, "const"), *value = NULL;
        for (end = first; end < close && !token_is(end, ","); end = token_skip(end)) {
            value = token_is(end, "=") ? end : value;
            end = token_is(end, "<") && token_angle_end(end) ? token_angle_end(end) : end;
        }
        const char *comma = *arguments ? ", " : "<";
        parameters = patch_printf(patch, "%s%s%.*s", parameters, comma,
                                  TOKENS_TEXT(first, (value ? value : end) - 1));
        arguments = patch_printf(patch, "%s%s%.*s", arguments, comma, TOKEN_TEXT(name));
        if (name == first && name->kind == TOKEN_WORD)
            bounds = patch_printf(patch, "%s %.*s: %s,", bounds, TOKEN_TEXT(name), trait);
    }
    if (close && token_is(close + 1, "where"))
        bounds = patch_printf(patch, "%s %.*s", bounds, TOKENS_TEXT(close + 2, item->body - 1));
    const char *end = *arguments ? ">" : "";
    return patch_printf(patch, "impl%s%s %s for %.*s%s%s%s%s", parameters, end, trait,
                        TOKEN_TEXT(item->name), arguments, end, *bounds ? " where" : "", bounds);
}

/* A derived Debug would print the new fields. Gives what takes its place, or NULL. */
static const char *replace_debug(struct rust_edit *work, const struct rust_item *item,
                                 const struct token *word)
{
    struct patch *patch = work->patch;
    const struct token *list = word->parent;
    if (!token_is(list - 2, "[") || !list[-2].partner || token_is(word - 1, "::") ||
        token_find(item->attributes, item->body->partner, "cfg"))
        return NULL;
    bool is_alone = list + 2 == list->partner, is_last = word + 1 == list->partner;
    const char *from = is_alone ? list[-3].text : is_last ? word[-1].text : word->text;
    const char *to = is_alone ? list[-2].partner[1].text : is_last ? token_end(word) : word[2].text;
    splice_text(patch, item->file, from, (size_t)(to - from), RANK_CLOSE, "");
    const char *format = patch_printf(patch, "%s::fmt", rust_library(work));
    const char *text =
        patch_printf(patch,
                     "\n%s {\n    fn fmt(&self, f: &mut %s::Formatter<'_>) -> %s::Result {\n       "
                     " f.debug_struct(\"%.*s\")",
                     debug_heading(patch, item, patch_printf(patch, "%s::Debug", format)), format,
                     format, TOKEN_TEXT(item->name));
    VEC_EACH (member, &work->edit->type->members)
        text = patch_printf(patch, "%s\n            .field(\"%s\", &&self.%s)", text, member->name,
                            member->name);
    return patch_printf(patch, "%s\n            .finish()\n    }\n}", text);
}

/* A field of no size and a line's alignment leaves every use of the other fields as it is. */
static bool add_markers(struct rust_edit *work, const struct rust_item *item)
{
    struct patch *patch = work->patch;
    const struct edit *edit = work->edit;
    const char *name = edit->target->name, *traits = "", *debug = "";
    if (!token_is(item->body, "{"))
        return REFUSE(patch, "%s is a tuple, whose fields a new one would renumber", name);
    for (const struct token *word = NULL; (word = next_in_attribute(item, "derive", word));) {
        if (token_is(word, "Debug") && (debug = replace_debug(work, item, word)))
            continue;
        if (!debug || !token_among(word, STANDARD_TRAITS))
            return REFUSE(patch, "%s derives %.*s, which a new field would change", name,
                          TOKEN_TEXT(word));
        traits = patch_printf(patch, "%s%s%.*s", traits, *traits ? ", " : "", TOKEN_TEXT(word));
    }
    VEC_EACH (gap, &edit->gaps) {
        if (gap->before == edit->type->members.count)
            continue;
        const struct token *field = rust_find_field(item->body,
                                                    edit->type->members.items[gap->before].name),
                           *start = rust_with_visibility(field);
        if (rust_find_field(item->body, patch_printf(patch, "_before_%.*s", TOKEN_TEXT(field))))
            return refuse_repeat(patch, item->file, field);
        splice_item(patch, item->file, rust_with_attributes(start), start, RANK_GAP,
                    patch_printf(patch, "%.*s_before_%.*s: [%sLine; 0],",
                                 (int)(field->text - start->text), start->text, TOKEN_TEXT(field),
                                 name));
        if (!add_to_literals(work, item, field))
            return false;
    }
    const char *marker = patch_printf(patch, "struct %sLine;", name);
    if (!strstr(item->file->text.bytes, marker))
        splice_text(patch, item->file, token_end(item->body->partner), 0, RANK_NEW_ITEM,
                    with_line_breaks(patch,
                                     patch_printf(patch,
                                                  "%s\n/// Starts a cache line, against false "
                                                  "sharing.\n%s%s%s#[repr(align(%u))]\n%.*s%s",
                                                  debug, *traits ? "#[derive(" : "", traits,
                                                  *traits ? ")]\n" : "", edit->line_size,
                                                  (int)(item->name[-1].text - item->start->text),
                                                  item->start->text, marker),
                                     line_break_at(patch, item->file, item->start)));
    return true;
}

/* The first token of the statement, field or item that a token is in. */
static const struct token *statement_start(const struct token *token)
{
    while (token->parent && !token_is(token->parent, "{"))
        token = token->parent;
    while (token[-1].kind && !token_among(token - 1, "; { }"))
        token = token[-1].partner && token[-1].partner < token ? token[-1].partner : token - 1;
    return token;
}

/* What a mention of the type does that needs its layout to stay; or NULL. */
static const char *reliance_at(const struct token *use, bool is_in_order)
{
    const struct token *start = statement_start(use), *end = token_seek(start, "; {");
    const struct token *outer = start->parent ? statement_start(start->parent) : start;
    bool is_measured = token_among(use - 3, "size_of align_of offset_of");
    bool is_pointed_to = token_among(use - 1, "& mut const");
    if (is_measured &&
        token_find(start, end, "assert assert_eq const_assert const_assert_eq debug_assert_eq"))
        return "asserts it";
    if (is_measured && token_is(use->parent, "[") && token_find(use->parent, use, "-"))
        return "takes its size from a number that it would exceed";
    if (token_find(start, end, "transmute transmute_copy") && !is_pointed_to)
        return "copies it to or from raw bytes";
    if (is_measured && token_find(start, end, "from_raw_parts from_raw_parts_mut"))
        return "copies it to or from raw bytes";
    if (is_in_order && (token_find(start, end, "extern") ||
                        (start->parent && token_is(start->parent - 2, "extern"))))
        return "hands it to code in another language";
    if (start->parent && !is_pointed_to && token_find(outer, start->parent, "packed union"))
        return "puts it in a union or a packed struct";
    if ((token_is(use - 2, "*") || token_is(use - 3, "cast")) && token_find(start, end, RAW_MEMORY))
        return "makes one in memory that may not be aligned to a line";
    return NULL;
}

static bool check_mentions(struct rust_edit *work, const struct rust_item *item, bool is_in_order)
{
    for (const struct token *word = NULL; (word = next_in_attribute(item, "derive", word));)
        if (token_among(word, BYTE_TRAITS))
            return REFUSE(work->patch, "its layout is yours to change: it derives %.*s",
                          TOKEN_TEXT(word));
    VEC_EACH (file, &work->files) {
        for (const struct token *use = (*file)->tokens.first; use->kind; use++) {
            const char *deed = use != item->name && token_equals(use, item->name)
                                   ? reliance_at(use, is_in_order)
                                   : NULL;
            if (deed)
                return REFUSE(work->patch, "its layout is yours to change: %s %s",
                              source_place(work->patch, *file, use), deed);
        }
    }
    return true;
}

bool rust_change_record(struct rust_edit *work)
{
    struct rust_item item = {0};
    bool is_in_order = false;
    if (!rust_find_item(work, work->edit->type, &item))
        return false;
    for (const struct token *word = NULL; (word = next_in_attribute(&item, "repr", word));) {
        if (token_among(word, "packed transparent"))
            return REFUSE(work->patch, "its layout is yours to change: it is repr(%.*s)",
                          TOKEN_TEXT(word));
        if (token_is(word, "align") &&
            strtoull(word[2].text, NULL, 0) > work->edit->type->alignment)
            return refuse_repeat(work->patch, item.file, word);
        is_in_order |= token_is(word, "C");
    }
    /* Tests and examples are crates of their own, and no part of the binary. */
    if (token_is(item.start, "pub"))
        rust_sources_naming(work->patch, work->edit->target->name, &work->files);
    if (!check_mentions(work, &item, is_in_order))
        return false;
    if (work->edit->gaps.items->before == work->edit->type->members.count) {
        add_attribute(work->patch, &item,
                      patch_printf(work->patch, "#[repr(align(%u))]", work->edit->line_size));
        return true;
    }
    if (!is_in_order)
        add_attribute(work->patch, &item, "#[repr(C)]");
    return add_markers(work, &item);
}
