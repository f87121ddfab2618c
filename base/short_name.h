/* Shortens a name from a program so that its type and its field stay. */
#pragma once

#include "base/buffer.h"

/* Stands for what was left out. A page that is ASCII shows it as "~". */
#define ELLIPSIS "…"

/*
 * Appends `name`, which may have words around it, in at most `columns`, and returns all of `out`.
 * Template arguments and namespaces go first, as in "Big<…>.count"; then the middle. The result is
 * for people to read, never for code.
 */
const char *name_shorten(struct buffer *out, const char *name, size_t columns);
