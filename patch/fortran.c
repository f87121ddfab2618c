/* Fortran's statements and units, and the limit on the length of its lines. */
#include "patch/fortran.h"

#include <strings.h>

#include "base/text.h"

#define TYPES "integer real double doubleprecision complex logical character byte"

enum {
    FIXED_COLUMNS = 72,
    FREE_COLUMNS = 132,
};

bool fortran_among(const struct token *token, const char *words)
{
    for (size_t length; token && token->size && *words; words += length + (words[length] == ' ')) {
        length = strcspn(words, " ");
        if (length == token->size && !strncasecmp(words, token->text, length))
            return true;
    }
    return false;
}

const struct token *fortran_first(const struct token *token)
{
    while (token[-1].kind && token[-1].directive == token->directive)
        token--;
    return token;
}

const struct token *fortran_next(const struct token *token)
{
    while (token->kind && token[1].directive == token->directive)
        token++;
    return token + (token->kind != TOKEN_END);
}

bool fortran_starts_with(const struct token *first, const char *keywords)
{
    const struct token *after = token_opens(first + 1, "(") ? token_skip(first + 1) : first + 1;
    return fortran_among(first, keywords) && !token_among(after, "= => %");
}

static const struct token *seek(const struct token *first, const char *words)
{
    for (const struct token *at = first; at->kind && at->directive == first->directive;
         at = token_skip(at))
        if (fortran_among(at, words))
            return at;
    return NULL;
}

bool fortran_starts_unit(const struct token *first)
{
    if (fortran_among(first, "end $omp #") || seek(first, "= ::"))
        return false;
    if (fortran_among(first, "program module submodule blockdata"))
        return !fortran_among(first + 1, "procedure");
    const struct token *keyword = seek(first, "subroutine function");
    return (fortran_among(first, "block") && fortran_among(first + 1, "data")) ||
           (keyword && keyword[1].kind == TOKEN_WORD && keyword[1].directive == first->directive);
}

static bool ends_unit(const struct token *first)
{
    return fortran_among(first, "endprogram endmodule endsubmodule endsubroutine endfunction") ||
           (fortran_among(first, "end") &&
            (first[1].directive != first->directive ||
             fortran_among(first + 1, "program module submodule subroutine function") ||
             (fortran_among(first + 1, "block") && fortran_among(first + 2, "data"))));
}

struct fortran_unit fortran_unit_at(const struct token *first)
{
    const struct token *at = first;
    for (size_t depth = 1; depth && at->kind; at = fortran_next(at))
        depth = depth + (at != first && fortran_starts_unit(at)) - ends_unit(at);
    return (struct fortran_unit){first, at};
}

bool fortran_declares_type(const struct token *first)
{
    return (fortran_starts_with(first, TYPES) ||
            (fortran_starts_with(first, "type class") && token_opens(first + 1, "("))) &&
           !fortran_starts_unit(first);
}

bool fortran_is_entity(const struct token *name)
{
    const struct token *first = fortran_first(name), *colons = seek(first, "::");
    if (name->parent || name == first || (colons && name < colons) ||
        !(fortran_declares_type(first) ||
          fortran_starts_with(first, "dimension common allocatable")))
        return false;
    return colons ? token_among(name - 1, ":: ,") : name->kind == TOKEN_WORD;
}

const struct token *fortran_defined_type(const struct token *first)
{
    if (!fortran_starts_with(first, "type") || token_is(first + 1, "(") ||
        (fortran_among(first + 1, "is") && token_is(first + 2, "(")))
        return NULL;
    const struct token *colons = seek(first, "::");
    return (colons ? colons : first) + 1;
}

const struct token *fortran_type_around(const struct token *token)
{
    const struct token *first = fortran_first(token);
    while (first[-1].kind &&
           (fortran_declares_type(first) || fortran_among(first, "private sequence procedure #")))
        first = fortran_first(first - 1);
    return first < fortran_first(token) ? fortran_defined_type(first) : NULL;
}

const struct token *fortran_common_list(const struct token *first, const char *block)
{
    if (!fortran_starts_with(first, "common"))
        return NULL;
    if (!*block && first[1].kind == TOKEN_WORD)
        return first + 1;
    for (const struct token *at = first + 1; at < fortran_next(first); at = token_skip(at))
        if (token_is(at, "/") && (*block ? fortran_among(at + 1, block) && token_is(at + 2, "/")
                                         : token_is(at + 1, "/")))
            return at + 2 + (*block != '\0');
    return NULL;
}

const struct source_file *fortran_included(struct fortran_edit *fortran, const struct token *at)
{
    if (!fortran_among(at, "include") || at[1].kind != TOKEN_STRING || at[1].size < 3)
        return NULL;
    const char *name = patch_printf(fortran->patch, "%.*s", (int)at[1].size - 2, at[1].text + 1);
    VEC_EACH (listed, &fortran->patch->listed)
        if (!strcmp(text_base_name(listed->path), text_base_name(name)))
            return source_as_fortran(fortran->patch, listed->path);
    return NULL;
}

static bool list_files(struct fortran_edit *fortran)
{
    struct patch *patch = fortran->patch;
    const struct declaration *declared = fortran->edit->target;
    list_sources(patch);
    VEC_EACH (file, &patch->listed)
        if (language_of_file(file->path) == LANGUAGE_FORTRAN)
            source_list_add(patch, &fortran->files, source_in_root(patch, file->path));
    for (size_t i = 0; i < fortran->files.count; i++)
        for (const struct token *at = fortran->files.items[i]->tokens.first; at->kind; at++)
            source_list_add(patch, &fortran->files, fortran_included(fortran, at));
    return (!declared->path || source_of(patch, declared)) && check_outsiders(patch, declared);
}

/* What lies past the last column is dropped without a word in fixed form. */
static bool fits_line(struct patch *patch, const struct splice *splice)
{
    const struct source_file *file = splice->file;
    const char *text = file->text.bytes, *before = memrchr(text, '\n', splice->offset);
    size_t start = before ? (size_t)(before - text) + 1 : 0;
    size_t end = splice->offset + strcspn(text + splice->offset, "!\r\n"), length = end - start;
    size_t most = is_fixed_form(file->path, text) ? FIXED_COLUMNS : FREE_COLUMNS;
    if (strchr(splice->text, '\n'))
        return true;
    VEC_EACH (other, &patch->splices)
        if (other->file == file && other->offset >= start && other->offset <= end)
            length += strcspn(other->text, "\n");
    return length <= most ||
           REFUSE(patch, "a line of %s would grow past column %zu: %.*s", file->path, most,
                  (int)min_u64(end - start, most), text + start + strspn(text + start, " "));
}

bool patch_fortran(struct patch *patch, const struct edit *edit)
{
    struct fortran_edit fortran = {patch, edit, {0}};
    size_t made = patch->splices.count;
    if (edit->kind == EDIT_BLOCKS || !edit->target->name)
        return REFUSE(patch,
                      "these are separate allocations; make them columns of one padded array");
    bool ok = list_files(&fortran) && (edit->kind == EDIT_RECORD ? patch_fortran_record(&fortran)
                                                                 : patch_fortran_array(&fortran));
    for (; ok && made < patch->splices.count; made++)
        ok = fits_line(patch, &patch->splices.items[made]);
    VEC_FREE(&fortran.files);
    return ok;
}
