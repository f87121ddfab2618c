/* Edits of Rust. rustc does not say where a type is declared, so it is sought by its name. */
#include <stdlib.h>

#include "base/text.h"
#include "patch/tree.h"

#define STANDARD_TRAITS "Clone Copy Debug Default PartialEq Eq PartialOrd Ord Hash"

struct rust_edit {
    struct patch *patch;
    const struct edit *edit;
    source_list files;
};

/* A struct, enum or union. */
struct rust_item {
    const struct source_file *file;
    const struct token *attributes, *start, *name, *body; /* `start` is its visibility or keyword */
};

/* Every crate's root, the files that have code, and the modules that those declare. */
static void list_files(struct rust_edit *work)
{
    const struct declaration *target = work->edit->target;
    sources_around(work->patch, target, true, &work->files);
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

static const struct token *with_visibility(const struct token *token)
{
    const struct token *before =
        token_is(token - 1, ")") && token[-1].partner ? token[-1].partner - 1 : token - 1;
    return token_is(before, "pub") ? before : token;
}

static const struct token *with_attributes(const struct token *token)
{
    while (token_is(token - 1, "]") && token[-1].partner && token_is(token[-1].partner - 1, "#"))
        token = token[-1].partner - 1;
    return token;
}

static const struct token *find_field(const struct token *body, const char *name)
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
        const struct token *field = member->name ? find_field(item->body, member->name) : NULL;
        if (!field || field < last)
            return false;
        last = field;
    }
    return true;
}

static bool is_in_macro(const struct token *token)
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

static bool find_item(struct rust_edit *work, const struct type_layout *record,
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
            const struct token *start = with_visibility(token - 1);
            struct rust_item item = {*file, with_attributes(start), start, token,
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
    if (is_in_macro(found->name))
        return REFUSE(work->patch,
                      "%s is declared by a macro at %s, which may declare other things too", name,
                      source_place(work->patch, found->file, found->name));
    return true;
}

/* The words of the item's own `repr` or `derive`, one after another; NULL at their end. */
static const struct token *next_in_attribute(const struct rust_item *item, const char *attribute,
                                             const struct token *token)
{
    for (token = token ? token + 1 : item->attributes; token < item->start; token++)
        if (token->kind == TOKEN_WORD && token->parent && token_is(token->parent - 1, attribute) &&
            token_is(token->parent - 2, "[") && !token_is(token + 1, "::"))
            return token;
    return NULL;
}

static void add_attribute(struct patch *patch, const struct rust_item *item, const char *attribute)
{
    bool starts_line = item->start[-1].line != item->start->line;
    splice_text(patch, item->file, item->start->text, 0,
                strstr(attribute, "align") ? RANK_ALIGNMENT : RANK_SPECIFIERS,
                patch_printf(patch, "%s%s", attribute,
                             starts_line ? line_break_at(patch, item->file, item->start) : " "));
}

static bool is_in_impl(const struct rust_item *item, const struct token *token)
{
    for (const struct token *block = token->parent; block; block = block->parent) {
        const struct token *head = block;
        while (head[-1].kind && !token_among(head - 1, "; { } ]"))
            head--;
        if (!token_is(head + token_is(head, "unsafe"), "impl"))
            continue;
        const struct token *type = token_seek(head, "for {");
        for (type = token_is(type, "for") ? type : head; type < block; type++)
            if (token_equals(type, item->name))
                return true;
        break;
    }
    return false;
}

/* Whether the brace opens a value or a pattern of the item that lists every field. */
static bool lists_fields(const struct rust_item *item, const struct token *open)
{
    const struct token *name = open - 1, *first = open + 1;
    if (!token_opens(open, "{") || open == item->body || token_is(token_seek(first, ".."), ".."))
        return false;
    if (token_is(name, ">")) {
        while (name->kind && !(token_is(name + 1, "::") && token_angle_end(name + 2) == open - 1) &&
               name + 1 != open->parent)
            name--;
    }
    if (token_is(name, "Self") && is_in_impl(item, open))
        name = item->name;
    while (token_among(first, "ref mut"))
        first++;
    bool is_field = false;
    for (const struct token *field = item->body + 1; field < item->body->partner;
         field = token_skip(field))
        is_field |= token_equals(field, first) && token_is(field + 1, ":");
    return token_equals(name, item->name) && !token_among(open - 2, "-> struct") && is_field &&
           token_among(first + 1, ": , }");
}

/* A field of no size and a line's alignment leaves every use of the other fields as it is. */
static bool add_markers(struct rust_edit *work, const struct rust_item *item)
{
    struct patch *patch = work->patch;
    const struct edit *edit = work->edit;
    const char *name = edit->target->name, *traits = "";
    if (!token_is(item->body, "{"))
        return REFUSE(patch, "%s is a tuple, whose fields a new one would renumber", name);
    for (const struct token *word = NULL; (word = next_in_attribute(item, "derive", word));) {
        if (!token_among(word, STANDARD_TRAITS))
            return REFUSE(patch, "%s derives %.*s, which a new field would change", name,
                          TOKEN_TEXT(word));
        traits = patch_printf(patch, "%s%s%.*s", traits, *traits ? ", " : "", TOKEN_TEXT(word));
    }
    VEC_EACH (gap, &edit->gaps) {
        if (gap->before == edit->type->members.count)
            continue;
        const struct token *field =
                               find_field(item->body, edit->type->members.items[gap->before].name),
                           *start = with_visibility(field);
        if (find_field(item->body, patch_printf(patch, "_before_%.*s", TOKEN_TEXT(field))))
            return refuse_repeat(patch, item->file, field);
        splice_item(patch, item->file, with_attributes(start), start, RANK_GAP,
                    patch_printf(patch, "%.*s_before_%.*s: [%sLine; 0],",
                                 (int)(field->text - start->text), start->text, TOKEN_TEXT(field),
                                 name));
        VEC_EACH (file, &work->files) {
            for (const struct token *open = (*file)->tokens.first; open->kind; open++) {
                if (!lists_fields(item, open))
                    continue;
                const struct token *at = open + 1;
                while (at < open->partner && !token_equals(at, field))
                    at = token_seek(at, ",") + 1;
                at = at < open->partner && token_among(at + 1, ": , }") ? at : open + 1;
                splice_item(patch, *file, at, at, RANK_GAP,
                            patch_printf(patch, "_before_%.*s: [],", TOKEN_TEXT(field)));
            }
        }
    }
    const char *marker = patch_printf(patch, "struct %sLine;", name);
    if (!strstr(item->file->text.bytes, marker))
        splice_text(patch, item->file, token_end(item->body->partner), 0, RANK_NEW_ITEM,
                    with_line_breaks(patch,
                                     patch_printf(patch,
                                                  "\n/// Starts a cache line, against false "
                                                  "sharing.\n%s%s%s#[repr(align(%u))]\n%.*s%s",
                                                  *traits ? "#[derive(" : "", traits,
                                                  *traits ? ")]\n" : "", edit->line_size,
                                                  (int)(item->name[-1].text - item->start->text),
                                                  item->start->text, marker),
                                     line_break_at(patch, item->file, item->start)));
    return true;
}

static bool change_record(struct rust_edit *work)
{
    struct rust_item item = {0};
    bool is_in_order = false;
    if (!find_item(work, work->edit->type, &item))
        return false;
    for (const struct token *word = NULL; (word = next_in_attribute(&item, "repr", word));) {
        if (token_among(word, "packed transparent"))
            return REFUSE(work->patch, "its layout is yours to change: it is repr(%.*s)",
                          TOKEN_TEXT(word));
        if (token_is(word, "align") &&
            strtoull(word[2].text, NULL, 0) > work->edit->type->alignment)
            return refuse_repeat(work->patch, item.file, word);
        is_in_order |= token_is(word, "C");
    }
    if (work->edit->gaps.items->before == work->edit->type->members.count) {
        add_attribute(work->patch, &item,
                      patch_printf(work->patch, "#[repr(align(%u))]", work->edit->line_size));
        return true;
    }
    if (!is_in_order)
        add_attribute(work->patch, &item, "#[repr(C)]");
    return add_markers(work, &item);
}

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
    /* One for a file, however many edits need it. */
    VEC_EACH (splice, &work->patch->splices)
        if (splice->file == file && strstr(splice->text, "struct Padded<T>"))
            return;
    splice_item(
        work->patch, file, token, token, RANK_NEW_ITEM,
        patch_printf(work->patch,
                     "/// Has cache lines of its own, against false sharing.\n#[derive(Debug, "
                     "Default)]\n#[repr(align(%u))]\npub struct Padded<T>(T);\n"
                     "impl<T> std::ops::Deref for Padded<T> {\n    type Target = T;\n    fn "
                     "deref(&self) -> &T {\n        &self.0\n    }\n}",
                     work->edit->line_size));
}

/* A use that works through Deref: a method of the value, or of an element. */
static bool derefs(const struct edit *edit, const struct token *use)
{
    const struct token *after = use + 1, *before = use - 1;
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

static bool wrap(struct rust_edit *work)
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
            if ((is_variable || is_field) && (!home || home == *file) && !is_in_macro(token))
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

bool patch_rust(struct patch *patch, const struct edit *edit)
{
    struct rust_edit work = {.patch = patch, .edit = edit};
    list_files(&work);
    bool ok = edit->kind == EDIT_RECORD ? change_record(&work) : wrap(&work);
    VEC_FREE(&work.files);
    return ok;
}
