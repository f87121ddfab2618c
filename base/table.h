/*
 * A hash table of structs whose first bytes are the key. Keys are compared as bytes, so they
 * must have no padding. Entries keep their order of insertion and their index, but an insertion
 * may move them: hold indexes, not pointers, across one.
 */
#pragma once

#include "base/util.h"

struct table {
    uint8_t *entries;
    size_t count, capacity;
    uint64_t *slots; /* 32 bits of hash, then index + 1; zero is empty */
    size_t slot_count;
    size_t key_size, entry_size;
};

#define TABLE_OF(entry_type, key_type)                                                             \
    ((struct table){.key_size = sizeof(key_type), .entry_size = sizeof(entry_type)})

void *table_find(const struct table *table, const void *key);
/* Finds the entry or adds one, zeroed after the key. NULL without memory. `added` may be NULL. */
void *table_insert(struct table *table, const void *key, bool *added);
/* Leaves the table empty and usable. */
void table_free(struct table *table);

static inline void *table_at(const struct table *table, size_t index)
{
    return table->entries + index * table->entry_size;
}

static inline size_t table_index(const struct table *table, const void *entry)
{
    return (size_t)((const uint8_t *)entry - table->entries) / table->entry_size;
}
