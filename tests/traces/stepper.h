/*
 * Runs an x86-64 program one instruction at a time under ptrace, and notes what ran. PTWRITE and
 * transactions are emulated, so they need no CPU that has them.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "perfdata/sideband.h"

enum step_kind {
    STEP_PLAIN,
    STEP_CONDITIONAL,
    STEP_JUMP,
    STEP_CALL,
    STEP_RETURN,
    STEP_INDIRECT_JUMP,
    STEP_INDIRECT_CALL,
    STEP_SYSCALL,
    STEP_PTWRITE,
    STEP_XBEGIN,
    STEP_XEND,
    STEP_XABORT,
};

struct step {
    uint64_t ip, next;
    uint64_t value;  /* the address of its explicit access, or 0; a PTWRITE's payload */
    uint32_t thread; /* an index into `tids` */
    uint8_t kind, length;
    bool stores;
};

struct stepped_mapping {
    size_t step; /* the first that ran with it in place */
    struct mmap_record mmap;
};

/* All zeros is an empty one. */
struct stepped_run {
    VEC(struct step) steps;
    VEC(uint32_t) tids; /* the first is the pid */
    VEC(struct stepped_mapping) mappings;
    struct arena arena;
};

/* The program runs freely up to its first int3, and is stepped from there to its end. */
bool stepped_run_record(struct stepped_run *run, char *const *command, struct error *error);
void stepped_run_free(struct stepped_run *run);
