/* Makes the calls that allocate small blocks ask for a line more. */
#include <inttypes.h>

#include "patch/c_syntax.h"

#define C_ALLOCATORS "malloc calloc realloc aligned_alloc memalign posix_memalign"

const struct token *c_size_argument(const struct token *call)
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

/* A pool that is told the size again would file the block under the wrong one. */
static bool check_release(struct patch *patch, const struct source_file *file)
{
    for (const struct token *token = file->tokens.first; token->kind; token++)
        if ((token_has(token, "free") || token_has(token, "dealloc") ||
             token_has(token, "release")) &&
            token_opens(token + 1, "(") && token_find(token, token[1].partner, "sizeof"))
            return REFUSE(patch,
                          "%s gives a block back with its size, which would have to grow too",
                          source_place(patch, file, token));
    return true;
}

static bool grow_call(struct patch *patch, const struct source_file *file, const struct token *call,
                      uint32_t bytes)
{
    const struct token *first = c_size_argument(call);
    if (!token_among(call, C_ALLOCATORS) && !check_release(patch, file))
        return false;
    /* The argument of any other function may as well be a pool, or a thread's number. */
    if (!first ||
        !(token_has(call, "malloc") || token_has(call, "calloc") ||
          token_among(call, C_ALLOCATORS) || token_find(first, token_seek(first, ","), "sizeof")))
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
    sources_around(patch, edit->target,
                   edit->target->scope == SCOPE_UNIT || is_local ? REACH_UNIT : REACH_PROGRAM,
                   &files);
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
