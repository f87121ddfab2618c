/* Go's statements, and the files of a package. */
#include "patch/go.h"

#include <ctype.h>

#include "base/text.h"

/* The compiler ends a statement at a line's end after one of these. */
static bool ends_line(const struct token *token)
{
    return token[1].line != token->line &&
           (token->kind != TOKEN_MARK || token_among(token, ") ] } ++ --"));
}

bool go_starts_statement(const struct token *token)
{
    return token - 1 == token->parent || token_is(token - 1, ";") || ends_line(token - 1);
}

const struct token *go_statement_first(const struct token *token)
{
    while (token[-1].kind && !go_starts_statement(token))
        token = token[-1].partner && token[-1].partner < token ? token[-1].partner : token - 1;
    return token;
}

const struct token *go_statement_last(const struct token *token)
{
    for (;; token++) {
        token = token_skip(token) - 1;
        const struct token *next = token + 1;
        if (!next->kind || ends_line(token) || token_is(next, ";") ||
            (next->partner && next->partner < next))
            return token;
    }
}

bool go_is_struct_body(const struct token *brace)
{
    return token_opens(brace, "{") && token_is(brace - 1, "struct");
}

bool go_is_declared_by(const struct token *name, const char *keyword)
{
    while (token_is(name - 1, ",") && name[-2].kind == TOKEN_WORD)
        name -= 2;
    return token_is(name - 1, keyword) ||
           (go_starts_statement(name) && token_is(name->parent, "(") &&
            token_is(name->parent - 1, keyword));
}

const struct token *go_after_names(const struct token *name)
{
    while (token_is(name + 1, ",") && name[2].kind == TOKEN_WORD)
        name += 2;
    return name + 1;
}

static size_t folder_length(const char *path)
{
    return (size_t)(text_base_name(path) - path);
}

static bool are_neighbours(const char *a, const char *b)
{
    return folder_length(a) == folder_length(b) && !strncmp(a, b, folder_length(a));
}

/* A unit also lists the files that it inlined from. A package without code has no unit. */
static const char *package_file(struct patch *patch, const struct declaration *declared)
{
    if (!declared->package) {
        const struct source_file *file = source_of(patch, declared);
        return file ? file->path : NULL;
    }
    const char *package = declared->package, *found = NULL;
    size_t longest = 0;
    VEC_EACH (path, &declared->unit_files) {
        const struct source_file *file = source_open(patch, declared, *path);
        if (file && token_is(file->tokens.first + 1, text_base_name(package)))
            return file->path;
    }
    VEC_EACH (file, &patch->listed) {
        size_t length = folder_length(file->path);
        if (text_ends_with(file->path, ".go") && length > longest &&
            text_ends_with(patch_printf(patch, "/%s/", package),
                           patch_printf(patch, "/%.*s", (int)length, file->path))) {
            found = file->path;
            longest = length;
        }
    }
    if (!found)
        patch_refuse(patch,
                     "the package %s is not in the source root, %s; name its tree with "
                     "--source-root",
                     package, patch->root);
    return found;
}

static bool list_files(struct go_edit *go, const struct declaration *declared)
{
    struct patch *patch = go->patch;
    list_sources(patch);
    const char *home = package_file(patch, declared);
    bool is_imported = declared->package && strcmp(declared->package, "main") != 0;
    for (int others = 0; home && others < (is_imported ? 2 : 1); others++) {
        VEC_EACH (file, &patch->listed) {
            if (!text_ends_with(file->path, ".go") || are_neighbours(file->path, home) != !others)
                continue;
            const struct source_file *source = source_in_root(patch, file->path);
            if (source && (!others || strstr(source->text.bytes, declared->package)))
                source_list_add(patch, &go->files, source);
        }
        go->own_files = others ? go->own_files : go->files.count;
    }
    return home;
}

bool patch_go(struct patch *patch, const struct edit *edit)
{
    struct go_edit go = {patch, edit, {0}, 0};
    /* A struct without a name is found through its variable. */
    const struct declaration *declared =
        !edit->target->name && edit->example->variable ? edit->example->variable : edit->target;
    if (!declared->name || !(isalpha((uint8_t)*declared->name) || strchr("_", *declared->name) ||
                             *declared->name & 0x80))
        return REFUSE(patch, "the struct has no name to find it by");
    bool ok = list_files(&go, declared);
    if (ok && edit->kind == EDIT_RECORD)
        ok = patch_go_record(&go);
    else if (ok && edit->kind == EDIT_VARIABLE)
        ok = patch_go_variable(&go);
    else if (ok && edit->kind == EDIT_ELEMENTS)
        ok = patch_go_elements(&go);
    else if (ok)
        ok = REFUSE(patch, "these values are allocated one by one, and need a padded type");
    VEC_FREE(&go.files);
    return ok;
}
