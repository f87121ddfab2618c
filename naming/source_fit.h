/* Whether a source file is still what a binary was built from. */
#pragma once

#include "naming/namer.h"

enum source_fit {
    SOURCE_FITS,
    SOURCE_IS_NEWER, /* modified after the binary, though its lines still fit */
    SOURCE_DIFFERS,
};

struct source_lines {
    const char *recorded; /* its path in the debug information */
    int64_t modified;     /* in seconds; 0 where that says nothing, as of a copy */
    SPAN(char *) lines;   /* without their ends */
};

/*
 * GCC keeps no checksum of a source, but each row of the line table must point at a token. The unit
 * of `ip` is asked.
 */
enum source_fit namer_source_fit(struct namer *namer, uint32_t pid, uint64_t time, uint64_t ip,
                                 const struct source_lines *source);
