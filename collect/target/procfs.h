/* Running processes as procfs shows them. They may exit at any moment, which is no error. */
#pragma once

#include <time.h>

#include "base/error.h"
#include "collect/system.h"
#include "perfdata/sideband.h"

struct task_status {
    uint32_t pid, parent;
    uint32_t inner_pid, inner_tid; /* in its own pid namespace; UNKNOWN_ID if that is ours */
    uint32_t uid;
    bool has_exited; /* every thread, though it has not been waited for */
};

bool procfs_task_status(const struct system *system, uint32_t pid, uint32_t tid,
                        struct task_status *status);
/* The process's NAMESPACES record. */
bool procfs_namespaces(const struct system *system, uint32_t pid, struct sideband_record *record);
/* When it started, in clock ticks since boot; 0 if it has exited. */
uint64_t procfs_start_time(const struct system *system, uint32_t pid);
/* Such a time by the wall clock. */
time_t procfs_start_date(uint64_t start_time);

/* Nanoseconds. */
struct cpu_times {
    uint64_t user, kernel;
};

/* Of all its threads, and of the children that it has waited for. */
bool procfs_cpu_times(const struct system *system, uint32_t pid, struct cpu_times *times);
/* Zero for a thread that has gone. */
struct cpu_times procfs_thread_times(const struct system *system, uint32_t tid);

struct machine_times {
    struct cpu_times busy;
    uint64_t stolen; /* by a hypervisor */
};

/* Of these CPUs, or of all if there are none. */
struct machine_times procfs_machine_times(const struct system *system, const id_list *cpus);

/* The pid, or if the main thread has exited and so shows nothing of the process, another's id. */
uint32_t procfs_live_thread(const struct system *system, uint32_t pid);
/* Whether a process uses the address space of the other thread. */
bool procfs_shares_memory(const struct system *system, uint32_t pid, uint32_t other);

/* Replaces `text` by the list of its mappings. False if that cannot be read. */
bool procfs_read_mappings(const struct system *system, uint32_t pid, struct buffer *text);
/* Takes the next from the list; its path points into the text. */
bool procfs_next_mapping(char **rest, struct mmap_record *mapping);
struct sideband_record procfs_mapping_record(uint32_t pid, const struct mmap_record *mapping);

struct sideband_sink {
    bool (*take)(void *context, const struct sideband_record *record, struct error *error);
    void *context;
};

/* The records that the kernel would have given, had the recording begun before the process did. */
bool procfs_snapshot(const struct system *system, uint32_t pid, const struct sideband_sink *sink,
                     struct error *error);
