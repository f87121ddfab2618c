/*
 * Things worked out from code, by key. Threads share them up to a memory ceiling; beyond that,
 * each keeps its own for a while. An item must depend on nothing but its key.
 */
#pragma once

#include <pthread.h>

#include "base/arena.h"
#include "base/hash.h"
#include "base/table.h"
#include "base/vec.h"

/* Equal keys mean equal code, so what was decoded for one serves the other. */
struct code_key {
    uint64_t origin; /* the binary, or a hash of the code where there is none */
    uint64_t start, ip;
};

struct shared_code_cache {
    pthread_mutex_t lock;
    struct table items;
    VEC(struct arena *) arenas; /* one for each thread that has added to it */
    size_t bytes, most_bytes;
};

struct code_item {
    struct code_key key;
    const void *item;
};

/* One thread's cache. */
struct code_cache {
    struct shared_code_cache *shared; /* may be NULL */
    struct arena *shared_arena;
    struct code_item *recent;
    size_t recent_count;
    struct table own_items;
    struct arena own_arena;
    size_t own_bytes;
};

void shared_code_cache_init(struct shared_code_cache *shared, size_t most_bytes);
void shared_code_cache_release(struct shared_code_cache *shared);

/* `recent` is zeroed room for a power of two of items, and outlasts the cache. */
void code_cache_init(struct code_cache *cache, struct shared_code_cache *shared,
                     struct code_item *recent, size_t recent_count);
void code_cache_release(struct code_cache *cache);
/* Drops the thread's own items if they have grown large. */
void code_cache_trim(struct code_cache *cache);

/* Makes an item in the arena and adds its size to `bytes`. NULL only without memory. */
typedef const void *code_cache_maker(void *context, struct arena *arena, size_t *bytes);

/* code_cache_get, for what is not among the recent items. */
const void *code_cache_find_or_make(struct code_cache *cache, const struct code_key *key,
                                    code_cache_maker *make, void *context);

static inline const void *code_cache_get(struct code_cache *cache, const struct code_key *key,
                                         code_cache_maker *make, void *context)
{
    uint64_t hash = hash_combine(key->origin + key->start, key->ip);
    struct code_item *recent = &cache->recent[(hash >> 32) & (cache->recent_count - 1)];
    if (UNLIKELY(!recent->item || recent->key.ip != key->ip || recent->key.start != key->start ||
                 recent->key.origin != key->origin)) {
        recent->item = code_cache_find_or_make(cache, key, make, context);
        recent->key = *key;
    }
    return recent->item;
}
