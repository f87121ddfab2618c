/* Gaps in a struct or class, and the alignment of a variable. */
#include <stdlib.h>

#include "base/limits.h"
#include "base/text.h"
#include "patch/c_syntax.h"
#include "pipeline/words/advice.h"

static uint32_t column_of(const struct source_file *file, const struct token *token)
{
    const char *text = file->tokens.first[-1].text,
               *before = memrchr(text, '\n', (size_t)(token->text - text));
    return (uint32_t)(token->text - (before ? before + 1 : text)) + 1;
}

static const struct token *body_around(const struct token *name)
{
    const struct token *open = name->parent;
    while (token_is(open, "(") && token_among(open + 1, "* &"))
        open = open->parent;
    return token_opens(open, "{") ? open : NULL;
}

/* A struct or union with no name, told from others by its first member. */
static bool is_nameless_member(const struct token *token, const struct type_layout *type)
{
    const struct token *open = token_among(token, "struct union") ? token_seek(token, "{ ;") : NULL;
    for (unsigned depth = 0;
         depth < LIMIT_TYPE_DEPTH && type->members.count && !type->members.items->name; depth++)
        type = type->members.items->type;
    const char *first = type->members.count ? type->members.items->name : NULL;
    return token_opens(open, "{") && (!first || token_find(open, open->partner, first));
}

/* Without a column, a constructor's `: name(1)` on the same line could pass for it. */
static bool is_named_member(const struct source_file *file, const struct token *token,
                            const struct type_member *member)
{
    if (!token_is(token, member->name))
        return false;
    if (member->declared->column)
        return member->declared->column == column_of(file, token);
    return !token_among(token - 1, ": . -> =") && !token_is(token + 1, "(") &&
           (!token_is(token - 1, ",") || c_is_declared_here(token) || !token_is(token + 1, "{"));
}

/* A member's name at its recorded place, in `body` if that is given; for one without, its keyword.
 */
static const struct token *find_member(const struct source_file *file,
                                       const struct type_member *member, const struct token *body)
{
    const struct declaration *declared = member->declared;
    for (const struct token *token = token_at_line(&file->tokens, declared->line);
         token->kind && token->line == declared->line; token++) {
        const struct token *around = token->directive ? NULL : body_around(token);
        /* The brace of one without a name may have the line to itself. */
        const struct token *keyword =
            token - (token_is(token, "{") && token[-1].line != token->line);
        if (!around ||
            (body ? around != body : token_is(around - 1, ")") && !c_type_keyword(around)))
            continue;
        if (member->name ? is_named_member(file, token, member)
                         : is_nameless_member(keyword, member->type))
            return keyword;
    }
    return NULL;
}

/* Whether the words of a plain number's type still give the recorded size. Clang gives no columns.
 */
static bool has_recorded_size(const struct declarator *declarator, const struct type_member *member)
{
    const struct token *start = declarator->start, *name = declarator->name;
    const struct type_layout *type = member->type;
    uint64_t count;
    if (token_is(name + 1, "[") && name[2].kind == TOKEN_NUMBER && token_is(name + 3, "]") &&
        type->element) {
        count = strtoull(name[2].text, NULL, 0);
        if (count * type->element->size != type->size && !memchr(name[2].text, '\'', name[2].size))
            return false;
    }
    if (type->element || type->members.count || token_find(start, name, "* & ( < , { double"))
        return true;
    if (token_find(start, name, "long"))
        return type->size >= 4 && (!type->name || strstr(type->name, "long"));
    uint64_t size = token_find(start, name, "char")        ? 1
                    : token_find(start, name, "short")     ? 2
                    : token_find(start, name, "int float") ? 4
                                                           : 0;
    return !size || size == type->size;
}

static bool is_written_out(const struct type_member *member, const struct declaration *record)
{
    return member->declaration && !member->is_base_class && member->declared->line &&
           text_compare(member->declared->path, record->path) == 0;
}

/* The record's opening brace, if the source still has every member where it was. */
static const struct token *find_body(struct patch *patch, const struct source_file *file,
                                     const struct type_layout *record)
{
    const struct token *body = NULL, *last = NULL;
    VEC_EACH (member, &record->members) {
        if (!is_written_out(member, record->declared))
            continue;
        last = find_member(file, member, body);
        struct declarator declarator = last ? c_declarator(file, last) : (struct declarator){0};
        if (last ? member->name && !has_recorded_size(&declarator, member)
                 : !c_may_be_macro(file, member->declared)) {
            c_refuse_missing(patch, file, member->declared);
            return NULL;
        }
        body = last ? body_around(last) : body;
    }
    /* An interface has no member to go by. */
    for (const struct token *token = token_at_line(&file->tokens, record->declared->line);
         !body && record->declared->name && token->kind && token->line == record->declared->line;
         token++)
        if (token_is(token, record->declared->name) && token_opens(token_seek(token, "{ ;"), "{") &&
            c_type_keyword(token_seek(token, "{ ;")))
            body = token_seek(token, "{ ;");
    const struct token *head = body ? body - 1 : NULL;
    while (head && head->kind && !token_among(head, "; { }") &&
           !(token_among(head, "struct class") && head->line <= record->declared->line))
        head--;
    const char *name = record->declared->name;
    if (!token_among(head, "struct class") || (name && !token_find(head, body, name))) {
        c_refuse_missing(patch, file, record->declared);
        return NULL;
    }
    const struct token *after =
        last ? token_seek(c_declarator(file, last).end, ";") + 1 : body->partner;
    if (record->declared->language == LANGUAGE_C && after < body->partner && !after->directive &&
        !token_is_capitals(after) && !token_is(token_seek(after, ": ;"), ":") &&
        !token_has(after, "assert")) {
        patch_refuse(patch,
                     "%s has changed since the build: the member on line %u is new. Rebuild and "
                     "record again",
                     file->path, after->line);
        return NULL;
    }
    for (const struct token *token = head; token < token_seek(body, ";");
         token = token == body ? token_skip(token) : token + 1) {
        if (token_has(token, "packed") &&
            (token[-1].kind != TOKEN_WORD || token_is_capitals(token) || token->text[0] == '_')) {
            patch_refuse(patch, "its layout is yours to change: %s",
                         obstacle_reason(OBSTACLE_PACKED));
            return NULL;
        }
    }
    return body;
}

static bool is_under_pragma_pack(const struct source_file *file, const struct token *body)
{
    bool is_packed = false;
    if (!strstr(file->text.bytes, "pack"))
        return false;
    for (const struct token *token = file->tokens.first; token < body; token++)
        if (token->directive && token_is(token - 1, "pragma") && token_is(token, "pack"))
            is_packed = !token_among(token + 2, ") pop");
    return is_packed;
}

/* A macro without a semicolon, such as PyObject_HEAD, is no part of the declaration below it. */
static const struct token *own_start(const struct declarator *declarator, uint32_t line_before)
{
    const struct token *start = declarator->start;
    while (start->line <= line_before && start->line < declarator->name->line && !declarator->comma)
        start = token_skip(start);
    return start;
}

static bool align_declarator(struct patch *patch, const struct declarator *declarator,
                             const struct token *start, const struct edit *edit)
{
    bool is_c = edit->target->language == LANGUAGE_C;
    const char *alignment = patch_printf(patch, "%s%u%s ", alignment_spelling(edit->target).before,
                                         edit->line_size, alignment_spelling(edit->target).after);
    const struct token *stated = token_find(start, declarator->name, "_Alignas alignas aligned");
    if (stated && token_is(stated + 2, patch_printf(patch, "%u", edit->line_size)))
        return refuse_repeat(patch, declarator->file, stated);
    if (!c_split(patch, declarator, true))
        return false;
    /* GCC warns of anything before `static` in C, and C++ wants it nowhere else. */
    const struct token *at = start;
    while (is_c && token_among(at, "static extern _Thread_local __thread"))
        at++;
    if (!declarator->comma)
        splice_text(patch, declarator->file, at->text, 0, RANK_ALIGNMENT, alignment);
    else
        splice_text(patch, declarator->file, declarator->comma[1].text, 0, RANK_SPECIFIERS,
                    patch_printf(patch, "%.*s%s%.*s ", (int)(at->text - start->text), start->text,
                                 alignment, TOKENS_TEXT(at, declarator->specifiers_end - 1)));
    return true;
}

static bool make_gap(struct patch *patch, const struct source_file *file, const struct token *body,
                     const struct edit *edit, const struct gap *gap)
{
    const struct type_layout *record = edit->type;
    bool is_end = gap->before == record->members.count;
    size_t index = !is_end ? gap->before : edit->aligns ? 0 : gap->before - 1;
    const struct type_member *member = &record->members.items[index];
    const struct token *name =
        is_written_out(member, record->declared) ? find_member(file, member, body) : NULL;
    if (!name && (edit->aligns || !is_end)) {
        c_refuse_missing(patch, file, member->declared);
        return false;
    }
    struct declarator declarator = c_declarator(file, name ? name : body + 1);
    const struct token *start = own_start(&declarator, index ? member[-1].declared->line : 0);
    if (edit->aligns)
        return align_declarator(patch, &declarator, start, edit);
    if (c_follows_gap(is_end ? body->partner : start))
        return refuse_repeat(patch, file, start);
    struct buffer text = {0};
    struct relayout change = edit_relayout(edit);
    spell_gap(&change, gap, "\n", &text);
    const char *padding = patch_printf(patch, "%s", buffer_text(&text));
    patch->failed |= text.failed;
    buffer_free(&text);
    if (is_end || !declarator.comma) {
        splice_item(patch, file, is_end ? body->partner : start, start, RANK_GAP, padding);
        return true;
    }
    bool is_inline = start[-1].line == start->line;
    splice_text(patch, file, declarator.comma[1].text, 0, RANK_GAP,
                with_line_breaks(patch, patch_printf(patch, "%s\n", padding),
                                 is_inline ? " " : line_break_at(patch, file, start)));
    return c_split(patch, &declarator, false);
}

static const struct token *defaulted_comparison(const struct token *body)
{
    for (const struct token *token = body + 1; token < body->partner; token = token_skip(token))
        if (token_is(token, "operator") && token_among(token + 1, "== <=") &&
            token_is(token_seek(token, "; {") - 1, "default"))
            return token;
    return NULL;
}

bool patch_c_record(struct patch *patch, const struct edit *edit)
{
    const struct source_file *file = source_of(patch, edit->target);
    const struct token *body = file ? find_body(patch, file, edit->type) : NULL;
    if (!body)
        return false;
    /* The commas of a gap would part the macro's arguments. */
    for (const struct token *open = body->parent; open && !edit->aligns; open = open->parent)
        if (token_is(open, "(") && open[-1].kind == TOKEN_WORD &&
            (token_is_capitals(open - 1) || c_definition(open - 1)))
            return REFUSE(patch, "it is declared by a macro at %s, as its argument",
                          source_place(patch, file, open));
    const struct token *comparison = edit->aligns ? NULL : defaulted_comparison(body);
    if (comparison)
        return REFUSE(patch,
                      "%s has a defaulted comparison, in which some versions of Clang would "
                      "compare the gap too",
                      source_place(patch, file, comparison));
    if (is_under_pragma_pack(file, body))
        return REFUSE(patch, "its layout is yours to change: %s", obstacle_reason(OBSTACLE_PACKED));
    /* A member that starts a line aligns the record, and so rounds up its end. */
    for (size_t i = 0; i < edit->gaps.count; i++) {
        const struct gap *gap = &edit->gaps.items[i];
        if (!(edit->aligns && i && gap->before == edit->type->members.count) &&
            !make_gap(patch, file, body, edit, gap))
            return false;
    }
    return c_allow_growth(patch, edit, file, body);
}

bool patch_c_variable(struct patch *patch, const struct edit *edit)
{
    const struct source_file *file = source_of(patch, edit->target);
    const struct token *name = file ? c_find_name(patch, file, edit->target) : NULL;
    if (!name)
        return false;
    struct declarator declarator = c_declarator(file, name);
    if (token_is(declarator.start, "template") || token_find(declarator.start, name, "register"))
        return REFUSE(patch, "%.*s at %s is a template or a register, and cannot be aligned",
                      TOKEN_TEXT(name), source_place(patch, file, name));
    if (token_find(declarator.start, token_seek(name, "= ;"), "section __section__"))
        return REFUSE(patch,
                      "its layout is yours to change: %.*s at %s lies in a section that may be "
                      "read as a table",
                      TOKEN_TEXT(name), source_place(patch, file, name));
    if (token_among(declarator.start->parent, "( [") &&
        !(token_is(declarator.start - 2, "for") && token_is(declarator.end, ";") &&
          !declarator.comma))
        return REFUSE(patch,
                      "%.*s at %s is a parameter or a macro's argument, and cannot be aligned",
                      TOKEN_TEXT(name), source_place(patch, file, name));
    if (token_find(declarator.start, name, "extern"))
        return REFUSE(patch, "%.*s is defined outside the program's own sources", TOKEN_TEXT(name));
    /* It has been given its alignment already; then it is its neighbour that must move. */
    return edit->target->alignment >= edit->line_size ||
           align_declarator(patch, &declarator, declarator.start, edit);
}
