/* A file that a user named. A pipe is copied once, so that readers may open and seek at will. */
#pragma once

#include "base/buffer.h"
#include "base/progress.h"

/* All zeros is a closed one. */
struct input_file {
    const char *name; /* for messages */
    char *path;       /* to open */
    int fd;           /* what `path` leads to, if `is_stream` */
    bool is_stream;
};

struct input_kind {
    uint64_t most_bytes;
    /* Asked of the start of a long pipe, so that an endless wrong one cannot fill the disk. */
    bool (*may_be)(const char *path);
};

/*
 * `path` may be "-" and must outlive the input, which must be closed whatever the result. A path
 * that leads nowhere is passed on, for its reader to explain.
 */
bool input_file_open(struct input_file *input, const char *path, struct input_kind kind,
                     const struct progress *progress, struct error *error);
void input_file_close(struct input_file *input);

/* Appends the whole of an input that has to be UTF-8 text. */
bool input_file_read_text(const struct input_file *input, size_t most_bytes, struct buffer *text,
                          struct error *error);
