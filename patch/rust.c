/* Edits of Rust. rustc does not say where a type is declared, so it is sought by its name. */
#include "patch/rust.h"

#include "base/text.h"

/* Every crate's root, the files that have code, and the modules that those declare. */
static void list_files(struct rust_edit *work)
{
    const struct declaration *target = work->edit->target;
    sources_around(work->patch, target, REACH_PROGRAM, &work->files);
    for (size_t i = 0; i < work->files.count; i++) {
        const struct source_file *file = work->files.items[i];
        int ends[] = {(int)(text_base_name(file->path) - file->path),
                      (int)strlen(file->path) - (int)strlen(".rs")};
        for (const struct token *token = file->tokens.first; token->kind; token++)
            for (int way = 0; way < 4 && token_is(token - 1, "mod") && token_is(token + 1, ";");
                 way++)
                source_list_add(
                    work->patch, &work->files,
                    source_in_root(work->patch,
                                   patch_printf(work->patch, "./%.*s/%.*s%s", ends[way / 2],
                                                file->path, TOKEN_TEXT(token),
                                                way % 2 ? "/mod.rs" : ".rs")));
    }
}

const struct token *rust_with_visibility(const struct token *token)
{
    const struct token *before =
        token_is(token - 1, ")") && token[-1].partner ? token[-1].partner - 1 : token - 1;
    return token_is(before, "pub") ? before : token;
}

const struct token *rust_with_attributes(const struct token *token)
{
    while (token_is(token - 1, "]") && token[-1].partner && token_is(token[-1].partner - 1, "#"))
        token = token[-1].partner - 1;
    return token;
}

const struct token *rust_find_field(const struct token *body, const char *name)
{
    for (const struct token *token = body + 1; token < body->partner; token = token_skip(token))
        if (token_is(token, name) && token_is(token + 1, ":"))
            return token;
    return NULL;
}

/* Tuples and enums have no names to check. */
static bool has_the_members(const struct rust_item *item, const struct type_layout *record)
{
    const struct token *last = item->body;
    if (!token_is(item->name - 1, "struct") || !token_is(item->body, "{"))
        return true;
    VEC_EACH (member, &record->members) {
        const struct token *field = member->name ? rust_find_field(item->body, member->name) : NULL;
        if (!field || field < last)
            return false;
        last = field;
    }
    return true;
}

bool rust_is_in_macro(const struct token *token)
{
    for (const struct token *open = token->parent; open; open = open->parent)
        if (token_is(open - 1, "!") || token_is(open - 2, "!"))
            return true;
    return false;
}

/* Whether the type's path names the module that the token is in: its file, folder or `mod`. */
static bool is_in_module(struct patch *patch, const struct source_file *file,
                         const struct token *token, const char *path)
{
    const char *name = text_base_name(file->path), *end = name + strcspn(name, ".");
    if (token->parent && token_is(token->parent - 2, "mod")) {
        name = token->parent[-1].text;
        end = token_end(token->parent - 1);
    } else if (name != file->path && !strcmp(name, "mod.rs")) {
        for (end = --name; name > file->path && name[-1] != '/';)
            name--;
    } else if (!strcmp(name, "main.rs") || !strcmp(name, "lib.rs")) {
        return text_starts_with(path + strcspn(path, ":"),
                                patch_printf(patch, "::%.*s", TOKEN_TEXT(token)));
    }
    return strstr(path,
                  patch_printf(patch, "%.*s::%.*s", (int)(end - name), name, TOKEN_TEXT(token)));
}

bool rust_find_item(struct rust_edit *work, const struct type_layout *record,
                    struct rust_item *found)
{
    const char *name = record->declared->name ? record->declared->name : "";
    size_t named = 0, counts[2] = {0, 0};
    VEC_EACH (file, &work->files) {
        for (const struct token *token = (*file)->tokens.first; token->kind; token++) {
            if (!token_is(token, name) || !token_among(token - 1, "struct enum union"))
                continue;
            const struct token *rest =
                token_is(token + 1, "<") ? token_angle_end(token + 1) : token;
            const struct token *start = rust_with_visibility(token - 1);
            struct rust_item item = {*file, rust_with_attributes(start), start, token,
                                     token_seek(rest ? rest : token, "{ ( ;")};
            named++;
            if (!item.body->partner || !has_the_members(&item, record))
                continue;
            bool is_placed = record->name && is_in_module(work->patch, *file, token, record->name);
            counts[is_placed]++;
            if (is_placed || !counts[1])
                *found = item;
        }
    }
    if (!work->files.count)
        return REFUSE(
            work->patch,
            "the program's files are outside the source root, %s; name its tree with --source-root",
            work->patch->root);
    if (!named)
        return REFUSE(work->patch,
                      "no file in the source root declares %s: it is made by a macro, lies "
                      "elsewhere, or has changed since the build",
                      name);
    if (!counts[0] && !counts[1])
        return REFUSE(
            work->patch,
            "%s has changed since the build: its fields are not the same. Rebuild and record again",
            name);
    if (counts[counts[1] != 0] > 1)
        return REFUSE(
            work->patch,
            "several types are named %s, and the debug information does not say which it is", name);
    if (rust_is_in_macro(found->name))
        return REFUSE(work->patch,
                      "%s is declared by a macro at %s, which may declare other things too", name,
                      source_place(work->patch, found->file, found->name));
    return true;
}

const char *rust_library(const struct rust_edit *work)
{
    VEC_EACH (file, &work->files)
        for (const struct token *token = (*file)->tokens.first; token->kind; token++)
            if (token_is(token, "no_std"))
                return "core";
    return "std";
}

bool patch_rust(struct patch *patch, const struct edit *edit)
{
    struct rust_edit work = {.patch = patch, .edit = edit};
    list_files(&work);
    bool ok = edit->kind == EDIT_RECORD ? rust_change_record(&work) : rust_wrap(&work);
    VEC_FREE(&work.files);
    return ok;
}
