/* Binaries that stay open from one recording of a machine to the next. For one thread at a time. */
#pragma once

#include "symbols/kernel/kernel.h"

/* All zeros is an empty one. */
struct shelf {
    struct perf_file *host; /* no records, only what the first recording said of the machine */
    struct binaries binaries;
    struct kernel_list kallsyms;
    /* What later layers have learnt of them. The owner sets and frees these. */
    struct module_set *modules;
    struct plan_store *plans;
};

/* For each recording that is to use it. */
bool shelf_take_in(struct shelf *shelf, const struct perf_file *file,
                   const struct symbol_paths *paths, struct error *error);
void shelf_free(struct shelf *shelf);
/* Whether most of what it holds is of no use to this machine, and too much to keep. */
bool shelf_is_cluttered(const struct shelf *shelf, const struct machine *machine);
