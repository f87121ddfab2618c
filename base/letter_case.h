/* Paths that were written on a system where the case of letters does not matter. */
#pragma once

#include <stddef.h>

/*
 * Respells each part of `path`, from byte `from` on, that names nothing but differs only in case
 * from exactly one entry of its folder.
 */
void path_match_case(char *path, size_t from);
