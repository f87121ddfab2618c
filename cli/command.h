/*
 * A command declares its options once, in a table. Parsing, --help, the suggestion for a mistyped
 * option, the man pages and shell completion all come from that table.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define USUAL_RECORDING "perf.data"

enum exit_status {
    EXIT_DONE = 0,
    EXIT_FOUND = 1, /* --fail-on was met, or diff found something worse or new */
    EXIT_TROUBLE = 2,
    EXIT_BLIND = 3, /* a verdict was asked of a recording that could not have shown contention */
};

enum option_type {
    OPTION_FLAG,          /* bool */
    OPTION_COUNT,         /* unsigned: how often it was given */
    OPTION_TEXT,          /* const char * */
    OPTION_OPTIONAL_TEXT, /* const char *: "" without a value */
    OPTION_TEXT_LIST,     /* struct text_list: each time it was given */
    OPTION_NUMBER,        /* uint64_t from 1, since 0 stands for "not given" */
    OPTION_NUMBER_OR_MAX, /* the same, or UINT64_MAX for "max" */
    OPTION_ANY_NUMBER,    /* uint64_t */
    OPTION_SECONDS,       /* double, not negative; it may be typed with a unit */
    OPTION_DURATION,      /* the same, above 0 */
    /* The rest name files, and cli/named_files.h checks them. All but the last are const char *. */
    OPTION_PATH,          /* a file or pipe to read */
    OPTION_RECORDING,     /* one to read; NULL stands for USUAL_RECORDING */
    OPTION_NEW_RECORDING, /* one to write; likewise */
    OPTION_OUTPUT,        /* a file to write, through base/output_file.h */
    OPTION_FOLDER,        /* one that exists */
    OPTION_CACHE,         /* a folder that may not exist yet */
    OPTION_TEXT_FILES,    /* struct text_files: each one given, already read */
};

enum {
    MOST_REPEATS = 64,
};

struct text_list {
    const char *items[MOST_REPEATS];
    size_t count;
};

struct text_file {
    const char *path;
    struct buffer text;
};

struct text_files {
    struct text_file items[MOST_REPEATS];
    size_t count;
};

struct option_spec {
    const char *name; /* without the dashes; NULL ends a table */
    char letter;      /* or 0 */
    enum option_type type;
    size_t offset;          /* of the value in the group's struct */
    const char *value_name; /* "FILE", or the choices as "a|b|c" */
    const char *help;
};

/* Options that several commands share are one group, with one struct for their values. */
struct option_group {
    const char *title;
    const struct option_spec *options; /* NULL ends a list of groups */
    size_t offset;                     /* of the group's struct in the command's */
};

struct command {
    const char *name;
    const char *operands;              /* "BEFORE AFTER", "-- CMD...", or NULL if it takes none */
    const char *summary;               /* one line */
    const char *description;           /* paragraphs, separated by an empty line */
    const char *examples;              /* lines: "# what it does", then the command */
    const struct option_group *groups; /* where a letter repeats, the earlier group has it */
    size_t values_size;                /* of the command's struct, which starts as zeros */
    bool runs_program;                 /* the first operand ends the options */
    /* `operands` ends with NULL. Returns the exit status. */
    int (*run)(void *values, char **operands);
};
