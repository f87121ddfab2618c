/* What copy.c, which changes bytes in their places, shares with repack.c. */
#pragma once

#include <pthread.h>

#include "perfdata/copy.h"
#include "perfdata/read/reader.h"

#define SCRATCH_NAME "a temporary file (TMPDIR chooses its folder)"

struct perf_copy {
    const struct perf_file *file;
    /* Sparse. It has a place for every byte of every stream, and holds those of `changes`. */
    int scratch;
    uint64_t *stream_starts;
    VEC(struct region) changes;
    bool are_sorted, wipes_unread;
    pthread_mutex_t lock;
    int repacked; /* the records of the latest compressed file, or -1 */
};

bool copy_change(struct perf_copy *copy, uint32_t stream, uint64_t position, const void *bytes,
                 size_t size, struct error *error);
/* Reads as the copy has it. */
bool copy_read(struct perf_copy *copy, uint32_t stream, uint64_t position, void *bytes, size_t size,
               struct error *error);

/* Compresses a file's changed records anew into `repacked`, and mends the offsets around them. */
bool repack_records(struct perf_copy *copy, uint32_t stream, uint64_t *size, struct error *error);
