/* Whether a record that grows still fits where it is put, and still gets its values. */
#include <inttypes.h>

#include "patch/c_kin.h"

enum {
    MOST_STEPS = 3, /* from a pointer back to its allocation */
    MOST_STACK_GROWTH = 1 << 20,
};

static bool is_same_growth(const struct edit *a, const struct edit *b)
{
    return a->kind == b->kind && a->new_size == b->new_size && is_same_type(a->type, b->type) &&
           a->gaps.count == b->gaps.count &&
           (!a->gaps.count ||
            !memcmp(a->gaps.items, b->gaps.items, a->gaps.count * sizeof *a->gaps.items));
}

/* Each edit reckons from the old size, so a number can answer to only one of them. */
static bool claim_number(const struct growth *growth, const struct token *number)
{
    struct patch *patch = growth->patch;
    VEC_EACH (claim, &patch->claims)
        if (claim->number == number && !is_same_growth(claim->edit, growth->edit))
            return REFUSE(patch,
                          "the size at %s must allow for another edit first; apply the patch and "
                          "record again",
                          source_place(patch, growth->file, number));
    patch->failed |= !VEC_PUSH(&patch->claims, (struct size_claim){number, growth->edit});
    return true;
}

/* A number of bytes grows as the record does, which is enough for however many it held. */
static bool check_size(const struct growth *growth, const struct token *call, bool is_direct)
{
    const struct edit *edit = growth->edit;
    const struct token *size = c_size_argument(call), *end = size ? token_seek(size, ",") : NULL;
    if (!size || !is_fixed_size(growth, size, end) ||
        (token_has(call, "calloc") && token_find(call, size, "sizeof") &&
         !is_fixed_size(growth, call + 2, size)))
        return true;
    uint64_t bytes, grown, old_size = max_u64(edit->old_size, 1);
    if (size + 1 != end || size->kind != TOKEN_NUMBER || !c_number(&growth->files, size, &bytes) ||
        __builtin_mul_overflow(bytes, edit->new_size, &grown))
        return REFUSE(growth->patch,
                      "the allocation at %s has a fixed size, which a larger record may overrun",
                      source_place(growth->patch, growth->file, call));
    if (!claim_number(growth, size))
        return false;
    if (is_direct && edit->kind == EDIT_RECORD && !edit->type->ends_in_array &&
        bytes < 2 * old_size && bytes >= edit->new_size && !token_has(call, "calloc"))
        return true;
    grown = align_up(grown / old_size + (grown % old_size != 0),
                     bytes % edit->line_size ? 1 : edit->line_size);
    splice_text(growth->patch, growth->file, size->text, size->size, RANK_OPEN,
                patch_printf(growth->patch, "%" PRIu64, grown));
    return true;
}

static bool check_value(const struct growth *growth, const struct token *value, bool is_direct,
                        unsigned steps);

static bool check_buffer(const struct growth *growth, const struct token *name, unsigned steps)
{
    const struct token *start = c_declarator(growth->file, name).start;
    const struct token *storage = token_find(start, name, "aligned_storage aligned_storage_t");
    if (!storage && !token_among(c_type_word(name), C_BYTES))
        return true;
    if (storage ? is_fixed_size(growth, storage + 2, token_seek(storage + 2, ", >"))
                : token_opens(name + 1, "[") && is_fixed_size(growth, name + 2, name[1].partner))
        return REFUSE(growth->patch,
                      "it is placed in %.*s (%s), whose fixed size a larger record may overrun",
                      TOKEN_TEXT(name), source_place(growth->patch, growth->file, name));
    for (const struct token *token = name, *end = c_scope_end(name); token < end; token++) {
        const struct token *value =
            token_equals(token, name) && (token == name || !token_is(token - 1, "*"))
                ? c_assigned_value(token)
                : NULL;
        if (value && !check_value(growth, value, false, steps + 1))
            return false;
    }
    return true;
}

static bool check_value(const struct growth *growth, const struct token *value, bool is_direct,
                        unsigned steps)
{
    const struct token *end = token_seek(value, ", ;"), *call = c_allocation(value, end);
    const struct token *bytes = token_find(value, end, "new");
    if (call)
        return check_size(growth, call, is_direct);
    if (bytes &&
        (token_is(bytes - 1, "operator") || token_among(token_seek(bytes, "[ ( ;") - 1, C_BYTES))) {
        const struct token *open = token_seek(bytes, "[ ( ;");
        return !open->partner || !is_fixed_size(growth, open + 1, open->partner) ||
               REFUSE(growth->patch,
                      "the allocation at %s has a fixed size, which a larger record may overrun",
                      source_place(growth->patch, growth->file, bytes));
    }
    for (const struct token *token = value; token < end && steps < MOST_STEPS; token++) {
        const struct token *name = token->kind == TOKEN_WORD && !token_is(token + 1, "(") &&
                                           !token_among(token - 1, ". ->")
                                       ? c_visible(token)
                                       : NULL;
        if (name && !check_buffer(growth, name, steps))
            return false;
    }
    return true;
}

/* Gaps take no values, but an array that grows would take those of the members after it. */
static bool check_initialiser(const struct growth *growth, const struct token *after_name)
{
    const struct token *open =
        token_is(after_name, ")") ? after_name + 1 : token_seek(after_name, "{ , ; (");
    bool has_values = token_opens(open, "{") && !token_is(open + 1, "}") &&
                      !(token_is(open + 1, "0") && token_is(open + 2, "}"));
    /* A designator may lead to a holder's member, whose values are then by position. */
    for (const struct token *item = open + 1; has_values && token_is(item, ".");) {
        const struct token *end = token_seek(item, ",");
        item = token_find(item, end, "{") ? open : end + 1;
        has_values = item < open->partner;
    }
    return growth->edit->kind == EDIT_RECORD || !has_values ||
           REFUSE(growth->patch,
                  "%s may give its members values by position, which a longer array would shift",
                  source_place(growth->patch, growth->file, open));
}

static bool check_stack(const struct growth *growth, const struct token *name)
{
    uint64_t more = growth->edit->new_size - growth->edit->old_size, count;
    for (const struct token *open = name + 1; token_opens(open, "["); open = token_skip(open))
        for (const struct token *factor = open;
             token_among(factor, "[ *") && factor < open->partner; factor += 2)
            if (c_number(&growth->files, factor + 1, &count) &&
                __builtin_mul_overflow(more, count, &more))
                more = UINT64_MAX;
    return more <= MOST_STACK_GROWTH || local_declaration(name) != name ||
           token_is(name->parent, "(") ||
           token_find(c_declarator(growth->file, name).start, name, "static") ||
           REFUSE(growth->patch, "%.*s at %s would outgrow the stack", TOKEN_TEXT(name),
                  source_place(growth->patch, growth->file, name));
}

static bool check_type(const struct growth *growth, const struct token *use, struct kinsman kin)
{
    const struct edit *edit = growth->edit;
    const struct token *before = c_before_type(use);
    bool is_cast = token_is(use + 1, "*") && token_among(use + 2, ") >");
    bool is_placed =
        token_is(before, ")") && before->partner && token_is(before->partner - 1, "new");
    /* The debug information shows only the pointers that have names. */
    if (edit->aligns && growth->record->alignment < edit->line_size &&
        (is_cast || is_placed || token_is(before, "new")))
        return REFUSE(growth->patch, "%s makes one in memory that may not be aligned to a line",
                      source_place(growth->patch, growth->file, use));
    if (is_placed)
        return check_value(growth, before->partner + 1, false, 0);
    if (is_cast)
        return check_value(growth, use + 3, kin.is_direct, 0);
    if ((token_is(use + 1, ")") && token_is(use + 2, "{") && before[-1].kind != TOKEN_WORD) ||
        (token_is(use + 1, "{") && !c_type_keyword(use + 1)))
        return check_initialiser(growth, use + 1);
    /* A function that returns one. */
    const struct token *body =
        use[1].kind == TOKEN_WORD && token_opens(use + 2, "(") ? token_seek(use + 2, "{ ;") : NULL;
    for (const struct token *token = body; token_opens(body, "{") && token < body->partner; token++)
        if (token_is(token, "return") && token_is(token + 1, "{") &&
            !check_initialiser(growth, token + 1))
            return false;
    return true;
}

bool check_room(const struct growth *growth, const struct token *use, struct kinsman kin)
{
    if (kin.kind == KIN_TYPE)
        return check_type(growth, use, kin);
    bool is_declared = c_is_declared_here(use);
    if (!is_declared && token_is(c_assigned_value(use), "{"))
        return check_initialiser(growth, use + 1);
    if (kin.kind == KIN_VALUE)
        return !is_declared || (check_initialiser(growth, use + 1) && check_stack(growth, use));
    if (kin.kind != KIN_POINTER)
        return true;
    const struct token *before = c_before_expression(use), *open = use->parent;
    if (token_is(before, "&") && token_opens(open, "(") && token_is(open - 1, "posix_memalign"))
        return check_size(growth, open - 1, kin.is_direct);
    const struct token *value =
        token_is(before, "*") && !is_declared ? NULL : c_assigned_value(use);
    return !value || check_value(growth, value, kin.is_direct, 0);
}
