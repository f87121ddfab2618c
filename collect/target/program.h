/* The launched program, and the signals that reach the recorder while it runs. */
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/vec.h"

enum {
    STATUS_NOT_RUNNABLE = 126,
    STATUS_NOT_FOUND = 127,
};

struct program {
    pid_t pid;   /* 0 if there is none, or it has ended */
    int status;  /* as a shell gives it */
    int channel; /* to the child until it has been released, or -1 */
    bool asked_to_end;
    bool is_apart;        /* in another session, where the terminal's keys do not reach it */
    bool takes_snapshots; /* so SIGUSR2 is for the recorder, not for the program */
    bool snapshot_asked;
    int signals; /* readable when there is something for program_handle_signals, or -1 */
    sigset_t old_mask;
    struct sigaction old_child_action;
};

#define PROGRAM_NONE ((struct program){.channel = -1, .signals = -1})

struct launch {
    char *path;
    char *const *arguments;
    VEC(char *) environment; /* "NAME=value", on top of our own */
    bool divert_output;
};

/* From now on signals wait for program_handle_signals. Needed even when nothing is launched. */
bool program_catch_signals(struct program *program, struct error *error);
/* The file that a shell would run for `name`, to be freed. On failure sets `status`. */
char *program_find(struct program *program, const char *name, struct error *error);
/* Forks a child that waits, so that events can be opened on it first. */
bool program_fork(struct program *program, const struct launch *launch, struct error *error);
/* Lets the child exec. */
bool program_release(struct program *program, const char *name, struct error *error);

/* Passes signals on, and notes the program's end. True if one asked the recorder to stop. */
bool program_handle_signals(struct program *program);
/* Sends SIGTERM; dying of it does not count as a failure. */
void program_terminate(struct program *program);
/* Waits for the end, or for `timeout_ms` if that is not negative. */
void program_wait(struct program *program, int timeout_ms);
/* Ends a child that was never released, and puts the signals back as they were. */
void program_free(struct program *program);
