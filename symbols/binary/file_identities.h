/*
 * PART_FILE_IDENTITIES: which build each mapped file held. The build-id feature goes by path alone,
 * but one path is a different file in each container, and after an upgrade. Lines of "MAJOR MINOR
 * INODE GENERATION CONTENT_HASH :BUILD_ID path", in hexadecimal.
 */
#pragma once

#include "perfdata/file.h"
#include "symbols/binary/build_id.h"

enum {
    FILE_IDENTITIES_VERSION = 1,
};

struct file_key {
    const char *path; /* interned */
    uint32_t major, minor;
    uint64_t inode, generation;
};

struct file_identity {
    struct file_key key;
    struct build_id id;
    uint64_t content_hash; /* if there is no build-id */
};

void file_identity_encode(struct buffer *out, const struct file_identity *identity);
/* Makes `identities` a table of struct file_identity, whose paths are interned in `paths`. */
bool file_identities_load(struct table *identities, struct interned *paths,
                          const struct perf_file *file, struct warnings *warnings,
                          struct error *error);
