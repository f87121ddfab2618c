/*
 * The memory behind all names. When it runs out, `failed` is set and stays set and the caller gets
 * NULL, as for anything unknown; the namer checks once, at the end of a question.
 */
#pragma once

#include "base/buffer.h"
#include "base/intern.h"
#include "base/vec.h"

struct name_store {
    struct arena arena;
    struct interned strings;
    bool failed;
};

void *store_array(struct name_store *store, size_t count, size_t item_size);
/* NULL for no items. */
void *store_copy(struct name_store *store, const void *items, size_t count, size_t item_size);
void *store_insert(struct name_store *store, struct table *table, const void *key, bool *added);
/* Strings are never NULL: without memory they are empty. */
const char *store_printf(struct name_store *store, const char *format, ...) PRINTF_LIKE(2);
/* Frees the buffer. */
const char *store_text(struct name_store *store, struct buffer *text);
void store_free(struct name_store *store);

#define STORE_NEW(store, type) ((type *)store_array(store, 1, sizeof(type)))
#define STORE_PUSH(store, vec, ...) ((store)->failed |= !VEC_PUSH(vec, __VA_ARGS__))
/* Moves a vector's items into the store, as `span`. */
#define STORE_KEEP(store, span, vec)                                                               \
    do {                                                                                           \
        (span)->items = store_copy(store, (vec)->items, (vec)->count, sizeof *(vec)->items);       \
        (span)->count = (span)->items ? (vec)->count : 0;                                          \
        VEC_FREE(vec);                                                                             \
    } while (0)
