/*
 * One rule for every file that auxc2c writes: what had its name is kept as NAME.old, and lends it
 * its mode. A device, a pipe or an empty file is written in place, and "-" is standard output.
 */
#pragma once

#include "base/error.h"

enum output_audience {
    OUTPUT_PRIVATE, /* for its owner alone, whatever the earlier file allowed */
    OUTPUT_ORDINARY,
};

/* A draft has no name, so nothing of it stays behind, however the process ends. */
struct output_file {
    const char *path;
    enum output_audience audience;
    int fd;
    bool is_draft;
};

/* Fails where writing would, and for a program, which no output may replace. Changes nothing. */
bool output_file_check(const char *path, struct error *error);
/* Whether writing `path` would change `input`, or a file in that folder, under any of its names. */
bool output_file_harms(const char *path, const char *input);

/* `path` must outlive the file, which must be closed whatever the result. */
bool output_file_open(struct output_file *file, const char *path, enum output_audience audience,
                      struct error *error);
/* Gives a draft its name. Writing may go on afterwards, but `fd` may have changed. */
bool output_file_publish(struct output_file *file, struct error *error);
void output_file_close(struct output_file *file);
