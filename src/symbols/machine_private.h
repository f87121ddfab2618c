/* The parts of a machine, for the files of symbols/ alone. */
#pragma once

#include "symbols/kernel.h"
#include "symbols/tasks.h"

struct machine {
    const struct perf_file *file;
    struct binaries binaries;
    struct spaces spaces;
    struct tasks tasks;
    struct kernel kernel;
};
