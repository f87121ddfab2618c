#include "support/scratch.h"

#include <stdlib.h>

#include "base/arena.h"
#include "base/files.h"

struct scratch {
    struct arena paths;
    char *folder;
};

int scratch_setup(void **state)
{
    struct error error;
    struct scratch *scratch = calloc(1, sizeof *scratch);
    *state = scratch;
    if (scratch)
        scratch->folder = temporary_folder_create(&error);
    return scratch && scratch->folder ? 0 : -1;
}

int scratch_teardown(void **state)
{
    struct scratch *scratch = *state;
    temporary_folder_destroy(scratch->folder);
    arena_free(&scratch->paths);
    free(scratch);
    return 0;
}

const char *scratch_path(void **state, const char *name)
{
    struct scratch *scratch = *state;
    return arena_printf(&scratch->paths, "%s/%s", scratch->folder, name);
}
