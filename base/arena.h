/* Many small allocations that die together. All zeros is an empty arena. Not thread-safe. */
#pragma once

#include "base/util.h"

struct arena {
    struct arena_block *blocks;
    size_t left;
    uint8_t *next;
    size_t size; /* of all blocks */
};

/* All of these return NULL only when memory runs out. New memory is zeroed. */
void *arena_array(struct arena *arena, size_t count, size_t item_size);
void *arena_copy(struct arena *arena, const void *items, size_t count, size_t item_size);
char *arena_strdup(struct arena *arena, const char *text);
/* Stops at a NUL or after `limit` bytes. */
char *arena_strndup(struct arena *arena, const char *text, size_t limit);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);
void arena_free(struct arena *arena);

#define ARENA_NEW(arena, type) ((type *)arena_array(arena, 1, sizeof(type)))
