/* Follows a Go type by name, through all that holds it, to where a new field would show. */
#include "base/limits.h"
#include "patch/go.h"

enum {
    MOST_KIN = 512,
};

struct kin {
    struct go_edit *go;
    VEC(const struct token *) names;
};

static void add_name(struct kin *kin, const struct token *name)
{
    VEC_EACH (known, &kin->names)
        if (token_equals(*known, name))
            return;
    if (name->kind == TOKEN_WORD && !token_among(name, "_ err ok func var type chan map range"))
        kin->go->patch->failed |= !VEC_PUSH(&kin->names, name);
}

static void add_names_ending_at(struct kin *kin, const struct token *name)
{
    add_name(kin, name);
    while (token_is(name - 1, ",") &&
           (token_among(name - 3, "var , for if") || go_starts_statement(name - 2)))
        add_name(kin, name -= 2);
}

/* What has the type that starts at this token: "lanes" in "lanes [4]*lane", or a function. */
static void add_declared(struct kin *kin, const struct token *type, unsigned depth)
{
    while (!go_starts_statement(type)) {
        const struct token *before = type - 1;
        if (token_is(before, "]") && before->partner)
            type = before->partner;
        else if (token_among(before, "* map chan .. ."))
            type = before - (token_is(before, ".") && before[-1].kind == TOKEN_WORD);
        else
            break;
    }
    if (go_is_struct_body(type->parent) && depth < LIMIT_TYPE_DEPTH)
        add_declared(kin, type->parent - 1, depth + 1);
    bool is_in_results = token_is(type->parent, "(") && token_is(type->parent - 1, ")");
    const struct token *top = is_in_results ? type->parent : type;
    if (token_is(top - 1, ")") && top[-1].partner && !go_starts_statement(top))
        add_name(kin, top[-1].partner - 1);
    else if (!go_starts_statement(type) && type[-1].kind == TOKEN_WORD &&
             !token_among(type - 1, "return case go defer if for switch"))
        add_names_ending_at(kin, type - 1);
}

/* What a value is assigned to, if it is the whole of it or an argument of new, make or append. */
static void add_assigned(struct kin *kin, const struct token *value)
{
    while (token_is(value->parent, "(") && token_among(value->parent - 1, "new make append"))
        value = value->parent - 1;
    const struct token *first = go_statement_first(value), *sign = token_seek(first, "=");
    if (!token_is(value->parent, "(") && token_is(sign, "=") && sign < value) {
        const struct token *last = sign - 1 - token_is(sign - 1, ":");
        bool has_index = token_is(sign + 1, "range") && token_is(last - 1, ",");
        if (has_index)
            add_name(kin, last);
        else if (!token_is(sign + 1, "range"))
            add_names_ending_at(kin, last);
    }
}

/* As in "uintptr(unsafe.Pointer(p)) % 64", which asks where a value is and reaches nothing. */
static bool only_takes_address(const struct token *callee)
{
    const struct token *number = callee->parent;
    if (!token_is(callee, "Pointer") || !token_is(number, "(") ||
        !token_is(number - 1, "uintptr") || !number->partner ||
        !token_among(number->partner + 1, "% /"))
        return false;
    for (const struct token *open = number; token_is(open, "("); open = open->parent)
        if (token_is(open - 1, "Pointer"))
            return false;
    return true;
}

/* The function that would show a field that has no name, or depends on the size; or NULL. */
static const struct token *showing_call(const struct token *value, bool is_blank)
{
    for (const struct token *open = value->parent; token_is(open, "("); open = open->parent) {
        const struct token *callee = open - 1;
        if (only_takes_address(callee))
            break;
        if (token_has(callee, "print") ||
            token_among(callee, "Errorf Fatal Fatalf Log Logf Panic") ||
            (token_is(callee - 1, ".") && token_among(callee - 2, "unsafe reflect binary slog C")))
            return callee;
        /* Encoders pass over a blank field, but not over a further dimension. */
        if (!is_blank && token_has_word(callee, "marshal unmarshal encode decode execute"))
            return callee;
        if (callee->kind == TOKEN_WORD)
            break;
    }
    return NULL;
}

static bool follow(struct kin *kin, const struct source_file *file, const struct token *name)
{
    const struct token *after = name + 1;
    while (after->line == after[-1].line && after->partner && after->partner > after)
        after = token_skip(after);
    if (token_is(after, "."))
        return true;
    const struct token *call = showing_call(name, kin->go->edit->kind == EDIT_RECORD);
    if (call)
        return REFUSE(kin->go->patch, "%s hands %.*s to %.*s, which would see the padding",
                      source_place(kin->go->patch, file, name), TOKEN_TEXT(name), TOKEN_TEXT(call));
    add_declared(kin, name, 0);
    add_assigned(kin, name);
    return true;
}

bool go_check_kin(struct go_edit *go, const struct token *name)
{
    struct kin kin = {.go = go};
    bool ok = true;
    add_name(&kin, name);
    for (size_t i = 0; ok && i < kin.names.count; i++) {
        if (i == MOST_KIN)
            ok = REFUSE(go->patch, "too much holds %.*s to tell whether padding would show",
                        TOKEN_TEXT(name));
        VEC_EACH (file, &go->files)
            for (const struct token *at = (*file)->tokens.first; ok && at->kind; at++)
                ok = !token_equals(at, kin.names.items[i]) || follow(&kin, *file, at);
    }
    VEC_FREE(&kin.names);
    return ok;
}
