#include "base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BLOCK_BYTES = 64 * 1024,
    ALIGNMENT = 8,
};

struct arena_block {
    struct arena_block *next;
    alignas(ALIGNMENT) uint8_t bytes[];
};

static uint8_t *add_block(struct arena *arena, size_t size)
{
    struct arena_block *block = calloc(1, sizeof *block + size);
    if (!block)
        return NULL;
    block->next = arena->blocks;
    arena->blocks = block;
    arena->size += size;
    return block->bytes;
}

void *arena_array(struct arena *arena, size_t count, size_t item_size)
{
    size_t size;
    if (__builtin_mul_overflow(count, item_size, &size) || size > SIZE_MAX / 2)
        return NULL;
    size = align_up(max_u64(size, 1), ALIGNMENT);
    if (size > BLOCK_BYTES / 4)
        return add_block(arena, size);
    if (size > arena->left) {
        uint8_t *fresh = add_block(arena, BLOCK_BYTES);
        if (!fresh)
            return NULL;
        arena->next = fresh;
        arena->left = BLOCK_BYTES;
    }
    uint8_t *bytes = arena->next;
    arena->next += size;
    arena->left -= size;
    return bytes;
}

void *arena_copy(struct arena *arena, const void *items, size_t count, size_t item_size)
{
    void *copy = arena_array(arena, count, item_size);
    if (copy && count)
        memcpy(copy, items, count * item_size);
    return copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return arena_copy(arena, text, strlen(text) + 1, 1);
}

char *arena_strndup(struct arena *arena, const char *text, size_t limit)
{
    size_t length = strnlen(text, limit);
    char *copy = arena_array(arena, length + 1, 1);
    return copy ? memcpy(copy, text, length) : NULL;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = length < 0 ? NULL : arena_array(arena, (size_t)length + 1, 1);
    if (text) {
        va_start(arguments, format);
        vsnprintf(text, (size_t)length + 1, format, arguments);
        va_end(arguments);
    }
    return text;
}

void arena_free(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *next = arena->blocks->next;
        free(arena->blocks);
        arena->blocks = next;
    }
    *arena = (struct arena){0};
}
