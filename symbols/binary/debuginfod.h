/* Downloads by build-id, only if DEBUGINFOD_URLS is set. */
#pragma once

#include "perfdata/features.h"

enum debuginfod_file {
    DEBUGINFOD_EXECUTABLE,
    DEBUGINFOD_DEBUG_FILE,
};

/* NULL without memory. */
struct debuginfod *debuginfod_create(void);
void debuginfod_destroy(struct debuginfod *debuginfod);
/* The path, to be freed, of the file in the client's cache; or NULL. Thread-safe. */
char *debuginfod_fetch(struct debuginfod *debuginfod, const struct build_id *id,
                       enum debuginfod_file what);
