/*
 * A copy of a recording with some bytes changed. It keeps the original's form, so a reader cuts it
 * into the same chunks. Only what changes takes room, in a nameless file.
 */
#pragma once

#include "perfdata/file.h"

struct perf_copy;

struct file_piece {
    int fd;
    uint64_t offset, size;
};

typedef VEC(struct file_piece) file_pieces;

struct perf_copy *perf_copy_create(const struct perf_file *file, struct error *error);
/* Accepts NULL. */
void perf_copy_destroy(struct perf_copy *copy);

/* Each record must keep its size. Thread-safe. */
bool perf_copy_replace_chunk(struct perf_copy *copy, const struct perf_chunk *chunk,
                             const uint8_t *bytes, struct error *error);
/* After the chunks: wipes what lies beyond damage or a cut, where no reader can see what it is. */
bool perf_copy_wipe_unread(struct perf_copy *copy, struct error *error);
/* After the chunks: wipes the arguments of the recorded program from the command line. */
bool perf_copy_wipe_arguments(struct perf_copy *copy, struct error *error);

/* One file, or those of the directory form: `data`, `data.0`, ... */
size_t perf_copy_file_count(const struct perf_copy *copy);
/* Appends the pieces that make up one of them. They last until the next call. */
bool perf_copy_pieces(struct perf_copy *copy, size_t index, file_pieces *pieces,
                      struct error *error);
