/* The public recordings, which are kept outside the project. */
#pragma once

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/unit.h"

/* Skips the test if the whole folder is missing. One missing file is for the test to fail on. */
static inline void shared_path(const char *name, char path[PATH_MAX])
{
    const char *folder = getenv("AUXC2C_SHARED");
    folder = folder ? folder : PROJECT_ROOT "/../shared";
    if (access(folder, F_OK) != 0)
        skip_because("../shared is missing");
    assert_in_range(snprintf(path, PATH_MAX, "%s/%s", folder, name), 1, PATH_MAX - 1);
}
