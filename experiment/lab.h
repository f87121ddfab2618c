/*
 * Runs other programs out of sight: in a process group of their own, with their output in a log.
 * While a lab is open, a signal that would end us ends the program instead and fails the run, so
 * that the scratch folder is always removed.
 */
#pragma once

#include <sched.h>
#include <signal.h>
#include <sys/types.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "collect/request.h"

struct lab_observer {
    /* What happens next. A passing step may be overwritten by the one after it. */
    void (*tell)(void *context, const char *step, bool is_passing);
    void *context;
};

struct lab {
    char *folder;
    const char *log, *recording, *binaries; /* paths in the folder */
    struct lab_observer observer;
    off_t input_start; /* where each run reads our standard input from; -1 if that is no file */
    sigset_t endings, old_mask;
    struct sigaction old_child_action;
    int ending_signal;
    bool has_failed_run; /* so the log tells why */
    struct arena arena;
};

struct lab_run {
    const char *what;       /* for messages: "the build" */
    char *const *arguments; /* ends with NULL */
    const char *folder;     /* NULL for ours */
    /* Records the program to the lab's recording, with these options; or NULL. */
    const struct record_request *request;
    const cpu_set_t *cpus; /* that its threads are kept on; or NULL */
    double limit;          /* seconds, or 0 */

    double wall; /* the results */
    bool is_over_limit;
};

/* Where standard input stands, if it is a file that can be read again; else -1. */
off_t lab_input_position(void);
/* Close the lab either way. */
bool lab_open(struct lab *lab, struct lab_observer observer, off_t input_start,
              struct error *error);
/* Appends the end of a failed run's output to `output`. A signal that came takes effect here. */
void lab_close(struct lab *lab, struct buffer *output);

/* Fails unless the program ends with status 0, or is ended at its limit. */
bool lab_run(struct lab *lab, struct lab_run *run, struct error *error);
/* Fails once a signal has asked us to end. */
bool lab_may_go_on(struct lab *lab, struct error *error);
void lab_tell(const struct lab *lab, bool is_passing, const char *format, ...) PRINTF_LIKE(3);
