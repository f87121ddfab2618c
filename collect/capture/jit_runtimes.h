/* The processes that ran generated code, and the files in which they name it. */
#pragma once

#include "collect/capture/code_capture.h"

struct jit_runtimes {
    const struct system *system;
    struct table by_pid;
};

void jit_runtimes_init(struct jit_runtimes *runtimes, const struct system *system);
void jit_runtimes_free(struct jit_runtimes *runtimes);

/* These two take hold of the files while the process lives. False without memory. */
bool jit_runtimes_add(struct jit_runtimes *runtimes, uint32_t pid);
/* A runtime announces its jitdump file by mapping it as code. */
bool jit_runtimes_see_dump(struct jit_runtimes *runtimes, uint32_t pid,
                           const struct mmap_record *mapping);

/* Writes the names of the code that was sampled. */
bool jit_runtimes_write_names(const struct jit_runtimes *runtimes, const struct code_capture *code,
                              struct perf_writer *writer, struct error *error);
