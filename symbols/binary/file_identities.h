/*
 * PART_FILE_IDENTITIES: which build each mapped file held. The build-id feature goes by path alone,
 * but one path is a different file in each container, and after an upgrade. Lines of "MAJOR MINOR
 * INODE GENERATION CONTENT_HASH :BUILD_ID path", in hexadecimal. A file that was overwritten in
 * place has a further line for each later build, which begins "@TIME ".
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
    uint64_t since; /* 0 for the file's first build */
    struct build_id id;
    uint64_t content_hash; /* if there is no build-id */
};

typedef VEC(struct file_identity) file_identities; /* by key, then time */

void file_identity_encode(struct buffer *out, const struct file_identity *identity);
/* The paths are interned in `paths`. */
bool file_identities_load(file_identities *identities, struct interned *paths,
                          const struct perf_file *file, struct warnings *warnings,
                          struct error *error);
/* What the file held at `time`, or NULL. */
const struct file_identity *file_identities_find(const file_identities *identities,
                                                 const struct file_key *key, uint64_t time);
