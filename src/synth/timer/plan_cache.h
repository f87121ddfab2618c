/* Plans by address, shared by all threads and scans of a recording, within a memory ceiling. */
#pragma once

#include <pthread.h>

#include "synth/timer/plan.h"

struct plan_cache {
    pthread_mutex_t lock;
    struct table plans;
    VEC(struct arena *) arenas; /* one for each planner there has been */
    size_t bytes;
};

/* One thread's way to the cache. */
struct planner {
    struct plan_cache *cache;
    struct code_reader readers[2]; /* for the machine's own code, and for 32-bit x86 on it */
    struct table plans;
    struct arena *shared; /* what it put in the cache */
    struct arena own;     /* what the cache had no room for */
    size_t own_bytes;
};

void plan_cache_init(struct plan_cache *cache);
void plan_cache_release(struct plan_cache *cache);

bool planner_init(struct planner *planner, struct plan_cache *cache, struct machine *machine);
void planner_release(struct planner *planner);
/* May drop plans that were handed out before. */
void planner_trim(struct planner *planner);
/* NULL only without memory. */
const struct tick_plan *planner_plan(struct planner *planner, const struct code_place *place,
                                     bool is_i386);
