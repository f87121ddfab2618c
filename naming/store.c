#include "naming/store.h"

#include <stdarg.h>
#include <stdio.h>

/* Longer names, which only deep templates and damaged files give, are cut. */
enum {
    MAX_NAME = 4096
};

static void *checked(struct name_store *store, void *memory)
{
    store->failed |= !memory;
    return memory;
}

void *store_array(struct name_store *store, size_t count, size_t item_size)
{
    return checked(store, arena_array(&store->arena, count ? count : 1, item_size));
}

void *store_copy(struct name_store *store, const void *items, size_t count, size_t item_size)
{
    return count ? checked(store, arena_copy(&store->arena, items, count, item_size)) : NULL;
}

void *store_insert(struct name_store *store, struct table *table, const void *key, bool *added)
{
    return checked(store, table_insert(table, key, added));
}

const char *store_printf(struct name_store *store, const char *format, ...)
{
    char text[MAX_NAME];
    va_list arguments;
    va_start(arguments, format);
    if (vsnprintf(text, sizeof text, format, arguments) < 0)
        text[0] = '\0';
    va_end(arguments);
    const char *kept = intern_string(&store->strings, text);
    store->failed |= !kept;
    return kept ? kept : "";
}

const char *store_text(struct name_store *store, struct buffer *text)
{
    store->failed |= text->failed;
    const char *kept = store_printf(store, "%s", buffer_text(text));
    buffer_free(text);
    return kept;
}

void store_free(struct name_store *store)
{
    arena_free(&store->arena);
    interned_free(&store->strings);
}
