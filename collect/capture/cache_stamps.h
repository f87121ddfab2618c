/*
 * Bounds the spare copies in the build-id cache. Each has a stamp beside it, whose date is that of
 * its last use; a file without one is perf's, the user's, or the only copy, and is never removed.
 */
#pragma once

#include <stdbool.h>
#include <time.h>

void cache_stamp_add(const char *path);
/* False if the file has none. */
bool cache_stamp_renew(const char *path);
void cache_stamp_remove(const char *path);
/* Removes the copies that are over the bound, the longest unused first, but none used `since`. */
void cache_evict(const char *folder, time_t since);
