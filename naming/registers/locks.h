/* The C library's locks, which are known by the functions that take them, without debug
 * information. */
#pragma once

#include "naming/registers/walk.h"

/* Adds what the first argument points to, if the routine is such a function. */
void lock_add_argument(const struct routine *routine, struct value *value);
/* The pointer that puts the access at a known place in such a lock, or NULL. */
const struct pointer *lock_around(const struct walk_result *walk);
