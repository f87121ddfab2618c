#include "base/table.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/vec.h"

/* Most keys are a word or a few, for which calling memcmp costs more than comparing. */
static inline bool is_same_key(const uint8_t *a, const uint8_t *b, size_t size)
{
    for (; size >= 8; size -= 8, a += 8, b += 8)
        if (load_u64(a) != load_u64(b))
            return false;
    return !size || memcmp(a, b, size) == 0;
}

static inline uint32_t hash_key(const struct table *table, const void *key)
{
    if (table->key_size == sizeof(uint64_t))
        return (uint32_t)hash_u64(load_u64(key));
    return (uint32_t)hash_bytes(key, table->key_size);
}

static inline void *probe(const struct table *table, const void *key, uint32_t hash, size_t *empty)
{
    size_t mask = table->slot_count - 1;
    for (size_t i = hash & mask;; i = (i + 1) & mask) {
        uint64_t slot = table->slots[i];
        if (!slot) {
            *empty = i;
            return NULL;
        }
        if (slot >> 32 == hash) {
            void *entry = table_at(table, (uint32_t)slot - 1);
            if (is_same_key(entry, key, table->key_size))
                return entry;
        }
    }
}

static bool double_slots(struct table *table)
{
    size_t count = table->slot_count ? table->slot_count * 2 : 16;
    uint64_t *slots = calloc(count, sizeof *slots);
    if (!slots)
        return false;
    for (size_t old = 0; old < table->slot_count; old++) {
        if (!table->slots[old])
            continue;
        size_t i = (table->slots[old] >> 32) & (count - 1);
        while (slots[i])
            i = (i + 1) & (count - 1);
        slots[i] = table->slots[old];
    }
    free(table->slots);
    table->slots = slots;
    table->slot_count = count;
    return true;
}

void *table_find(const struct table *table, const void *key)
{
    size_t empty;
    if (!table->count)
        return NULL;
    return probe(table, key, hash_key(table, key), &empty);
}

void *table_insert(struct table *table, const void *key, bool *added)
{
    if (table->count * 3 >= table->slot_count * 2 &&
        (table->count >= INT32_MAX || !double_slots(table)))
        return NULL;
    uint32_t hash = hash_key(table, key);
    size_t empty = 0;
    void *entry = probe(table, key, hash, &empty);
    if (added)
        *added = !entry;
    if (entry)
        return entry;
    if (table->count == table->capacity &&
        !vec_grow(&table->entries, &table->capacity, table->count + 1, table->entry_size))
        return NULL;
    entry = table_at(table, table->count++);
    memset(entry, 0, table->entry_size);
    table->slots[empty] = (uint64_t)hash << 32 | table->count;
    return memcpy(entry, key, table->key_size);
}

void table_free(struct table *table)
{
    free(table->entries);
    free(table->slots);
    *table = (struct table){.key_size = table->key_size, .entry_size = table->entry_size};
}
