/* What crosses the public API: sized structs and errors. */
#pragma once

#include "auxc2c/auxc2c.h"
#include "base/error.h"

/* Copies a caller's sized struct, or NULL for all defaults, into our version of it. */
bool sized_import(void *ours, size_t our_size, const void *theirs, struct error *error);
/* Fills as much of a caller's sized struct as it has, and zeroes what we do not know. */
enum auxc2c_status sized_export(void *theirs, const void *ours, size_t our_size);

/* Passes a failure on to the caller, whose `theirs` may be NULL. */
enum auxc2c_status status_of(const struct error *error, struct auxc2c_error *theirs);
