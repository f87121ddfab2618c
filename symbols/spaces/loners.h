/* The processes that nobody can fight with: one thread, and no memory in common with a writer. */
#pragma once

#include "symbols/spaces/spaces.h"

/* Sets `is_alone`, only where the recording shows a space's whole life. False without memory. */
bool spaces_find_loners(struct spaces *spaces, const struct perf_file *file);
