/* Keeps binaries and their debug files in a cache laid out as perf's ~/.debug is. */
#pragma once

#include "base/warnings.h"
#include "symbols/binary/build_id.h"

/* Descriptors are -1 where there is no such file. */
struct held_binary {
    const char *path; /* as recorded */
    struct build_id id, alternate_id;
    uint64_t content_hash; /* set by the holder, if there is no build-id */
    int fd;
    int debug_fd, alternate_fd; /* its separate debug file, and the one that dwz split off */
};

/* Takes over `fd`. Debug files are looked for under `root`, a container's, unless that is -1. */
void held_binary_init(struct held_binary *held, const char *path, int fd, int root);
void held_binary_close(struct held_binary *held);

struct binary_cache {
    const char *folder; /* NULL for ~/.debug */
    struct warnings *warnings;
    uint64_t copied_bytes;
    bool has_warned;
};

/* Copies in what is not to be found by its path on this machine. Warns if it cannot. */
void binary_cache_keep(struct binary_cache *cache, const struct held_binary *held);
