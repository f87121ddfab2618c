/* Binary search, for any sorted sequence and any order. */
#pragma once

#include <stddef.h>

/*
 * Moves the size_t `index` up to the first item for which `is_before` is false, or to `end`.
 * `is_before` is an expression in `index`, and is false for all items after that one too.
 */
#define SEARCH_PAST(index, end, is_before)                                                         \
    do {                                                                                           \
        size_t search_low = (index), search_high = (end);                                          \
        while (search_low < search_high) {                                                         \
            (index) = search_low + (search_high - search_low) / 2;                                 \
            if (is_before)                                                                         \
                search_low = (index) + 1;                                                          \
            else                                                                                   \
                search_high = (index);                                                             \
        }                                                                                          \
        (index) = search_low;                                                                      \
    } while (0)
