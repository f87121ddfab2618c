/*
 * The one seam between the recorder and the kernel: the perf system calls, and the roots of sysfs
 * and procfs. Tests put a simulated kernel behind it.
 */
#pragma once

#include <poll.h>
#include <sys/types.h>

#include "base/arch.h"
#include "base/id_list.h"
#include "perfdata/format.h"

/* The operations fail as the system calls do: -1 (`map`: NULL), and errno. */
struct system {
    void *context;
    const char *sysfs, *procfs;
    enum arch arch;
    int (*event_open)(void *context, struct event_attr *attr, int pid, int cpu, int group_fd,
                      unsigned long flags);
    void *(*map)(void *context, int fd, size_t size, uint64_t offset, bool writable);
    void (*unmap)(void *context, void *address, size_t size);
    int (*control)(void *context, int fd, unsigned long request, uintptr_t argument);
    /* `fds` also holds descriptors that are not events. */
    int (*poll)(void *context, struct pollfd *fds, size_t count, int timeout_ms);
    ssize_t (*read)(void *context, int fd, void *bytes, size_t size);
    void (*close)(void *context, int fd);
    /* The counter that traces take their timestamps from. */
    uint64_t (*counter)(void *context);
};

extern const struct system real_system;

/* Replaces `out` by a file's text, less the white space that ends it. False if it is unreadable. */
bool read_text(struct buffer *out, const char *path_format, ...) PRINTF_LIKE(2);
/* A file that holds one decimal number, or `otherwise`. */
int64_t read_number(int64_t otherwise, const char *path_format, ...) PRINTF_LIKE(2);
/* Adds the CPUs that a file lists. */
bool read_cpu_list(id_list *cpus, const char *path_format, ...) PRINTF_LIKE(2);
/* Adds N for each entry of a folder that is named `prefix` and then a number N. */
bool read_numbered_entries(id_list *ids, const char *prefix, const char *path_format, ...)
    PRINTF_LIKE(3);
/* In text of "key: value" lines, where the first such value starts; or NULL. */
const char *find_field(const char *text, const char *key);

/* The sysctl kernel.`name`. */
int64_t system_setting(const struct system *system, const char *name, int64_t otherwise);
bool system_online_cpus(const struct system *system, id_list *cpus);
/* CLOCK_MONOTONIC in nanoseconds: the clock of the samples and of the heap log. */
uint64_t monotonic_now(void);
