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

enum {
    SNAPSHOT_PERIOD =
        97, /* in steps of a thread; a prime, so that no short loop keeps step with it */
    SNAPSHOT_REGISTERS = 0xff03ff,
};

/* What a sample would hold. */
struct stepped_snapshot {
    uint64_t number;        /* in its thread, from 1 */
    uint64_t registers[18]; /* those of SNAPSHOT_REGISTERS */
    uint8_t stack[256];
};

struct step {
    uint64_t ip, next;
    uint64_t value;  /* the address of its explicit access, or 0; a PTWRITE's payload */
    uint64_t source; /* that of a string instruction's other access */
    const struct stepped_snapshot *after; /* or NULL */
    uint32_t thread;                      /* an index into `tids` */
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
    uint64_t forked;    /* a bit for each of them that is a process of its own */
    VEC(struct stepped_mapping) mappings;
    struct arena arena;
};

/* Unless `from_entry`, the program runs freely up to its first int3. It is stepped to its end. */
bool stepped_run_record(struct stepped_run *run, char *const *command, bool from_entry,
                        struct error *error);

static inline uint32_t stepped_pid(const struct stepped_run *run, size_t thread)
{
    return run->tids.items[run->forked & BIT(thread) ? thread : 0];
}

void stepped_run_free(struct stepped_run *run);
