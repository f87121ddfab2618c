/* Finds, in recordings of other runs, the time at the findings' instructions and functions. */
#pragma once

#include "base/table.h"
#include "c2c/analysis.h"
#include "experiment/cost.h"

struct profile_map {
    struct cost_map costs;
    bool has_kernel_code;
    struct table functions, sites; /* by hashes of their names; an entry's index is the map's */
    struct table spinners;         /* the functions that were found to wait so */
};

/* Free the map either way. */
bool profile_map_make(const struct analysis *analysis, struct profile_map *map,
                      struct error *error);
void profile_map_free(struct profile_map *map);

/* Reads a timer recording, whose binaries are in the cache `binaries` if they are gone. */
bool profile_read(const struct profile_map *map, const char *path, const char *binaries,
                  struct arena *arena, struct sampled_run *trial, struct error *error);
