/* Puts the atomics or locks of a variable or an array into a type that is aligned. */
#include "patch/rust.h"

/* Wraps each mention of the atomic or lock from `token` up to `end`. Gives the number of values. */
static size_t wrap_mentions(struct rust_edit *work, const struct source_file *file,
                            const struct token *token, const struct token *end)
{
    size_t values = 0;
    for (; token < end; token++) {
        if (!token_among(token, "Mutex RwLock") &&
            !(token_has(token, "Atomic") && token->text[0] == 'A'))
            continue;
        if (token_is(token - 2, "Padded"))
            return 0;
        const struct token *first = token,
                           *last = token_is(token + 1, "<") ? token_angle_end(token + 1) : token;
        while (token_is(first - 1, "::"))
            first -= 2;
        bool is_value = token_is(token + 1, "::") && token_opens(token + 3, "(");
        token = is_value ? token[3].partner : last ? last : token;
        splice_around(work->patch, file, first, token, is_value ? "Padded(" : "Padded<",
                      is_value ? ")" : ">");
        values += is_value;
    }
    return values;
}

static void define_wrapper(struct rust_edit *work, const struct source_file *file,
                           const struct token *token)
{
    if (strstr(file->text.bytes, "struct Padded<T>"))
        return;
    while (token->parent && !token_is(token->parent - 2, "mod"))
        token = token->parent;
    while (token[-1].kind && token - 1 != token->parent && !token_among(token - 1, "; }") &&
           !(token_is(token - 1, "]") && token[-1].partner && token_is(token[-1].partner - 1, "!")))
        token = token[-1].partner && token[-1].partner < token ? token[-1].partner : token - 1;
    const char *library = rust_library(work);
    /* One for a file, however many edits need it. */
    VEC_EACH (splice, &work->patch->splices)
        if (splice->file == file && strstr(splice->text, "struct Padded<T>"))
            return;
    splice_item(
        work->patch, file, token, token, RANK_NEW_ITEM,
        patch_printf(work->patch,
                     "/// Has cache lines of its own, against false sharing.\n"
                     "#[derive(Default)]\n#[repr(align(%u))]\npub struct Padded<T>(T);\n"
                     "impl<T> %s::ops::Deref for Padded<T> {\n    type Target = T;\n"
                     "    fn deref(&self) -> &T {\n        &self.0\n    }\n}\n"
                     "impl<T: %s::fmt::Debug> %s::fmt::Debug for Padded<T> {\n"
                     "    fn fmt(&self, f: &mut %s::fmt::Formatter<'_>) -> %s::fmt::Result {\n"
                     "        self.0.fmt(f)\n    }\n}",
                     work->edit->line_size, library, library, library, library, library));
}

/* A use that works through Deref: a method of the value, or of an element. */
static bool derefs(const struct edit *edit, const struct token *use)
{
    const struct token *after = use + 1, *before = use - 1;
    if (token_find(use, token_seek(use, "; ,"), "get_mut into_inner"))
        return false;
    if (edit->kind == EDIT_VARIABLE)
        return token_is(after, ".") || token_is(before, "&") || token_is(before, "::");
    while (token_is(before, "."))
        before -= 2;
    if (token_opens(after, "["))
        return (token_is(token_skip(after), ".") || token_is(before, "&")) &&
               !token_find(after, after->partner, "..");
    return (token_is(after, ".") && token_among(after + 1, "len iter is_empty")) ||
           (token_is(before, "&") && token_is(before - 1, "in"));
}

bool rust_wrap(struct rust_edit *work)
{
    const struct declaration *target = work->edit->target;
    const struct source_file *home = NULL;
    size_t declarations = 0, values = 0;
    if (!target->name || !work->edit->type || !work->edit->type->is_primitive ||
        work->edit->kind == EDIT_BLOCKS || work->edit->kind == EDIT_ROWS)
        return REFUSE(work->patch,
                      "a wrapper would change every use of it; put the data in a struct of your "
                      "own, with #[repr(align(%u))]",
                      work->edit->line_size);
    if (!check_outsiders(work->patch, target))
        return false;
    VEC_EACH (file, &work->files) {
        for (const struct token *token = (*file)->tokens.first; token->kind; token++) {
            if (!token_is(token, target->name))
                continue;
            bool is_variable = token_among(token - 1 - token_is(token - 1, "mut"), "static let");
            bool is_field =
                token_is(token + 1, ":") && token_is(token->parent, "{") && !is_variable;
            if (!is_variable && !is_field && derefs(work->edit, token))
                continue;
            size_t before = work->patch->splices.count;
            const struct token *end = token_seek(token, is_variable ? ";" : ",");
            if ((is_variable || is_field) && (!home || home == *file) && !rust_is_in_macro(token))
                values += wrap_mentions(work, *file, token + 1, end);
            if (before == work->patch->splices.count || (is_variable && declarations++))
                return REFUSE(work->patch, "%s uses %s in a way that a wrapper would break",
                              source_place(work->patch, *file, token), target->name);
            home = *file;
            define_wrapper(work, home, token);
        }
    }
    return values || REFUSE(work->patch, "the source root does not show where %s gets its values",
                            target->name);
}
