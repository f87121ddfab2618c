/* Where the running kernel and its modules lie, for a recording that samples their code. */
#pragma once

#include "base/warnings.h"
#include "collect/system.h"
#include "perfdata/writer.h"
#include "symbols/kernel/kallsyms.h"

#define KERNEL_NAME "[kernel.kallsyms]"

/* Goes through /proc/kallsyms until `take` returns false. The kernel makes each line on demand. */
void kernel_each_symbol(const struct system *system,
                        bool (*take)(void *context, const struct kallsyms_line *symbol),
                        void *context);

bool kernel_build_id(const struct system *system, struct build_id *id);

/* Writes their mappings, or says in `warnings`, if not NULL, that the kernel hides them. */
bool kernel_image_describe(const struct system *system, struct perf_writer *writer,
                           struct warnings *warnings, struct error *error);
