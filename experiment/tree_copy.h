/* A copy of a source tree in which a build cannot reach back into the original. */
#pragma once

#include "experiment/lab.h"

/*
 * `root` and `copy` are real paths, and `copy` does not exist yet. Sources are dated now, so that
 * the build compiles them all. What CMake configured is left out, since it names the original.
 */
bool tree_copy(struct lab *lab, const char *root, const char *copy, struct error *error);
/* What follows `root` in `path`, from its slash; NULL if the path is not `root` or below it. */
const char *path_below(const char *root, const char *path);
