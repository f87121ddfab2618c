/* What lies behind a mapping record, and which records have the same thing behind them. */
#pragma once

#include "symbols/machine.h"

/* The content of all private memory without a file: the kernel merges and renames these at will. */
#define ANONYMOUS_CONTENT 0

struct backing {
    enum mapping_kind kind;
    bool shared;
    uint64_t object;  /* the file or segment, whoever maps it */
    uint64_t content; /* the object and where it lies; a repeated announcement has the same */
};

struct backings {
    struct table inodes, ipc_namespaces;
    uint64_t first_ipc_namespace;
};

bool backings_init(struct backings *backings, const struct perf_file *file);
void backings_free(struct backings *backings);
/* Takes FORK and NAMESPACES records, in order with the mappings. These fail only without memory. */
bool backings_follow(struct backings *backings, const struct sideband_record *record);
/* `space` tells apart the address spaces, for shared memory that the record does not identify. */
bool backings_identify(struct backings *backings, const struct sideband_record *record,
                       uint64_t space, struct backing *backing);

/* The length of a recorded path without the " (deleted)" that the kernel may have added. */
size_t path_length_undeleted(const char *path);
