/* Which files an edit reaches: those of the binary, and any other in the root that includes them.
 */
#include <fts.h>
#include <stdlib.h>

#include "base/files.h"
#include "base/search.h"
#include "base/text.h"
#include "patch/tree.h"

#define C_ENDINGS "c h cc hh cpp hpp cxx hxx C H inc inl ipp tcc cu cuh"
#define FORTRAN_ENDINGS "f for ftn f77 f90 f95 f03 f08 f18 F FOR FTN F77 F90 F95 F03 F08 F18 fi"

enum {
    MOST_ENTRIES = 50000, /* the root may be somebody's whole home */
};

static int order_paths(const void *first, const void *second)
{
    const struct listed_file *a = first, *b = second;
    int order = strcmp(text_base_name(a->path), text_base_name(b->path));
    return order ? order : strcmp(a->path, b->path);
}

enum language language_of_file(const char *path)
{
    const char *dot = strrchr(path, '.');
    struct token ending = {.text = dot ? dot + 1 : "", .size = dot ? (uint32_t)strlen(dot + 1) : 0};
    if (token_among(&ending, "rs go"))
        return token_is(&ending, "rs") ? LANGUAGE_RUST : LANGUAGE_GO;
    if (token_among(&ending, FORTRAN_ENDINGS))
        return LANGUAGE_FORTRAN;
    return token_among(&ending, C_ENDINGS) ? LANGUAGE_C : LANGUAGE_UNKNOWN;
}

void list_sources(struct patch *patch)
{
    if (patch->is_listed)
        return;
    FTS *walk =
        fts_open((char *[]){patch->root, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    size_t seen = 0, prefix = strlen(patch->root) + (strcmp(patch->root, "/") != 0);
    for (FTSENT *entry; walk && seen++ < MOST_ENTRIES && (entry = fts_read(walk));) {
        const char *dot = strrchr(entry->fts_name, '.');
        if (!entry->fts_level || !dot)
            continue;
        if (dot == entry->fts_name)
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_info != FTS_D && entry->fts_info != FTS_DP && language_of_file(dot))
            patch->failed |= !VEC_PUSH(
                &patch->listed,
                (struct listed_file){.path = patch_printf(patch, "%s", entry->fts_path + prefix)});
    }
    patch->is_listed = true;
    patch->is_list_whole = walk && seen <= MOST_ENTRIES;
    if (walk)
        fts_close(walk);
    VEC_SORT(&patch->listed, order_paths);
}

static size_t common_prefix(const char *a, const char *b)
{
    size_t length = 0;
    while (a[length] && a[length] == b[length])
        length++;
    return length;
}

/* The search path is not known, so of the files whose paths end in the name, the nearest is taken.
 */
static struct listed_file *find_included(struct patch *patch, const char *from, const char *name)
{
    while (text_starts_with(name, "../") || text_starts_with(name, "./"))
        name = strchr(name, '/') + 1;
    const char *base = text_base_name(name);
    size_t low = 0, best = 0;
    SEARCH_PAST(low, patch->listed.count,
                strcmp(text_base_name(patch->listed.items[low].path), base) < 0);
    struct listed_file *found = NULL;
    for (; low < patch->listed.count; low++) {
        struct listed_file *file = &patch->listed.items[low];
        if (strcmp(text_base_name(file->path), base) != 0)
            break;
        size_t common = common_prefix(from, file->path);
        size_t nearness = 1 + 2 * common + !strchr(file->path + common, '/');
        if (text_ends_with(file->path, name) && nearness > best) {
            found = file;
            best = nearness;
        }
    }
    return found;
}

/* Most files are never needed, so this goes by lines; an #include in a comment does no harm. */
static void read_includes(struct patch *patch, struct listed_file *file)
{
    struct buffer text = {0};
    VEC(struct listed_file *) found = {0};
    file->is_read = true;
    read_source(patch, patch_printf(patch, "%s/%s", patch->root, file->path), &text);
    for (char *rest = text.bytes, *line; rest && (line = text_next_line(&rest));) {
        if (*line != '#')
            continue;
        line += 1 + strspn(line + 1, " \t");
        char *name = text_starts_with(line, "include") ? strpbrk(line, "\"<") : NULL;
        if (!name++)
            continue;
        name[strcspn(name, "\">")] = '\0';
        struct listed_file *included = find_included(patch, file->path, name);
        patch->failed |= included && !VEC_PUSH(&found, included);
    }
    if (found.count) {
        file->includes.items =
            arena_copy(&patch->arena, found.items, found.count, sizeof *found.items);
        file->includes.count = file->includes.items ? found.count : 0;
        patch->failed |= !file->includes.items;
    }
    VEC_FREE(&found);
    buffer_free(&text);
}

static struct listed_file *listed_as(struct patch *patch, const struct source_file *file)
{
    struct listed_file key = {.path = file->path};
    return patch->listed.count
               ? bsearch(&key, patch->listed.items, patch->listed.count, sizeof key, order_paths)
               : NULL;
}

static bool mentions(const struct source_file *file, const char *name)
{
    return name &&
           token_last(&file->tokens, &(struct token){.text = name, .size = (uint32_t)strlen(name)});
}

static void add_includers(struct patch *patch, const struct declaration *declared,
                          source_list *list)
{
    VEC_EACH (file, &patch->listed) {
        file->sees_it = false;
        if (!file->is_read && language_of_file(file->path) == LANGUAGE_C)
            read_includes(patch, file);
    }
    VEC_EACH (file, list) {
        struct listed_file *listed = listed_as(patch, *file);
        if (listed && (file == list->items ||
                       (declared->scope == SCOPE_PROGRAM && mentions(*file, declared->name))))
            listed->sees_it = true;
    }
    for (bool has_spread = true; has_spread;) {
        has_spread = false;
        VEC_EACH (file, &patch->listed) {
            VEC_EACH (included, &file->includes) {
                if (file->sees_it || !(*included)->sees_it)
                    continue;
                file->sees_it = has_spread = true;
                source_list_add(patch, list, source_in_root(patch, file->path));
            }
        }
    }
}

/* The debug information leaves out a header that has only macros, or nothing that is used. */
static void add_included(struct patch *patch, source_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        struct listed_file *listed = listed_as(patch, list->items[i]);
        if (!listed)
            continue;
        if (!listed->is_read)
            read_includes(patch, listed);
        VEC_EACH (included, &listed->includes)
            source_list_add(patch, list, source_in_root(patch, (*included)->path));
    }
}

bool is_in_main_file(const struct declaration *declared)
{
    return declared->unit_files.count && !text_compare(declared->path, *declared->unit_files.items);
}

void sources_around(struct patch *patch, const struct declaration *declared, enum reach reach,
                    source_list *list)
{
    list_sources(patch);
    source_list_add(patch, list,
                    declared->path ? source_open(patch, declared, declared->path) : NULL);
    VEC_EACH (path, &declared->unit_files)
        source_list_add(patch, list, source_open(patch, declared, *path));
    if (reach == REACH_PROGRAM || (reach == REACH_INCLUDERS && !patch->is_list_whole))
        VEC_EACH (path, &declared->main_files)
            source_list_add(patch, list, source_open(patch, declared, *path));
    if (declared->language == LANGUAGE_RUST)
        return;
    add_included(patch, list);
    if (reach != REACH_UNIT) {
        add_includers(patch, declared, list);
        add_included(patch, list);
    }
}

bool is_named_in(struct patch *patch, const char *path, const char *name)
{
    struct source_file file = {0};
    bool is_named =
        read_source(patch, path, &file.text) && strstr(file.text.bytes, name) &&
        tokenize(path, language_of_file(path), file.text.bytes, file.text.size, &file.tokens) &&
        mentions(&file, name);
    buffer_free(&file.text);
    tokens_free(&file.tokens);
    return is_named;
}

bool check_outsiders(struct patch *patch, const struct declaration *declared)
{
    VEC_EACH (path, &declared->main_files)
        if (**path == '/' && !source_open(patch, declared, *path) &&
            is_named_in(patch, *path, declared->name))
            return REFUSE(patch,
                          "%s uses %s too, and is outside the source root, %s; name a tree that "
                          "has both with --source-root",
                          *path, declared->name, patch->root);
    return true;
}

void rust_sources_naming(struct patch *patch, const char *name, source_list *list)
{
    VEC_EACH (file, &patch->listed)
        if (text_ends_with(file->path, ".rs") &&
            is_named_in(patch, patch_printf(patch, "%s/%s", patch->root, file->path), name))
            source_list_add(patch, list, source_in_root(patch, file->path));
}
