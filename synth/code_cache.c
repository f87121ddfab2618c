#include "synth/code_cache.h"

#include <stdlib.h>

enum {
    MOST_OWN_BYTES = 4 << 20,
};

void shared_code_cache_init(struct shared_code_cache *shared, size_t most_bytes)
{
    *shared = (struct shared_code_cache){.lock = PTHREAD_MUTEX_INITIALIZER,
                                         .items = TABLE_OF(struct code_item, struct code_key),
                                         .most_bytes = most_bytes};
}

void shared_code_cache_release(struct shared_code_cache *shared)
{
    VEC_EACH (arena, &shared->arenas) {
        arena_free(*arena);
        free(*arena);
    }
    VEC_FREE(&shared->arenas);
    table_free(&shared->items);
    pthread_mutex_destroy(&shared->lock);
}

void code_cache_init(struct code_cache *cache, struct shared_code_cache *shared,
                     struct code_item *recent, size_t recent_count)
{
    *cache = (struct code_cache){.shared = shared,
                                 .recent = recent,
                                 .recent_count = recent_count,
                                 .own_items = TABLE_OF(struct code_item, struct code_key)};
}

void code_cache_release(struct code_cache *cache)
{
    table_free(&cache->own_items);
    arena_free(&cache->own_arena);
    cache->own_bytes = 0;
}

void code_cache_trim(struct code_cache *cache)
{
    if (cache->own_bytes <= MOST_OWN_BYTES)
        return;
    code_cache_release(cache);
    memset(cache->recent, 0, cache->recent_count * sizeof *cache->recent);
}

static const void *own_item(struct code_cache *cache, const struct code_key *key,
                            code_cache_maker *make, void *context)
{
    struct code_item *entry = table_insert(&cache->own_items, key, NULL);
    if (entry && !entry->item) {
        entry->item = make(context, &cache->own_arena, &cache->own_bytes);
        cache->own_bytes += 2 * sizeof *entry;
    }
    return entry ? entry->item : NULL;
}

/* Needs the lock. The arena outlives the thread's cache. */
static bool can_share(struct code_cache *cache)
{
    if (cache->shared->bytes >= cache->shared->most_bytes)
        return false;
    if (!cache->shared_arena) {
        struct arena *arena = calloc(1, sizeof *arena);
        if (arena && VEC_PUSH(&cache->shared->arenas, arena))
            cache->shared_arena = arena;
        else
            free(arena);
    }
    return cache->shared_arena != NULL;
}

const void *code_cache_find_or_make(struct code_cache *cache, const struct code_key *key,
                                    code_cache_maker *make, void *context)
{
    struct shared_code_cache *shared = cache->shared;
    if (!shared)
        return own_item(cache, key, make, context);
    pthread_mutex_lock(&shared->lock);
    struct code_item *entry = table_find(&shared->items, key);
    const void *item = entry ? entry->item : NULL;
    bool shares = !item && can_share(cache);
    pthread_mutex_unlock(&shared->lock);
    if (!shares)
        return item ? item : own_item(cache, key, make, context);

    size_t bytes = 2 * sizeof *entry;
    item = make(context, cache->shared_arena, &bytes);
    pthread_mutex_lock(&shared->lock);
    entry = item ? table_insert(&shared->items, key, NULL) : NULL;
    if (entry)
        entry->item = item;
    shared->bytes += bytes;
    pthread_mutex_unlock(&shared->lock);
    /* cppcheck-suppress returnDanglingLifetime ; the item is in the arena */
    return item;
}
