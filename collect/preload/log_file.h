/* The file that every tracked process of one recording writes to. */
#pragma once

#include <stdbool.h>

#include "symbols/heap/heap_format.h"

struct log_file {
    struct heap_log_control *control; /* the first slot; NULL if nothing is being recorded */
    uint32_t slot_size; /* a copy: processes with fewer rights can write to `control` */
    struct heap_handover handover;
    atomic_int fd;
};

extern struct log_file log_file __attribute__((visibility("hidden")));

/* Finds the log through the environment. Called once. */
bool log_file_open(void);
/* A new slot, mapped so that it outlasts a kill. On failure these two stop the log for all. */
struct heap_chunk *log_file_map_slot(uint64_t *offset);
bool log_file_append(const struct heap_chunk *chunk);
void log_file_stop(void);

static inline bool log_file_has_stopped(void)
{
    return atomic_load_explicit(&log_file.control->stopped_at, memory_order_relaxed);
}

/* Whether `fd` is open on one of the two files of the handover. The program may have reused it. */
bool is_handed_over(int fd);

/* Zeroed memory from the kernel, or NULL. */
void *map_private(uint64_t size);
