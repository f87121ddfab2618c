/* Whole reads and writes, and temporary files. `name` is what a message calls the file. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Fails if the file ends first, as when it shrank after it was opened. */
bool file_read_at(int fd, const char *name, uint64_t offset, void *bytes, size_t size,
                  struct error *error);
bool file_write_all(int fd, const char *name, const void *bytes, size_t size, struct error *error);
/* Appends a file, which may be in /proc or /sys, to `out`. Fails beyond `limit` bytes. */
bool file_slurp(const char *path, size_t limit, struct buffer *out, struct error *error);
bool file_slurp_as(const char *path, const char *name, size_t limit, struct buffer *out,
                   struct error *error);
/* Opens a path that untrusted data named: -1 unless it is a regular file, and never blocks. */
int file_open_regular(const char *path);

struct descriptor_path {
    char text[32];
};

/* Leads to the file that is open as `fd`, even a nameless one. */
struct descriptor_path descriptor_path_of(int fd);

/* A nameless file in $TMPDIR that vanishes when closed, or -1. */
int temporary_file_create(struct error *error);
/* The same, where the name that it had for a moment is to be recognised. */
int temporary_file_ending_in(const char *ending, struct error *error);
/* A nameless file in memory, or -1. */
int memory_file_create(struct error *error);
/* A private folder in $TMPDIR, or NULL. */
char *temporary_folder_create(struct error *error);
/* Removes the folder with its contents and frees the name. Accepts NULL. */
void temporary_folder_destroy(char *path);
