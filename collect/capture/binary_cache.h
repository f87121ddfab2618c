/* Keeps binaries and their debug files in a cache laid out as perf's ~/.debug is. */
#pragma once

#include <limits.h>
#include <time.h>

#include "base/warnings.h"
#include "symbols/binary/build_id.h"

/* Descriptors are -1 where there is no such file. */
struct held_binary {
    const char *path; /* as recorded */
    struct build_id id, alternate_id;
    uint64_t content_hash; /* set by the holder, if there is no build-id */
    uint64_t size;
    struct timespec written; /* these two as they were at first sight */
    int fd;
    int debug_fd, alternate_fd; /* its separate debug file, and the one that dwz split off */
};

/* Takes over `fd`. Debug files are looked for under `root`, a container's, unless that is -1. */
void held_binary_init(struct held_binary *held, const char *path, int fd, int root);
void held_binary_close(struct held_binary *held);
/* A file that is overwritten in place is lost even to those who hold it open. */
bool held_binary_has_changed(const struct held_binary *held);

struct binary_cache {
    char folder[PATH_MAX]; /* empty if there is none */
    struct warnings *warnings;
    time_t began;
    uint64_t copied_bytes;
    bool has_new_spares, has_warned;
};

/* `folder` is NULL for ~/.debug. */
void binary_cache_init(struct binary_cache *cache, const char *folder, struct warnings *warnings);
/* Keeps for good what is not to be found by its path on this machine. Warns if it cannot. */
void binary_cache_keep_if_lost(struct binary_cache *cache, const struct held_binary *held);
/* Keeps the binary, if that is cheap, until newer ones push it out. */
void binary_cache_keep_spare(struct binary_cache *cache, const struct held_binary *held);
/* Does that pushing. */
void binary_cache_trim(const struct binary_cache *cache);
