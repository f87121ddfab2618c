#include "patch/tree.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "base/hash.h"
#include "base/text.h"

enum {
    LARGEST_SOURCE = 64 << 20,
};

struct known_path {
    uint64_t hash;
    struct source_file *file;
};

static const char *keep_formatted(struct patch *patch, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

static const char *keep_formatted(struct patch *patch, const char *format, va_list arguments)
{
    char *text;
    const char *kept = NULL;
    if (vasprintf(&text, format, arguments) >= 0) {
        kept = arena_strdup(&patch->arena, text);
        free(text);
    }
    patch->failed |= !kept;
    return kept ? kept : "";
}

const char *patch_printf(struct patch *patch, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = keep_formatted(patch, format, arguments);
    va_end(arguments);
    return text;
}

void patch_refuse(struct patch *patch, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!patch->refusal.size)
        buffer_puts(&patch->refusal, keep_formatted(patch, format, arguments));
    va_end(arguments);
}

const char *source_place(struct patch *patch, const struct source_file *file,
                         const struct token *at)
{
    return patch_printf(patch, "%s:%u", file->path, at->line);
}

bool refuse_repeat(struct patch *patch, const struct source_file *file, const struct token *at)
{
    return REFUSE(
        patch,
        "%s has changed since the build: line %u has the edit already. Rebuild and record again",
        file->path, at->line);
}

/* The path from the root to where `path` really leads, or NULL if that is elsewhere. */
static const char *inside_root(struct patch *patch, const char *path)
{
    char *real = realpath(path, NULL);
    size_t length = strcmp(patch->root, "/") ? strlen(patch->root) : 0;
    bool is_inside = real && !strncmp(real, patch->root, length) && real[length] == '/';
    const char *relative = is_inside ? patch_printf(patch, "%s", real + length + 1) : NULL;
    free(real);
    return relative;
}

/* A program built elsewhere has its files at the longest end of their paths that the root has. */
static const char *find_in_root(struct patch *patch, const struct declaration *from,
                                const char *path)
{
    const char *found = path[0] == '/' ? inside_root(patch, path) : NULL;
    const char *unit = from->unit_files.count ? from->unit_files.items[0] : NULL;
    if (found || (path[0] == '/' && unit && unit[0] == '/' && inside_root(patch, unit)))
        return found;
    for (const char *end = path; end && !found; end = strchr(end + 1, '/'))
        found = inside_root(patch, patch_printf(patch, "%s/%s", patch->root, end));
    return found;
}

bool read_source(struct patch *patch, const char *path, struct buffer *text)
{
    struct error error;
    int fd = file_open_regular(path);
    if (fd < 0)
        return false;
    off_t size = lseek(fd, 0, SEEK_END);
    void *bytes = size > 0 && size <= LARGEST_SOURCE ? buffer_extend(text, (size_t)size) : NULL;
    bool is_text = bytes && file_read_at(fd, path, 0, bytes, (size_t)size, &error) &&
                   !memchr(bytes, 0, (size_t)size);
    close(fd);
    if (patch)
        patch->failed |= text->failed;
    if (!is_text)
        buffer_free(text);
    return is_text;
}

static struct source_file *read_file(struct patch *patch, const char *relative)
{
    for (size_t i = 0; i < patch->files.count; i++)
        if (!strcmp(patch->files.items[i]->path, relative))
            return patch->files.items[i];
    struct source_file *file = ARENA_NEW(&patch->arena, struct source_file);
    patch->failed |= !file;
    if (!file ||
        !read_source(patch, patch_printf(patch, "%s/%s", patch->root, relative), &file->text))
        return NULL;
    file->path = relative;
    file->language = language_of_file(relative);
    if (tokenize(relative, file->language, file->text.bytes, file->text.size, &file->tokens) &&
        VEC_PUSH(&patch->files, file))
        return file;
    patch->failed = true;
    buffer_free(&file->text);
    tokens_free(&file->tokens);
    return NULL;
}

struct source_file *source_in_root(struct patch *patch, const char *path)
{
    const char *relative = inside_root(patch, patch_printf(patch, "%s/%s", patch->root, path));
    return relative ? read_file(patch, relative) : NULL;
}

struct source_file *source_as_fortran(struct patch *patch, const char *path)
{
    struct source_file *file = source_in_root(patch, path);
    if (!file || file->language == LANGUAGE_FORTRAN)
        return file;
    struct token_list tokens = {0};
    if (!tokenize(path, LANGUAGE_FORTRAN, file->text.bytes, file->text.size, &tokens)) {
        patch->failed = true;
        tokens_free(&tokens);
        return NULL;
    }
    tokens_free(&file->tokens);
    file->tokens = tokens;
    file->language = LANGUAGE_FORTRAN;
    return file;
}

struct source_file *source_open(struct patch *patch, const struct declaration *from,
                                const char *path)
{
    bool added;
    uint64_t hash = hash_string(path);
    if (!patch->by_recorded_path.entry_size)
        patch->by_recorded_path = TABLE_OF(struct known_path, uint64_t);
    struct known_path *known = table_insert(&patch->by_recorded_path, &hash, &added);
    patch->failed |= !known;
    const char *relative = known && added && *path ? find_in_root(patch, from, path) : NULL;
    if (relative)
        known->file = read_file(patch, relative);
    return known ? known->file : NULL;
}

/* A prefix map may have cut folders that the root has: the one file whose path ends in this. */
static const char *find_below_root(struct patch *patch, const char *path)
{
    const char *found = NULL;
    while (text_starts_with(path, "./") || text_starts_with(path, "../") || *path == '/')
        path = strchr(path, '/') + 1;
    list_sources(patch);
    const char *end = patch_printf(patch, "/%s", path);
    VEC_EACH (file, &patch->listed) {
        if (!text_ends_with(file->path, end))
            continue;
        if (found)
            return NULL;
        found = file->path;
    }
    return found;
}

const char *patch_source_path(struct patch *patch, const char *recorded)
{
    /* Unless a root was named, a file that is still where it was built is the right one. */
    if (!patch || !*recorded || (!patch->is_root_named && access(recorded, R_OK) == 0))
        return recorded;
    const char *relative = find_in_root(patch, &(struct declaration){0}, recorded);
    if (!relative && patch->is_root_named)
        relative = find_below_root(patch, recorded);
    return relative ? patch_printf(patch, "%s/%s", patch->root, relative) : recorded;
}

struct source_file *source_of(struct patch *patch, const struct declaration *declared)
{
    struct source_file *file = declared->path ? source_open(patch, declared, declared->path) : NULL;
    if (file)
        return file;
    if (!declared->path)
        patch_refuse(patch, "the debug information does not say where %s is declared",
                     declared->name ? declared->name : "it");
    else if (*declared->path && find_in_root(patch, declared, declared->path))
        patch_refuse(patch, "%s cannot be read as source text of at most %d MiB", declared->path,
                     LARGEST_SOURCE >> 20);
    else
        patch_refuse(patch, "%s is outside the source root, %s; name its tree with --source-root",
                     declared->path, patch->root);
    return NULL;
}

void source_list_add(struct patch *patch, source_list *list, const struct source_file *file)
{
    VEC_EACH (known, list)
        if (*known == file)
            return;
    patch->failed |= file && !VEC_PUSH(list, file);
}

struct splice *splice_text(struct patch *patch, const struct source_file *file, const char *at,
                           size_t removed, enum splice_rank rank, const char *text)
{
    struct splice splice = {
        file, (size_t)(at - file->text.bytes), removed, rank, false, patch->splices.count, text};
    if (VEC_PUSH(&patch->splices, splice))
        return &patch->splices.items[splice.number];
    patch->failed = true;
    return NULL;
}

void splice_around(struct patch *patch, const struct source_file *file, const struct token *first,
                   const struct token *last, const char *before, const char *after)
{
    if (*before)
        splice_text(patch, file, first->text, 0, RANK_OPEN, before);
    if (*after)
        splice_text(patch, file, token_end(last), 0, RANK_CLOSE, after);
}

const char *line_break_at(struct patch *patch, const struct source_file *file,
                          const struct token *token)
{
    const char *text = file->text.bytes, *end = strchr(token->text, '\n');
    const char *start = memrchr(text, '\n', (size_t)(token->text - text));
    end = end ? end : start;
    start = start ? start + 1 : text;
    return patch_printf(patch, "%s\n%.*s", end && end > text && end[-1] == '\r' ? "\r" : "",
                        (int)strspn(start, " \t"), start);
}

const char *with_line_breaks(struct patch *patch, const char *text, const char *line_break)
{
    for (size_t at = 0; text[at += strcspn(text + at, "\n")]; at += strlen(line_break)) {
        text = patch_printf(patch, "%.*s%s%s", (int)at, text, line_break, text + at + 1);
        if (patch->failed)
            break;
    }
    return text;
}

/* The end of the line that a token ends, past its comments; NULL if another token comes first. */
static const char *end_of_line(const struct token *token)
{
    for (const char *at = token_end(token); at < token[1].text; at++) {
        if (text_starts_with(at, "//"))
            at += strcspn(at, "\n");
        else if (text_starts_with(at, "/*") && strstr(at + 2, "*/"))
            at = strstr(at + 2, "*/") + 1;
        if (*at == '\n')
            return at - (at[-1] == '\r');
    }
    return NULL;
}

void splice_item(struct patch *patch, const struct source_file *file, const struct token *next,
                 const struct token *model, enum splice_rank rank, const char *item)
{
    const char *end = next[-1].kind ? end_of_line(next - 1) : NULL;
    const char *line_break = line_break_at(patch, file, model);
    if (end)
        splice_text(patch, file, end, 0, rank,
                    with_line_breaks(patch, patch_printf(patch, "\n%s", item), line_break));
    else
        splice_text(patch, file, next->text, 0, rank,
                    with_line_breaks(patch, patch_printf(patch, "%s\n", item),
                                     next[-1].kind ? " " : line_break));
}
