/*
 * PostgreSQL's backends sleep on a semaphore or latch of their own, which tells nothing of the
 * lock. But each says what it waits for, as pg_stat_activity shows it.
 */
#pragma once

#include "collect/capture/exports.h"
#include "collect/capture/sleeps/sighting.h"

enum {
    LONGEST_WAIT_EVENT = 64,
};

struct postgres_names {
    uint64_t event_pointer; /* where the process keeps the address of its wait event; or 0 */
    struct exported_symbol lock_names, lwlock_names;
};

/* False unless the record maps the code of a server that has such events. */
bool postgres_find_names(const struct system *system, const struct sideband_record *record,
                         struct postgres_names *names);
/* The thread's wait event, if that is a lock; else 0. */
uint32_t postgres_lock_event(const struct system *system, const struct thread_files *thread);
/* "LWLock:WALWrite" or "Lock:tuple"; empty where the server exports no name. */
void postgres_name_event(const struct system *system, const struct postgres_names *names,
                         const struct sleep_sighting *sighting, char name[LONGEST_WAIT_EVENT]);
