/*
 * A trace's calls in time. Each thread is a sequence of steps, into and out of calls, which nest
 * like brackets; a step is known by its position in that sequence. The steps lie packed in a
 * temporary file, and only those that are asked for are unpacked. For one thread at a time.
 */
#pragma once

#include "synth/recording.h"

#define NO_STEP UINT64_MAX

enum callee_kind {
    CALLEE_FUNCTION,
    CALLEE_PAUSE, /* the thread is in the kernel, off the CPU, or in code that is filtered out */
    CALLEE_GAP,   /* trace was lost, or could not be decoded */
};

/* What a call is a call of. Its texts come from outside. */
struct callee {
    const char *name;   /* equal names have equal pointers */
    const char *binary; /* its path, or NULL */
    uint64_t offset;    /* which tells namesakes apart */
    enum callee_kind kind;
    uint32_t pid; /* with `time` and `address`, where it first ran */
    uint64_t time, address;
};

/* How a call began or ended. */
enum call_manner {
    MANNER_PLAIN,
    MANNER_TAIL_CALL,
    MANNER_UNWOUND, /* left by longjmp, an exception or a change of stacks */
    MANNER_UNSEEN,  /* outside the trace; the time is that of its edge */
};

struct call_step {
    uint64_t time;        /* between timestamps, estimated; without any, `branches` */
    uint64_t branches;    /* that the thread has taken so far */
    uint64_t calls, gaps; /* that it has entered, this step included */
    uint32_t callee;
    uint32_t depth; /* of the call; 0 for the outermost */
    bool leaves;
    uint8_t manner;
};

struct traced_thread {
    uint32_t pid, tid;
    uint32_t cpu;     /* of an idle task, or where threads are not known; else UNKNOWN_ID */
    const char *comm; /* or NULL */
    uint64_t steps;   /* at least 2 */
    uint64_t first_time, last_time, branches, calls, gaps;
};

struct call_tree {
    VEC(struct traced_thread) threads; /* by their first times */
    bool has_time;
    uint64_t first_time, last_time, branches, calls, gaps;
    struct scan_counts counts;
    struct callees *callees;
    struct step_store *store;
};

/* Decodes the whole trace once. The tree must not outlive the recording. */
struct call_tree *call_tree_build(struct recording *recording, struct error *error);
void call_tree_destroy(struct call_tree *tree);
/* A step that cannot be read back comes as zeros, and this says why. */
bool call_tree_check(const struct call_tree *tree, struct error *error);

/* From the trace's start; steps before any timestamp are at 0. */
static inline uint64_t call_tree_elapsed(const struct call_tree *tree, uint64_t time)
{
    return time - min_u64(time, tree->first_time);
}

/* For a thread without an id or a name: "idle on CPU 3". Appends, and returns the whole text. */
const char *traced_thread_role(struct buffer *out, const struct traced_thread *thread);

size_t call_tree_callee_count(const struct call_tree *tree);
const struct callee *call_tree_callee(const struct call_tree *tree, uint32_t index);

/* `position` is below the thread's `steps`. Those below give NO_STEP where there is none. */
struct call_step call_tree_step(struct call_tree *tree, size_t thread, uint64_t position);
/* The other end of the step's call, which always has one. */
uint64_t call_tree_partner(struct call_tree *tree, size_t thread, uint64_t position);
/* The step into the call around the step's own. */
uint64_t call_tree_caller(struct call_tree *tree, size_t thread, uint64_t position);
/* The step into the innermost call that is open just after the step. */
uint64_t call_tree_open_call(struct call_tree *tree, size_t thread, uint64_t position);
/* The last step that is no later than `time`, or else the first. */
uint64_t call_tree_step_at(struct call_tree *tree, size_t thread, uint64_t time);
/* The same, but as times are rough, a step nearby after which the function around `ip` runs. */
uint64_t call_tree_step_in(struct call_tree *tree, size_t thread, uint64_t time, uint64_t ip);
/*
 * The nearest step from `*position` on, in the direction of `stride` (1 or -1), into a callee for
 * which `wanted` is set. Fails if the progress callback cancels.
 */
bool call_tree_find(struct call_tree *tree, size_t thread, const bool *wanted, int stride,
                    uint64_t *position, const struct progress *progress, struct error *error);
