/* A folder of pprof profiles, named by their time, in which only the latest stay. */
#pragma once

#include "base/error.h"
#include "c2c/analysis.h"

struct profile_folder {
    const char *path;
    uint64_t most_profiles;
};

/* Makes the folder if it is missing, and checks that it can be written. */
bool profile_folder_prepare(const struct profile_folder *folder, struct error *error);
/* The profile gets its name only once it is whole. `end_ns` is since 1970. */
bool profile_folder_add(const struct profile_folder *folder, const struct analysis *analysis,
                        uint64_t end_ns, struct error *error);
