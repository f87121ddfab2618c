/* What the recorder knows of one kind of runtime. */
#pragma once

#include "collect/capture/runtimes/census.h"
#include "collect/capture/runtimes/remote.h"

enum {
    MOST_EXPORTS = 24,
};

enum runtime_start {
    RUNTIME_STARTED,
    RUNTIME_NOT_YET,
    RUNTIME_UNKNOWN,
};

/* One process, as its reader gets it. */
struct runtime_process {
    struct remote remote;
    struct object_census census;
    uint64_t exports[MOST_EXPORTS]; /* the addresses of the reader's symbols */
    void *state;                    /* the reader's own */
};

struct runtime_reader {
    bool (*is_its_file)(const char *file_name);
    const char *const *symbols; /* that the file must export; ends with NULL */
    bool generates_code;        /* it is not looked at until it has run some */
    const char *name;           /* "The JVM" */
    /* Says what is lost if its symbols or structures are not as expected; NULL to say nothing. */
    const char *if_unknown;
    enum runtime_start (*start)(struct runtime_process *process);
    /* Whether a word of a sample could lead to an object, and then where. */
    bool (*follow)(const struct runtime_process *process, uint64_t word, struct clue *clue);
    /* The clues are in order, the best first. */
    void (*look)(struct runtime_process *process, struct round *round);
    /* Accepts a process that has not started. */
    void (*end)(struct runtime_process *process);
};

extern const struct runtime_reader java_reader, python_reader;
