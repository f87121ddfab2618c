/* The fuzz targets. Each takes any bytes, and must neither crash, leak nor take long. */
#pragma once

#include <stdio.h>

#include "base/util.h"

typedef void fuzz_fn(const uint8_t *bytes, size_t size);

/* Ends the program if there is no such target. The name is also that of its folder of seeds. */
fuzz_fn *fuzz_target_named(const char *name);

/* The first byte chooses what is done with the recording, or archive, that follows. */
fuzz_fn fuzz_recording;
/* Likewise for the files of a CoreSight snapshot, with "\n=====\n" between them. */
fuzz_fn fuzz_snapshot;
/* The first byte chooses the heap log or another of our own parts of a recording. */
fuzz_fn fuzz_part;

/*
 * Call once. From then on the paths in an input lead only to files below `folder`, which also takes
 * the temporary files.
 */
void sandbox_enter(const char *folder);
/* The path of `name` in this process's own folder; valid until the next call. */
const char *sandbox_path(const char *name);
/* Writes that file, and returns its path. */
const char *sandbox_write(const char *name, const void *bytes, size_t size);
/* An output whose reader leaves after a while, as a short trace can stand for endless text. */
FILE *sandbox_output(void);

/* Aborts, which a fuzzer takes as a fault, unless `holds`. */
void fuzz_require(bool holds, const char *what);
