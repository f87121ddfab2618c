/* Where the running kernel and its modules are, so that samples in them can be named. */
#pragma once

#include "base/arena.h"
#include "base/warnings.h"
#include "collect/system.h"
#include "perfdata/writer.h"

bool kernel_image_describe(const struct system *system, struct perf_writer *writer,
                           struct warnings *warnings, struct error *error);
/* Adds the kernel's build-id to those in `features`. False without memory. */
bool kernel_image_identify(struct arena *arena, struct perf_features *features);
