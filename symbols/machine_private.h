/* The parts of a machine, for the files of symbols/ alone. */
#pragma once

#include "symbols/heap/heap_index.h"
#include "symbols/jit/captured_code.h"
#include "symbols/jit/jit_names.h"
#include "symbols/kernel/kernel.h"
#include "symbols/spaces/inner_ids.h"
#include "symbols/spaces/tasks.h"

struct machine {
    const struct perf_file *file;
    const given_code_list *given_code; /* or NULL */
    struct binaries binaries;
    struct spaces spaces;
    struct tasks tasks;
    struct kernel kernel;
    struct heap_index heap;
    struct captured_code captured_code;
    struct jit_names jit_names;
    struct runtime_names *runtime_names;
    inner_ids inner_ids;
};
