/*
 * The target's threads, and how long each has slept on what. A look only finds the cause. The time
 * comes from the scheduler: all that the thread has slept since it was last found asleep.
 */
#pragma once

#include "collect/capture/sleeps/sighting.h"

/* A process that has begun, has started or lost a thread, or turns out to be PostgreSQL. */
struct process_news {
    uint32_t pid;
    uint32_t ended_tid; /* or 0 */
    uint64_t ended_at;
    bool is_old;            /* it ran before the recording did */
    uint64_t event_pointer; /* see postgres.h; or 0 */
    bool is_spawning;       /* it may soon start more threads */
};

/* What some looks have found. */
struct look_results {
    VEC(struct sleep_sighting) sightings; /* their holders are known threads, or 0 */
    uint32_t watched, refused;
    bool failed; /* for want of memory */
};

struct sleepers {
    const struct system *system;
    const id_list *only_tids;    /* or NULL */
    VEC(struct sleeper) threads; /* by tid */
    VEC(struct listed_process) listed;
    id_list tids;            /* scratch */
    size_t most_open;        /* threads whose files stay open */
    uint64_t look, previous; /* when the last two began */
};

void sleepers_init(struct sleepers *sleepers, const struct system *system,
                   const id_list *only_tids);
void sleepers_free(struct sleepers *sleepers);
/* False without memory. */
bool sleepers_hear(struct sleepers *sleepers, const struct process_news *news);
/* The last look also gives up the sleeps that are still going on. */
void sleepers_look(struct sleepers *sleepers, bool is_last, struct look_results *results);
