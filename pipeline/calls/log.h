/*
 * One thread's steps on their way into the store. They wait for the next timestamp, which gives
 * them their times, and for the returns that reveal calls from before the trace.
 */
#pragma once

#include "pipeline/calls/store.h"

struct step_log {
    block_list blocks;
    VEC(struct call_step) waiting;
    size_t timed;                      /* the first so many of those have their times */
    uint64_t branches;                 /* the caller counts them */
    uint64_t clock, branches_at_clock; /* the last timestamp, or 0 */
    uint64_t first_clock;
    uint64_t latest; /* the last time that was given out */
    double pace;     /* nanoseconds for each branch, lately */

    /* The present stretch of unbroken trace begins at a step that waits, or else at a block. */
    size_t stretch_start;
    bool is_start_stored;
    struct call_step first_step;    /* once it is stored */
    VEC(uint32_t) revealed_callers; /* innermost first */
};

/* False without memory. */
static inline bool log_step(struct step_log *log, uint32_t callee, bool leaves,
                            enum call_manner manner)
{
    return VEC_PUSH(&log->waiting, (struct call_step){.branches = log->branches,
                                                      .callee = callee,
                                                      .leaves = leaves,
                                                      .manner = (uint8_t)manner});
}

/* The latest step, if it leads into a call and can still be changed; or NULL. */
static inline struct call_step *log_last_entry(const struct step_log *log)
{
    struct call_step *last =
        log->waiting.count ? &log->waiting.items[log->waiting.count - 1] : NULL;
    return last && !last->leaves ? last : NULL;
}

/* Spreads the steps up to a later timestamp; if the thread has stood still since, at its pace. */
void log_reach_time(struct step_log *log, uint64_t time, bool has_paused);
/* Stores all that waits. */
bool log_flush(struct step_log *log, struct step_store *store, struct error *error);
/* Once no call is open: enters the revealed callers where the stretch began, and begins another. */
bool log_end_stretch(struct step_log *log, struct step_store *store, struct error *error);
void log_free(struct step_log *log);
