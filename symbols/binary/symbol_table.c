#include "symbols/binary/symbol_table.h"

#include "base/search.h"

#include <string.h>

enum {
    DEEPEST_NESTING = 64,
};

static size_t underscores(const char *name)
{
    return name ? strspn(name, "_") : 0;
}

static int by_start_then_merit(const void *left, const void *right)
{
    const struct symbol_entry *a = left, *b = right;
    if (a->start != b->start)
        return compare_u64(a->start, b->start);
    if (a->size != b->size)
        return compare_u64(b->size, a->size);
    if (underscores(a->name) != underscores(b->name))
        return compare_u64(underscores(a->name), underscores(b->name));
    if (a->rank != b->rank || !a->name || !b->name)
        return compare_u64(a->rank, b->rank);
    int by_length = compare_u64(strlen(a->name), strlen(b->name));
    return by_length ? by_length : strcmp(a->name, b->name);
}

static const struct symbol_entry *covering(const struct symbol_entry *entries, size_t number,
                                           uint64_t address)
{
    for (unsigned depth = 0; number && depth < DEEPEST_NESTING; depth++) {
        const struct symbol_entry *entry = &entries[number - 1];
        if (address - entry->start < entry->size)
            return entry;
        number = entry->outer;
    }
    return NULL;
}

/* As "__read" and "read@V2" are, and the variants C1 and C2 of one constructor. */
static bool are_one_function(const char *a, const char *b)
{
    size_t same = 0;
    a += underscores(a);
    b += underscores(b);
    while (a[same] && a[same] == b[same])
        same++;
    if (strchr(".@", a[same]) && strchr(".@", b[same]))
        return true;
    return same && a[same] && b[same] && a[0] == 'Z' && strchr("CD", a[same - 1]) &&
           strcmp(a + same + 1, b + same + 1) == 0;
}

void symbol_table_finish(struct symbol_table *table)
{
    VEC_SORT(&table->entries, by_start_then_merit);
    struct symbol_entry *entries = table->entries.items;
    size_t kept = 0, count = table->entries.count;
    for (size_t i = 0, next = 0; i < count; i = next) {
        struct symbol_entry entry = entries[i];
        for (; next < count && entries[next].start == entry.start; next++)
            entry.is_folded |= next > i && entry.is_code && entries[next].size == entry.size &&
                               entry.name && entries[next].name &&
                               !are_one_function(entry.name, entries[next].name);
        const struct symbol_entry *outer = covering(entries, kept, entry.start);
        if (entry.size == 0) {
            uint64_t end = min_u64(entry.limit, next < count ? entries[next].start : UINT64_MAX);
            /* A label inside a function or a variable is not worth its name. */
            if (outer || end <= entry.start)
                continue;
            entry.size = end - entry.start;
        }
        entry.outer = outer ? (uint32_t)(outer - entries) + 1 : 0;
        entries[kept++] = entry;
    }
    table->entries.count = kept;
}

const struct symbol_entry *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
    size_t low = 0;
    SEARCH_PAST(low, table->entries.count, table->entries.items[low].start <= address);
    return covering(table->entries.items, low, address);
}

void symbol_table_free(struct symbol_table *table)
{
    VEC_FREE(&table->entries);
    arena_free(&table->names);
}
