/* The file that every tracked process of one recording writes to. */
#pragma once

#include <stdbool.h>

#include "symbols/heap/heap_format.h"

/* The file's first slot, mapped; NULL if this process is not being recorded. Thread-safe. */
struct heap_log_control *log_file_open(void);
/* A new slot, mapped so that it outlasts a kill. On failure these two stop the log for all. */
struct heap_chunk *log_file_map_slot(uint64_t *offset);
bool log_file_append(const struct heap_chunk *chunk);
void log_file_unmap_slot(struct heap_chunk *chunk);
void log_file_stop(void);

/* Zeroed memory from the kernel, or NULL. */
void *map_private(uint64_t size);
