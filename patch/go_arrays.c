/* Go cannot align, so an element becomes the first of an array, and a variable a struct's field. */
#include <ctype.h>
#include <inttypes.h>

#include "patch/go.h"

/* The names of one declaration, which share its type and so its edit. */
struct subject {
    struct go_edit *go;
    const struct source_file *file;
    const struct token *first, *type; /* the type is NULL after := */
    const struct token *function;     /* the brace around a local */
    bool is_field;
};

typedef bool use_edit(const struct subject *, const struct source_file *, const struct token *);

static bool is_short_declaration(const struct token *name)
{
    const struct token *sign = go_after_names(name);
    return token_is(sign, ":") && token_is(sign + 1, "=");
}

static bool declares(const struct subject *subject, const struct token *name)
{
    if (subject->is_field) {
        while (token_is(name - 1, ",") && name[-2].kind == TOKEN_WORD)
            name -= 2;
        return go_is_struct_body(name->parent) && go_starts_statement(name);
    }
    return go_is_declared_by(name, "var") || is_short_declaration(name);
}

static bool is_in_reach(const struct subject *subject, const struct source_file *file,
                        const struct token *token)
{
    const struct token *function = subject->function;
    return !function || (file == subject->file && token > function && token < function->partner);
}

static bool find_function(struct subject *subject, const struct declaration *declared)
{
    subject->file = source_of(subject->go->patch, declared);
    if (!subject->file)
        return false;
    const struct token *at = token_at_line(&subject->file->tokens, declared->line);
    for (subject->function = at->parent; subject->function && subject->function->parent;)
        subject->function = subject->function->parent;
    return token_opens(subject->function, "{") ||
           REFUSE(subject->go->patch, "%s is a parameter, so the array is declared elsewhere",
                  declared->name);
}

static bool find_subject(struct go_edit *go, struct subject *subject)
{
    const struct declaration *declared = go->edit->target;
    *subject = (struct subject){.go = go, .is_field = declared->scope == SCOPE_MEMBER};
    if (!declared->package && !find_function(subject, declared))
        return false;
    for (size_t i = 0; i < go->own_files; i++) {
        const struct source_file *file = go->files.items[i];
        for (const struct token *at = file->tokens.first; at->kind; at++) {
            if (!token_is(at, declared->name) || !is_in_reach(subject, file, at) ||
                !declares(subject, at))
                continue;
            if (subject->first)
                return REFUSE(go->patch, "both %s and %s declare %s",
                              source_place(go->patch, subject->file, subject->first),
                              source_place(go->patch, file, at), declared->name);
            subject->file = file;
            for (subject->first = at; token_is(subject->first - 1, ",");)
                subject->first -= 2;
            subject->type = token_among(go_after_names(at), ": =") ? NULL : go_after_names(at);
        }
    }
    if (!subject->first)
        return REFUSE(go->patch, "%s is a parameter, or no longer declared as it was built",
                      declared->name);
    return !subject->type || !token_find(subject->type, go_statement_last(subject->type), "=") ||
           REFUSE(go->patch, "%s gives %s a value",
                  source_place(go->patch, subject->file, subject->first), declared->name);
}

static bool refuse_use(const struct subject *subject, const struct source_file *file,
                       const struct token *name)
{
    return REFUSE(subject->go->patch, "%s uses %.*s in a way that relies on its type",
                  source_place(subject->go->patch, file, name), TOKEN_TEXT(name));
}

static bool edit_uses_of(const struct subject *subject, const struct token *name, use_edit *edit)
{
    const struct go_edit *go = subject->go;
    for (size_t i = 0; i < (isupper((uint8_t)*name->text) ? go->files.count : go->own_files); i++) {
        const struct source_file *file = go->files.items[i];
        for (const struct token *at = file->tokens.first; at->kind; at++) {
            bool is_selected = token_is(at - 1, ".");
            bool is_key =
                token_is(at + 1, ":") && token_is(at->parent, "{") && !token_is(at + 2, "=");
            bool is_it =
                subject->is_field ? is_selected || is_key : is_selected == (i >= go->own_files);
            if (token_equals(at, name) && (at != name || !subject->type) && is_it &&
                is_in_reach(subject, file, at) && !edit(subject, file, at))
                return false;
        }
    }
    return true;
}

static bool edit_uses(const struct subject *subject, use_edit *edit)
{
    for (const struct token *name = subject->first; name < go_after_names(subject->first);
         name += 2)
        if (!edit_uses_of(subject, name, edit))
            return false;
    return true;
}

/* Past as many brackets as lead to an element, none of which makes a slice; or NULL. */
static const struct token *after_subscripts(const struct subject *subject, const struct token *at)
{
    for (uint32_t i = 0; i < subject->go->edit->subscripts; i++, at = token_skip(at))
        if (!token_opens(at, "[") || token_is(token_seek(at + 1, ":"), ":"))
            return NULL;
    return at;
}

static bool widen_type(const struct subject *subject, const struct source_file *file,
                       const struct token *type)
{
    struct patch *patch = subject->go->patch;
    const struct token *element = after_subscripts(subject, type);
    const char *more = patch_printf(patch, "[%" PRIu64 "]", subject->go->edit->factor);
    if (!element)
        return REFUSE(patch, "the type at %s is not written out", source_place(patch, file, type));
    const struct token *inner = element;
    for (const char *built = subject->go->edit->type->name;
         built && *built == '[' && strchr(built, ']') && token_opens(inner, "[");
         built = strchr(built, ']') + 1)
        inner = token_skip(inner);
    if (token_is(inner, "["))
        return refuse_repeat(patch, file, type);
    splice_text(patch, file, element->text, 0, RANK_OPEN, more);
    return true;
}

/* In "for _, sum := range sums {", the body gets a `sum` of its own, which is the element. */
static bool edit_range(const struct subject *subject, const struct source_file *file,
                       const struct token *range, const struct token *name)
{
    struct patch *patch = subject->go->patch;
    const struct token *value = range - 3, *body = name + 1;
    if (!token_is(range - 1, "=") || !token_find(go_statement_first(range), range, ","))
        return true;
    if (!token_is(range - 2, ":") || subject->go->edit->subscripts != 1)
        return refuse_use(subject, file, name);
    if (!token_is(value, "_"))
        splice_item(patch, file, body + 1, body + 1, RANK_NEW_ITEM,
                    patch_printf(patch, "%.*s := %.*s[0]%s", TOKEN_TEXT(value), TOKEN_TEXT(value),
                                 body[1].line == body->line ? ";" : ""));
    return true;
}

static bool edit_element_use(const struct subject *subject, const struct source_file *file,
                             const struct token *name)
{
    const struct token *after = after_subscripts(subject, name + 1), *start = name;
    while (token_is(start - 1, ".") && start[-2].kind == TOKEN_WORD)
        start -= 2;
    const struct token *value = name + 1 + token_is(name + 1, ":");
    value += token_is(value, "=");
    /* "sums []int64" declares a parameter. */
    if (after && name[1].partner != name + 2 && name[1].text == token_end(name)) {
        splice_text(subject->go->patch, file, token_end(after - 1), 0, RANK_CLOSE, "[0]");
        return !token_is(start - 1, "&") || !token_is(name->parent, "(") ||
               !token_is(name->parent - 1, "Pointer") || refuse_use(subject, file, name);
    }
    if (token_is(name + 1, ")") && token_is(name->parent, "(") &&
        token_among(name->parent - 1, "len cap"))
        return true;
    if (token_is(start - 1, "range") && token_opens(name + 1, "{"))
        return edit_range(subject, file, start - 1, name);
    if (value > name + 1 && (!token_is(start - 1, ",") || token_is(name + 1, ":")) &&
        token_is(value, "make") && token_opens(value + 1, "("))
        return widen_type(subject, file, value + 2);
    return refuse_use(subject, file, name);
}

/* The struct around a field grows with it. */
static bool check_holder(const struct subject *subject)
{
    if (!subject->is_field)
        return true;
    const struct token *holder = go_statement_first(subject->first->parent - 1);
    holder += token_among(holder, "type var");
    return go_check_literals(subject->go, holder) && go_check_kin(subject->go, holder);
}

bool patch_go_elements(struct go_edit *go)
{
    struct subject subject;
    return find_subject(go, &subject) &&
           (!subject.type || widen_type(&subject, subject.file, subject.type)) &&
           edit_uses(&subject, edit_element_use) && check_holder(&subject);
}

static bool edit_variable_use(const struct subject *subject, const struct source_file *file,
                              const struct token *name)
{
    const struct token *open = name->parent;
    bool is_parameter =
        token_is(open, "(") && (token_is(open - 1, "func") || token_is(open - 2, "func") ||
                                (!open->parent && token_is(go_statement_first(open), "func")));
    if (is_parameter || go_is_struct_body(open) || token_is(name + 1, ":"))
        return refuse_use(subject, file, name);
    splice_text(subject->go->patch, file, token_end(name), 0, RANK_CLOSE, ".v");
    return true;
}

bool patch_go_variable(struct go_edit *go)
{
    struct subject subject;
    struct patch *patch = go->patch;
    if (!find_subject(go, &subject))
        return false;
    if (!subject.type)
        return REFUSE(patch, "the type at %s is not written out",
                      source_place(patch, subject.file, subject.first));
    if (go_is_struct_body(subject.type + 1) && token_is(subject.type + 2, "_"))
        return refuse_repeat(patch, subject.file, subject.type);
    const char *line_break = line_break_at(patch, subject.file, subject.first);
    const char *blank = patch_printf(patch, "%s\t_ [%u]byte", line_break, go->edit->line_size);
    splice_around(
        patch, subject.file, subject.type, go_statement_last(subject.type),
        patch_printf(patch, "struct {%s // against false sharing%s\tv ", blank, line_break),
        patch_printf(patch, "%s%s}", blank, line_break));
    return edit_uses(&subject, edit_variable_use);
}
