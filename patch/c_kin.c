/* Follows a record through its other names, the records that hold it, and their variables. */
#include "patch/c_kin.h"

#include "base/hash.h"
#include "base/limits.h"
#include "base/text.h"

enum {
    MOST_MACROS = 3, /* one inside another */
};

/* One word may mean something else in each. */
enum name_space {
    SPACE_PLAIN,
    SPACE_MEMBER,
    SPACE_TAG,
    SPACE_LOCAL, /* only notes the word: a local is known by its declaration */
};

static uint64_t hash_of(const struct token *word, enum name_space space)
{
    return hash_bytes(word->text, word->size) + space;
}

static void add_kin(struct growth *growth, const struct token *name, enum name_space space,
                    struct kinsman kin)
{
    bool added;
    kin.hash = hash_of(name, space);
    struct kinsman *known = table_insert(&growth->kin, &kin.hash, &added);
    growth->patch->failed |= !known;
    if (known && added)
        *known = kin;
}

bool refuse_reliance(const struct growth *growth, const struct token *at, const char *deed)
{
    return REFUSE(growth->patch, "its layout is yours to change: %s %s",
                  source_place(growth->patch, growth->file, at), deed);
}

static bool is_in_type(const struct token *token)
{
    return token_is(token->parent, "{") && c_type_keyword(token->parent);
}

/* The outermost bracket of the function that the token is in, or NULL. */
static const struct token *function_around(const struct token *token)
{
    const struct token *found = NULL;
    for (const struct token *open = token->parent; open; open = open->parent)
        if (!token_is(open, "{") || !(c_type_keyword(open) || open[-1].kind == TOKEN_STRING ||
                                      token_find(open - 4, open, "namespace")))
            found = open;
    return found;
}

const struct token *local_declaration(const struct token *word)
{
    const struct token *first = function_around(word);
    if (!first || token_among(word - 1, ". -> ::"))
        return NULL;
    /* Its parameters. */
    while (first[-1].kind && first - 1 != first->parent && !token_among(first - 1, "; }"))
        first = first[-1].partner && first[-1].partner < first ? first[-1].partner : first - 1;
    for (const struct token *token = word; token && token > first; token = token->earlier)
        if (!is_in_type(token) && c_is_declared_here(token) && c_scope_end(token) >= word)
            return token;
    return NULL;
}

/* What a declared name is, given its type. False for a function or a further pointer. */
static bool kin_declared(const struct token *name, struct kinsman *kin)
{
    unsigned stars = kin->kind == KIN_POINTER_TYPE;
    for (const struct token *token = name - 1; token_among(token, "* & && " C_QUALIFIERS); token--)
        stars += token_is(token, "*");
    kin->kind = stars ? KIN_POINTER : KIN_VALUE;
    return stars < 2 && !token_among(name + 1, "( ::");
}

static bool find_named(const struct growth *growth, const struct token *word, enum name_space space,
                       struct kinsman *found)
{
    const struct kinsman *known = table_find(&growth->kin, &(uint64_t){hash_of(word, space)});
    if (known)
        *found = *known;
    return known;
}

static bool is_kin_type(const struct growth *growth, const struct token *word, struct kinsman *kin)
{
    if (word->kind != TOKEN_WORD)
        return false;
    if (token_among(word - 1, "struct class union"))
        return find_named(growth, word, SPACE_TAG, kin);
    if (find_named(growth, word, SPACE_PLAIN, kin))
        return kin->kind <= KIN_POINTER_TYPE;
    /* C++ may include the header of a C program. */
    return !text_ends_with(growth->file->path, ".c") && find_named(growth, word, SPACE_TAG, kin);
}

/* By the last word of its type, or by what a variable declared `auto` is made from. */
static bool kin_of_local(const struct growth *growth, const struct token *name, struct kinsman *kin)
{
    const struct token *type = c_type_word(name);
    if (token_is(type, "auto") && token_is(name + 1, "=")) {
        type = name + 2 + token_is(name + 2, "new") + token_is(name + 2, "(");
        type += token_is(type + 1, "<") ? 2 : 0;
        bool is_kin = is_kin_type(growth, type, kin);
        kin->kind = type == name + 2 ? KIN_VALUE : KIN_POINTER;
        return is_kin;
    }
    return type && is_kin_type(growth, type, kin) && kin_declared(name, kin);
}

bool kin_of(const struct growth *growth, const struct token *word, struct kinsman *found)
{
    if (word->kind != TOKEN_WORD)
        return false;
    if (token_among(word - 1, ". ->"))
        return find_named(growth, word, SPACE_MEMBER, found);
    if (token_among(word - 1, "struct class union"))
        return is_kin_type(growth, word, found);
    struct kinsman local;
    bool is_named = is_kin_type(growth, word, found) ||
                    find_named(growth, word, SPACE_PLAIN, found) ||
                    ((growth->edit->target->language == LANGUAGE_CXX || is_in_type(word)) &&
                     find_named(growth, word, SPACE_MEMBER, found));
    const struct token *name =
        is_named || find_named(growth, word, SPACE_LOCAL, &local) ? local_declaration(word) : NULL;
    return name ? kin_of_local(growth, name, found) : is_named;
}

/* `union { struct slot slot; char pad[64]; }` has no second view of the bytes. */
static bool is_only_padded(const struct token *body, const struct token *member)
{
    for (const struct token *token = body + 1; token < body->partner;) {
        const struct token *end = token_seek(token, ";");
        bool is_idle = member >= token && member <= end;
        for (; token <= end; token = token_skip(token))
            is_idle |= token_has_word(token, "pad padding align alignment") ||
                       (token_is(token, "(") && !token_is(token + 1, "*"));
        if (!is_idle)
            return false;
    }
    return true;
}

static bool add_body(struct growth *growth, const struct token *body, bool is_direct,
                     unsigned depth);

static bool add_holder(struct growth *growth, const struct token *member, unsigned depth)
{
    const struct token *body = member->parent;
    if (token_is(c_type_keyword(body), "union") && !is_only_padded(body, member))
        return refuse_reliance(growth, member,
                               "puts it in a union, whose other members may rely on it");
    return add_body(growth, body, false, depth + 1);
}

/* The names that a declaration declares, from the token after its type. */
static bool add_declared(struct growth *growth, const struct token *token, struct kinsman type,
                         unsigned depth)
{
    const struct token *start = c_declarator(growth->file, token).start;
    bool is_typedef = token_find(start, token, "typedef");
    for (;; token++) {
        while (token_among(token, "* & && " C_QUALIFIERS))
            token++;
        struct kinsman kin = type;
        bool is_kin = token->kind == TOKEN_WORD && kin_declared(token, &kin);
        enum name_space space = is_typedef               ? SPACE_PLAIN
                                : is_in_type(token)      ? SPACE_MEMBER
                                : function_around(token) ? SPACE_LOCAL
                                                         : SPACE_PLAIN;
        if (is_typedef)
            kin.kind = kin.kind == KIN_VALUE ? KIN_TYPE : KIN_POINTER_TYPE;
        if (is_kin)
            add_kin(growth, token, space, kin);
        if (is_kin && space == SPACE_MEMBER && kin.kind == KIN_VALUE && !token_is(token - 1, "&") &&
            !token_find(start, token, "static") && !add_holder(growth, token, depth))
            return false;
        token = token_seek(token, ", ;");
        if (!token_is(token, ",") || !is_kin || token_is(token->parent, "("))
            return true;
    }
}

static bool add_body(struct growth *growth, const struct token *body, bool is_direct,
                     unsigned depth)
{
    bool added = false;
    const struct token *keyword = c_type_keyword(body), *tag = NULL;
    growth->patch->failed |= !table_insert(&growth->bodies, &body, &added);
    if (!added || !keyword || !body->partner || depth > LIMIT_TYPE_DEPTH)
        return true;
    for (const struct token *token = keyword + 1; token < body && !token_among(token, ": < final");
         token = token_skip(token))
        if (token->kind == TOKEN_WORD && !token_is(token + 1, "("))
            tag = token;
    struct kinsman kin = {.kind = KIN_TYPE, .is_direct = is_direct};
    const struct token *after = body->partner + 1;
    while (after->kind == TOKEN_WORD && token_opens(after + 1, "("))
        after = token_skip(after + 1);
    if (tag)
        add_kin(growth, tag, SPACE_TAG, kin);
    if (!tag && token_is(after, ";") && is_in_type(body))
        return add_holder(growth, body, depth);
    return add_declared(growth, after, kin, depth);
}

static bool follow_type(struct growth *growth, const struct token *word, struct kinsman kin)
{
    const struct token *before = c_before_type(word), *after = word + 1;
    if (token_is(after, "<") && token_angle_end(after))
        after = token_angle_end(after) + 1;
    if (token_is(before, "=") && token_is(before - 2, "using") && token_among(after, "; *")) {
        kin.kind = token_is(after, "*") ? KIN_POINTER_TYPE : kin.kind;
        add_kin(growth, before - 1, SPACE_PLAIN, kin);
        return true;
    }
    if (token_among(before, "public protected private virtual :") && token_among(after, "{ ,") &&
        token_is(token_seek(after, "{ ;"), "{"))
        return add_body(growth, token_seek(after, "{"), false, 0);
    /* What holds its values in place. */
    if (token_is(before, "<") && token_among(before - 1, "array optional pair tuple") &&
        !token_is(after, "*") && token_angle_end(before))
        return add_declared(growth, token_angle_end(before) + 1, (struct kinsman){0}, 0);
    if (token_is(before - 2 - token_is(before, "new"), "auto") || token_is(before - 3, "auto"))
        add_kin(growth, token_seek(c_declarator(growth->file, before).start, "=") - 1, SPACE_LOCAL,
                kin);
    return add_declared(growth, after, kin, 0);
}

static bool find_kin(struct growth *growth)
{
    growth->file = growth->home;
    if (!add_body(growth, growth->body, true, 0))
        return false;
    for (size_t known = 0, pass = 0;
         known < growth->bodies.count + growth->kin.count && pass < LIMIT_TYPE_DEPTH; pass++) {
        known = growth->bodies.count + growth->kin.count;
        VEC_EACH (file, &growth->files) {
            growth->file = *file;
            struct kinsman kin;
            for (const struct token *token = (*file)->tokens.first; token->kind; token++)
                if (!token_among(token - 1, ". ->") && is_kin_type(growth, token, &kin) &&
                    !follow_type(growth, token, kin))
                    return false;
        }
    }
    return true;
}

static bool is_worked_out(const struct growth *growth, const struct token *first,
                          const struct token *end, unsigned depth, bool *has_variable,
                          bool *has_old_size)
{
    for (const struct token *token = first; token < end; token++) {
        uint64_t number;
        const struct token *macro =
            token_is_capitals(token) ? c_macro(&growth->files, token) : NULL;
        if (token_among(token, "sizeof offsetof")) {
            if (!token_is(token + 1, "(") || !c_is_scalar(token + 2) ||
                token_is(token[1].partner - 1, "*"))
                return true;
            *has_old_size |= !token_is(token + 2, "char");
            token = token_skip(token + 1) - 1;
        } else if (c_number(&growth->files, token, &number)) {
            *has_old_size |= number == growth->record->size;
        } else if (macro && depth < MOST_MACROS) {
            if (is_worked_out(growth, macro, token_seek(macro, ""), depth + 1, has_variable,
                              has_old_size))
                return true;
        } else {
            *has_variable |= token->kind == TOKEN_WORD && !token_is_capitals(token);
        }
    }
    return false;
}

bool is_fixed_size(const struct growth *growth, const struct token *first, const struct token *end)
{
    bool has_variable = false, has_old_size = false;
    return !is_worked_out(growth, first, end, 0, &has_variable, &has_old_size) &&
           (has_old_size || !has_variable);
}

static bool check_file(const struct growth *growth)
{
    for (const struct token *token = growth->file->tokens.first; token->kind; token++) {
        struct kinsman kin;
        if (kin_of(growth, token, &kin) &&
            !(check_reliance(growth, token, kin) && check_room(growth, token, kin)))
            return false;
        if (token->kind == TOKEN_WORD && !check_member(growth, token))
            return false;
    }
    return true;
}

bool c_allow_growth(struct patch *patch, const struct edit *edit, const struct source_file *home,
                    const struct token *body)
{
    struct growth growth = {patch,
                            edit,
                            edit->type,
                            home,
                            home,
                            body,
                            .kin = TABLE_OF(struct kinsman, uint64_t),
                            .bodies = TABLE_OF(const struct token *, const struct token *)};
    const struct data_name *data = edit->example;
    for (size_t i = 1; edit->kind != EDIT_RECORD && i < data->levels.count; i++)
        if (data->levels.items[i].member && data->levels.items[i].member->declared == edit->target)
            growth.record = data->levels.items[i - 1].type;
    sources_around(patch, edit->target,
                   is_in_main_file(edit->target) ? REACH_UNIT : REACH_INCLUDERS, &growth.files);
    bool ok = find_kin(&growth);
    for (size_t i = 0; ok && i < growth.files.count; i++) {
        growth.file = growth.files.items[i];
        ok = check_file(&growth);
    }
    VEC_FREE(&growth.files);
    table_free(&growth.kin);
    table_free(&growth.bodies);
    return ok;
}
