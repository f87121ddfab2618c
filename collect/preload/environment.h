/*
 * The two variables that bring the tracker into a process. They are taken out of its environment at
 * the start, and given to what it runs: shells and interpreters copy the environment to the heap.
 * Nothing here allocates.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "symbols/heap/heap_format.h"

#define PRELOAD_PREFIX "LD_PRELOAD="
#define HANDOVER_PREFIX HEAP_LOG_VARIABLE "="

/* The place of the last entry that starts with `prefix`, which is the one the loader takes. */
char *const *environment_find(char *const *environment, const char *prefix);
bool environment_read_handover(struct heap_handover *handover);
/* The whole entry as it was at the start, or NULL. */
const char *environment_handover_entry(void);

struct proc_path {
    char text[64];
};

/* In /proc; a `pid` of 0 is whichever process opens it. */
struct proc_path proc_path_of(uint64_t pid, uint64_t fd);
/* An empty `path` means `folder` itself, which may be any descriptor. */
bool is_handed_file(int folder, const char *path, const struct handed_file *file);
