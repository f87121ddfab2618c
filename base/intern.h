/* Keeps one copy of each distinct string or byte run, so that equal ones have equal pointers. */
#pragma once

#include "base/arena.h"
#include "base/table.h"

/* All zeros is an empty set. */
struct interned {
    struct arena arena;
    struct table by_hash;
};

/* The copy is 8-byte aligned and followed by a NUL. NULL without memory. */
const void *intern_bytes(struct interned *set, const void *bytes, size_t size);
const char *intern_string(struct interned *set, const char *text);
void interned_free(struct interned *set);
