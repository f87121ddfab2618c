/* A growing array of any type. All zeros is an empty one. */
#pragma once

#include "base/util.h"

#define VEC(type)                                                                                  \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* `items` is the address of the array's pointer. */
bool vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);
void vec_release(void *items, size_t *count, size_t *capacity);
/* qsort that accepts an empty array. */
void sort_items(void *items, size_t count, size_t size, int (*order)(const void *, const void *));

/* These two yield false when memory runs out. */
#define VEC_RESERVE(vec, wanted)                                                                   \
    ((wanted) <= (vec)->capacity ||                                                                \
     vec_grow(&(vec)->items, &(vec)->capacity, (wanted), sizeof *(vec)->items))
#define VEC_PUSH(vec, ...)                                                                         \
    (VEC_RESERVE(vec, (vec)->count + 1) &&                                                         \
     ((vec)->items[(vec)->count] = (__VA_ARGS__), (vec)->count++, true))

#define VEC_SORT(vec, order) sort_items((vec)->items, (vec)->count, sizeof *(vec)->items, order)
#define VEC_FREE(vec) vec_release(&(vec)->items, &(vec)->count, &(vec)->capacity)

/* Declares `item` as a pointer to each element of anything that has `items` and `count`. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is a name being declared */
#define VEC_EACH(item, vec)                                                                        \
    for (__typeof__(&*(vec)->items) item = (vec)->items;                                           \
         item && item < (vec)->items + (vec)->count; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* A fixed array that something else owns. */
#define SPAN(type)                                                                                 \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
    }
