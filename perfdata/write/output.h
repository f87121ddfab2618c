/* The writer's file: created safely, appended to in whole records, optionally through zstd. */
#pragma once

#include "base/error.h"
#include "perfdata/write/packer.h"

#define IN_MEMORY "the recording in memory"

struct output {
    const char *path;
    int fd;
    bool is_stream;   /* standard output, which is only appended to */
    uint64_t written; /* always the end of a record */
    bool failed;      /* a write failed; `failure` says why */
    struct error failure;
    struct buffer pending, unpacked;
    struct record_packer packer;
};

/* `path` is NULL for memory. It must outlive the output, which must be closed whatever the result.
 */
bool output_open(struct output *output, const char *path, int compression_level,
                 struct error *error);
void output_close(struct output *output);

/* Where whole records may be appended: the kernel's, which may be compressed, and the others. */
struct buffer *output_packable(struct output *output);
struct buffer *output_plain(struct output *output);
/* Does nothing unless the packer makes frames. */
void output_end_frame(struct output *output);
/* Call after appending; writes once enough has gathered. */
bool output_commit(struct output *output, struct error *error);
bool output_flush(struct output *output, struct error *error);
bool output_write_at(const struct output *output, uint64_t offset, const void *bytes, size_t size,
                     struct error *error);
