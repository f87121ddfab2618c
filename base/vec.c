#include "base/vec.h"

#include <stdlib.h>
#include <string.h>

bool vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t grown = max_u64(wanted, max_u64(4, *capacity + *capacity / 2));
    void *pointer;
    memcpy(&pointer, items, sizeof pointer);
    void *moved = reallocarray(pointer, grown, item_size);
    if (!moved)
        return false;
    memcpy(items, &moved, sizeof moved);
    *capacity = grown;
    return true; /* cppcheck-suppress memleak ; `items` holds it */
}

void vec_release(void *items, size_t *count, size_t *capacity)
{
    void *pointer;
    memcpy(&pointer, items, sizeof pointer);
    free(pointer);
    memset(items, 0, sizeof pointer);
    *count = *capacity = 0;
}

void sort_items(void *items, size_t count, size_t size, int (*order)(const void *, const void *))
{
    if (count > 1)
        qsort(items, count, size, order);
}
