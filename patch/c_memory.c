/* Calls that allocate: asking for more, and checking that a record which grows still fits. */
#include <inttypes.h>
#include <stdlib.h>

#include "patch/c_syntax.h"

#define BYTE_WORDS "char void uint8_t byte"
#define TRANSFERS "read write pread pwrite fread fwrite send recv sendto recvfrom ioctl"

enum {
    MOST_STEPS = 3, /* from a pointer back to its allocation */
};

struct growth {
    struct patch *patch;
    const struct source_file *file;
    const struct edit *edit;
    uint64_t size;     /* of the record whose pointers are being followed; it holds the edit's */
    bool is_outermost; /* of those that the data was seen in */
};

/* The argument that gives the size: the last of the C library's functions, else that with sizeof.
 */
static const struct token *size_argument(const struct token *call)
{
    const struct token *close = call[1].partner, *argument = call + 2, *found = NULL;
    for (;; argument = token_seek(argument, ",") + 1) {
        const struct token *end = token_seek(argument, ",");
        found = token_find(argument, end, "sizeof") ? argument : found;
        if (end >= close || !end->kind)
            break;
    }
    bool is_known = token_has(call, "calloc") ||
                    token_among(call, "realloc aligned_alloc memalign posix_memalign");
    return argument == close ? NULL : is_known || argument == call + 2 ? argument : found;
}

static bool grow_call(struct patch *patch, const struct source_file *file, const struct token *call,
                      uint32_t bytes)
{
    const struct token *first = size_argument(call);
    if (!first)
        return REFUSE(patch, "it is not clear which argument of %.*s at %s is the size",
                      TOKEN_TEXT(call), source_place(patch, file, call));
    const struct token *last = token_seek(first, ",") - 1;
    const char *more = patch_printf(patch, " + %" PRIu32, bytes);
    /* calloc multiplies, so it is the count that grows unless that is 1. */
    if (token_has(call, "calloc") && first != call + 2 &&
        !(token_is(first - 2, "1") && token_among(first - 3, "( ,"))) {
        more =
            patch_printf(patch, " + 1 + %" PRIu32 " / (%.*s)", bytes - 1, TOKENS_TEXT(first, last));
        if (token_seek(call + 2, ",") + 1 != first || token_find(first, last, "++ -- ="))
            return REFUSE(patch, "it is not clear which argument of %.*s at %s is the count",
                          TOKEN_TEXT(call), source_place(patch, file, call));
        last = first - 2;
        first = call + 2;
    }
    if (c_follows_gap(last + 1))
        return refuse_repeat(patch, file, call);
    bool binds_loosely = token_seek(first, "< > & | ^ ? = , && ||") <= last;
    splice_around(patch, file, first, last, binds_loosely ? "(" : "",
                  patch_printf(patch, "%s%s " GAP_COMMENT, binds_loosely ? ")" : "", more));
    return true;
}

static bool grow_at_site(struct patch *patch, const struct source_file *file,
                         const struct edit *edit)
{
    uint32_t line = edit->target->line;
    const struct token *first = token_at_line(&file->tokens, line),
                       *end = token_at_line(&file->tokens, line + 1);
    const struct token *call = c_allocation(first, end), *size = token_find(first, end, "sizeof");
    /* A wrapper may have any name. */
    if (!call && size && token_opens(size->parent, "(") && size->parent[-1].kind == TOKEN_WORD &&
        !token_has(size->parent - 1, "mem"))
        call = size->parent - 1;
    if (!call && token_find(first, end, "new make_unique make_shared vector resize"))
        return REFUSE(patch,
                      "the allocation at %s:%u takes its size from a type; give that a padded type "
                      "of your own",
                      file->path, line);
    if (!call || c_allocation(call + 1, end))
        return REFUSE(
            patch,
            "%s:%u is not one call that allocates: it uses a macro, or has changed since the build",
            file->path, line);
    return grow_call(patch, file, call, edit->line_size);
}

bool patch_c_blocks(struct patch *patch, const struct edit *edit)
{
    const struct source_file *home = source_of(patch, edit->target);
    if (home && !edit->target->name)
        return grow_at_site(patch, home, edit);
    const struct token *name = home ? c_find_name(patch, home, edit->target) : NULL;
    if (!name)
        return false;
    source_list files = {0};
    size_t grown = 0;
    bool ok = true, is_local = edit->target->scope == SCOPE_LOCAL;
    sources_around(patch, edit->target, edit->target->scope != SCOPE_UNIT, &files);
    VEC_EACH (file, &files) {
        const struct token *end = is_local ? c_scope_end(name) : NULL;
        for (const struct token *token = is_local ? name : (*file)->tokens.first;
             token->kind && token != end; token++) {
            const struct token *value = token_equals(token, name) ? c_assigned_value(token) : NULL;
            if (value && c_allocation(value, value + 1)) {
                ok &= grow_call(patch, *file, value, edit->line_size);
                grown++;
            }
        }
        if (is_local)
            break;
    }
    VEC_FREE(&files);
    return ok &&
           (grown ||
            REFUSE(patch, "the source does not show what %.*s is allocated by; record with --heap",
                   TOKEN_TEXT(name)));
}

static bool is_sized_by_macro(const struct token *word)
{
    const struct token *body = c_definition(word);
    return body && token_find(body, token_seek(body, ""), "sizeof");
}

/* Whether a size is worked out, rather than written down for the record as it is now. */
static bool follows_the_type(const struct growth *growth, const struct token *first,
                             const struct token *end)
{
    bool has_variable = false;
    if (token_find(first, end, "sizeof offsetof"))
        return true;
    for (const struct token *token = first; token < end; token++) {
        if (token->kind == TOKEN_NUMBER && strtoull(token->text, NULL, 0) == growth->size)
            return false;
        has_variable |=
            token->kind == TOKEN_WORD && (!token_is_capitals(token) || is_sized_by_macro(token));
    }
    return has_variable;
}

/* A number of bytes grows as the record does, which is enough for however many it held. */
static bool check_size(const struct growth *growth, const struct token *call, bool is_direct)
{
    const struct edit *edit = growth->edit;
    const struct token *size = size_argument(call), *end = size ? token_seek(size, ",") : NULL;
    if (!size || token_find(call, call[1].partner, "sizeof") || follows_the_type(growth, size, end))
        return true;
    char *digits_end;
    uint64_t bytes = strtoull(size->text, &digits_end, 0), grown;
    if (size + 1 != end || digits_end != token_end(size) ||
        __builtin_mul_overflow(bytes, edit->new_size, &grown))
        return REFUSE(growth->patch,
                      "the allocation at %s has a fixed size, which a larger record may overrun",
                      source_place(growth->patch, growth->file, call));
    uint64_t old_size = max_u64(edit->old_size, 1);
    if (is_direct && !edit->type->ends_in_array && bytes < 2 * growth->size &&
        bytes / edit->new_size >= growth->size / old_size)
        return true;
    grown = align_up(grown / old_size + (grown % old_size != 0),
                     bytes % edit->line_size ? 1 : edit->line_size);
    splice_text(growth->patch, growth->file, size->text, size->size, RANK_OPEN,
                patch_printf(growth->patch, "%" PRIu64, grown));
    return true;
}

static bool check_pointer(const struct growth *growth, const struct token *name, unsigned steps);

static bool check_value(const struct growth *growth, const struct token *value, unsigned steps)
{
    const struct token *end = token_seek(value, ", ;"), *call = c_allocation(value, end);
    if (call)
        return check_size(growth, call, !steps);
    for (const struct token *token = value; token < end && steps < MOST_STEPS; token++) {
        const struct token *bytes =
            token->kind == TOKEN_WORD && !token_is(token + 1, "(") &&
                    !token_among(token - 1, ". ->")
                ? c_visible(token, patch_printf(growth->patch, "%.*s", TOKEN_TEXT(token)))
                : NULL;
        if (!bytes || !token_among(bytes - 1 - token_is(bytes - 1, "*"), BYTE_WORDS))
            continue;
        if (token_opens(bytes + 1, "[") && !follows_the_type(growth, bytes + 1, bytes[1].partner))
            return REFUSE(growth->patch,
                          "it is placed in %.*s (%s), whose fixed size a larger record may overrun",
                          TOKEN_TEXT(bytes), source_place(growth->patch, growth->file, bytes));
        if (!check_pointer(growth, bytes, steps + 1))
            return false;
    }
    return true;
}

static bool is_operand_of_sizeof(const struct token *token)
{
    do
        token--;
    while (token_among(token, "( * struct class const"));
    return token_among(token, "sizeof offsetof");
}

/* For a use of the type's name, or of a variable or pointer of it. */
static bool check_use(const struct growth *growth, const struct token *use)
{
    if (!is_operand_of_sizeof(use) || token_among(use + 1, ". -> *"))
        return true;
    for (const struct token *open = use->parent; token_is(open, "("); open = open->parent) {
        bool is_asserted = token_has(open - 1, "assert") || token_has(open - 1, "BUILD_BUG");
        if (is_asserted || token_among(open - 1, TRANSFERS))
            return REFUSE(growth->patch, "its layout is yours to change: %s %s",
                          source_place(growth->patch, growth->file, use),
                          is_asserted
                              ? "asserts it"
                              : "reads or writes its bytes, so a file or a peer relies on it");
    }
    return true;
}

static bool check_pointer(const struct growth *growth, const struct token *name, unsigned steps)
{
    /* A member is used beyond its record. */
    const struct token *end = c_scope_end(name);
    bool is_member =
        name->parent && !token_is(name->parent - 1, ")") && token_is(name->parent, "{");
    for (const struct token *token = name; token->kind && (token < end || is_member); token++) {
        if (!token_equals(token, name))
            continue;
        const struct token *value =
            token_is(token - 1, "*") && token != name ? NULL : c_assigned_value(token);
        if ((value && !check_value(growth, value, steps)) || (!steps && !check_use(growth, token)))
            return false;
    }
    return true;
}

/* Gaps take no values, but an array that grows would take those of the members after it. */
static bool check_initialiser(const struct growth *growth, const struct token *after_name)
{
    const struct token *open =
        token_is(after_name, ")") ? after_name + 1 : token_seek(after_name, "{ , ; (");
    bool is_embedded =
        token_is(open, ";") && token_is(open->parent, "{") && c_opens_type(open->parent);
    bool has_values = token_opens(open, "{") && !token_among(open + 1, "} .") &&
                      !(token_is(open + 1, "0") && token_is(open + 2, "}"));
    if (growth->edit->kind == EDIT_RECORD || !(is_embedded ? growth->is_outermost : has_values))
        return true;
    return REFUSE(growth->patch,
                  "%s may give its members values by position, which a longer array would shift",
                  source_place(growth->patch, growth->file, open));
}

static bool check_file(const struct growth *growth, const struct type_layout *record)
{
    const char *tag = record->declared->name, *alias = record->name;
    const struct declaration *variable = growth->edit->example->variable;
    if (!strstr(growth->file->text.bytes, "sizeof") &&
        !strstr(growth->file->text.bytes, "offsetof") && growth->edit->aligns)
        return true;
    for (const struct token *token = growth->file->tokens.first; token->kind; token++) {
        bool is_type = (tag && token_is(token, tag)) || (alias && token_is(token, alias));
        if (!is_type && !(variable && variable->name && token_is(token, variable->name)))
            continue;
        const struct token *name = token + 1;
        while (token_among(name, "* " C_QUALIFIERS))
            name++;
        if (!check_use(growth, token))
            return false;
        if (is_type && name->kind == TOKEN_WORD && !token_is(name + 1, "(") &&
            !check_pointer(growth, name, 0))
            return false;
        bool is_value =
            is_type ? name == token + 1 && !token_is(name + 1, "(") &&
                          !token_among(token - 1 - token_is(token - 1, "struct"), "typedef }") &&
                          (name->kind == TOKEN_WORD ||
                           (token_is(name, ")") && token_is(name + 1, "{")) ||
                           (token_is(name, "{") && !c_opens_type(name)))
                    : token_is(token - 1, "}") || c_is_declared_here(token);
        if (is_value && !check_initialiser(growth, token + 1))
            return false;
        /* The value of a cast. */
        if (is_type && token_is(token + 1, "*") && token_among(name, ") >") &&
            !check_value(growth, name + 1, 0))
            return false;
    }
    return true;
}

bool c_allow_growth(struct patch *patch, const struct edit *edit)
{
    source_list files = {0};
    bool ok = true, is_outermost = true;
    /* What is aligned is seen by its own unit alone. */
    sources_around(patch, edit->target, !edit->aligns, &files);
    VEC_EACH (level, &edit->example->levels) {
        const struct type_layout *record = level->type;
        for (size_t i = 0; ok && record->is_owned && i < files.count; i++)
            ok = check_file(
                &(struct growth){patch, files.items[i], edit, record->size, is_outermost}, record);
        is_outermost &= !record->is_owned;
        if (record == edit->type)
            break;
    }
    VEC_FREE(&files);
    return ok;
}
