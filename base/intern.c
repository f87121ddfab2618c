#include "base/intern.h"

#include "base/hash.h"

struct entry {
    uint64_t hash;
    const void *bytes;
    size_t size;
};

const void *intern_bytes(struct interned *set, const void *bytes, size_t size)
{
    if (!set->by_hash.entry_size)
        set->by_hash = TABLE_OF(struct entry, uint64_t);
    /* Runs whose hashes collide take the following hash values. */
    for (uint64_t hash = hash_bytes(bytes, size);; hash++) {
        struct entry *entry = table_insert(&set->by_hash, &hash, NULL);
        if (!entry)
            return NULL;
        if (!entry->bytes) {
            void *copy = arena_array(&set->arena, size + 1, 1);
            entry->bytes = copy && size ? memcpy(copy, bytes, size) : copy;
            entry->size = size;
            return copy;
        }
        if (entry->size == size && (!size || memcmp(entry->bytes, bytes, size) == 0))
            return entry->bytes;
    }
}

const char *intern_string(struct interned *set, const char *text)
{
    return intern_bytes(set, text, strlen(text));
}

void interned_free(struct interned *set)
{
    arena_free(&set->arena);
    table_free(&set->by_hash);
}
