/* What the file's header says about the recording machine. */
#pragma once

#include "base/arena.h"
#include "collect/system.h"
#include "perfdata/features.h"

/*
 * Fills in all but the build-ids; what cannot be read stays absent. The map of
 * physical memory can be large, so it is read only `with_memory`. False without memory.
 */
bool host_describe(const struct system *system, bool with_memory, struct arena *arena,
                   struct perf_features *features);
