/* Reads back what `report --json` wrote. */
#pragma once

#include "c2c/diff.h"

/* Whether `path` is a regular file that starts like JSON. */
bool is_saved_report(const char *path);
/* `digest` starts as zeros; free it either way. */
bool digest_of_saved_report(const char *path, struct digest *digest, struct error *error);
