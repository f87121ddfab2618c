#include "synth/timer/plan_cache.h"

#include <stdlib.h>

enum {
    MOST_SHARED_BYTES = 40 << 20,
    MOST_OWN_BYTES = 4 << 20,
    MOST_OWN_ENTRIES = 1 << 16,
};

struct cached_plan {
    struct code_key key;
    const struct tick_plan *plan;
};

void plan_cache_init(struct plan_cache *cache)
{
    *cache = (struct plan_cache){.lock = PTHREAD_MUTEX_INITIALIZER,
                                 .plans = TABLE_OF(struct cached_plan, struct code_key)};
}

void plan_cache_release(struct plan_cache *cache)
{
    VEC_EACH (arena, &cache->arenas) {
        arena_free(*arena);
        free(*arena);
    }
    VEC_FREE(&cache->arenas);
    table_free(&cache->plans);
    pthread_mutex_destroy(&cache->lock);
}

bool planner_init(struct planner *planner, struct plan_cache *cache, struct machine *machine)
{
    *planner = (struct planner){.cache = cache,
                                .plans = TABLE_OF(struct cached_plan, struct code_key),
                                .shared = calloc(1, sizeof *planner->shared)};
    code_reader_init(&planner->readers[0], machine);
    code_reader_init(&planner->readers[1], machine);
    planner->readers[1].arch = ARCH_I386;
    pthread_mutex_lock(&cache->lock);
    bool ok = planner->shared && VEC_PUSH(&cache->arenas, planner->shared);
    pthread_mutex_unlock(&cache->lock);
    if (!ok)
        free(planner->shared);
    return ok;
}

static void drop_own_plans(struct planner *planner)
{
    table_free(&planner->plans);
    arena_free(&planner->own);
    planner->own = (struct arena){0};
    planner->own_bytes = 0;
}

void planner_release(struct planner *planner)
{
    drop_own_plans(planner);
    code_reader_release(&planner->readers[0]);
    code_reader_release(&planner->readers[1]);
}

void planner_trim(struct planner *planner)
{
    if (planner->own_bytes > MOST_OWN_BYTES || planner->plans.count > MOST_OWN_ENTRIES)
        drop_own_plans(planner);
}

static const struct tick_plan *find_or_make(struct planner *planner, struct code_reader *reader,
                                            const struct code_key *key,
                                            const struct code_place *place)
{
    struct plan_cache *cache = planner->cache;
    pthread_mutex_lock(&cache->lock);
    struct cached_plan *entry = table_find(&cache->plans, key);
    const struct tick_plan *plan = entry ? entry->plan : NULL;
    bool has_room = cache->bytes < MOST_SHARED_BYTES;
    pthread_mutex_unlock(&cache->lock);
    if (plan)
        return plan;
    if (!has_room)
        return tick_plan_make(reader, place, &planner->own, &planner->own_bytes);

    size_t bytes = 2 * sizeof *entry;
    plan = tick_plan_make(reader, place, planner->shared, &bytes);
    pthread_mutex_lock(&cache->lock);
    entry = plan ? table_insert(&cache->plans, key, NULL) : NULL;
    if (entry)
        entry->plan = plan;
    cache->bytes += bytes;
    pthread_mutex_unlock(&cache->lock);
    return plan;
}

const struct tick_plan *planner_plan(struct planner *planner, const struct code_place *place,
                                     bool is_i386)
{
    struct code_reader *reader = &planner->readers[is_i386];
    struct code_key key = code_reader_key(reader, place);
    key.origin ^= is_i386 ? BIT(63) : 0;
    struct cached_plan *entry = table_find(&planner->plans, &key);
    if (!entry)
        entry = table_insert(&planner->plans, &key, NULL);
    if (entry && !entry->plan)
        entry->plan = find_or_make(planner, reader, &key, place);
    return entry ? entry->plan : NULL;
}
