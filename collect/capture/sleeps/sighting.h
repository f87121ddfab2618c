/* One look at one thread, through procfs. The thread is never stopped, and cannot tell. */
#pragma once

#include "collect/system.h"
#include "perfdata/sleep_part.h"

/* A sleep, with the thread's stack as it is. It never reaches a file in this form. */
struct sleep_sighting {
    struct stored_sleep sleep; /* `holder` is still as the thread's pid namespace has it */
    uint64_t pc, sp;
    uint32_t wait_event; /* see postgres.h; or 0 */
    size_t word_count;
    uint64_t words[SLEEP_STACK_WORDS];
};

/* The scheduler's account of a thread. It is exact while the thread sleeps. */
struct thread_times {
    uint64_t running_ns, queued_ns; /* on a CPU, and waiting for one */
    uint64_t turns;                 /* on a CPU; 0 if the kernel keeps no account */
};

struct thread_files {
    uint32_t pid, tid;
    int syscall, schedstat; /* or -1 */
    uint64_t event_pointer; /* see postgres.h; or 0 */
};

enum thread_state {
    THREAD_AWAKE,
    THREAD_ASLEEP,
    THREAD_HIDDEN, /* there is no right to trace it, or its code is 32-bit */
    THREAD_GONE,
};

/* Sets `times`, and all of `sighting` that one look can tell, if the thread is asleep. */
enum thread_state thread_sight(const struct system *system, struct thread_files *files,
                               struct sleep_sighting *sighting, struct thread_times *times);
bool thread_read_times(const struct system *system, struct thread_files *files,
                       struct thread_times *times);
/* The part of its turns so far that ended in a sleep. It takes some microseconds to tell. */
double thread_sleepiness(const struct system *system, const struct thread_files *files);
void thread_files_close(struct thread_files *files);
