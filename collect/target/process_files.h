/* Opens files as another process sees them. Each function gives a descriptor, or -1. */
#pragma once

#include "collect/system.h"
#include "perfdata/sideband.h"

/* The process's root folder, which stays usable after the process has gone. */
int process_root_open(const struct system *system, uint32_t pid);
/* Symbolic links do not lead out of `root`. */
int folder_open_in_root(int root, const char *path);
/* The same for a regular file, to read. */
int file_open_in_root(int root, const char *path);

/* `fd` if it is the file that was mapped; otherwise closes it. Accepts -1. */
int keep_if_mapped(int fd, const struct mmap_record *mapping);
/* The file behind one of a living process's mappings, even if it has been deleted or replaced. */
int mapped_file_open(const struct system *system, uint32_t pid, const struct mmap_record *mapping);
