/* Telling one build of a binary from another: by its build-id or, lacking one, its contents. */
#pragma once

#include "base/buffer.h"
#include "perfdata/features.h"

struct build_id_text {
    char hex[41];    /* of the first 20 bytes, which name it in archives and in perf's cache */
    char whole[129]; /* which names it for debuginfod and in /usr/lib/debug */
};

/*
 * Old recordings pad a short id with zeros; that makes no difference to either of these. Only the
 * first 20 bytes are compared.
 */
bool build_id_equal(const struct build_id *a, const struct build_id *b);
struct build_id_text build_id_text(const struct build_id *id);
struct build_id build_id_from(const void *bytes, size_t size);

/* These are false, and leave an empty id, if there is none. */
bool build_id_of_fd(int fd, struct build_id *id);
bool build_id_of_file(const char *path, struct build_id *id);
bool build_id_of_image(const void *elf, size_t size, struct build_id *id);
bool build_id_of_note_file(const char *path, struct build_id *id);
bool build_id_of_running_kernel(struct build_id *id);

/* This process's vDSO as an ELF image, or NULL. */
const void *own_vdso(size_t *size);

/*
 * PART_CONTENT_HASHES is text: for each binary without a build-id, 16 hex digits, a space, the
 * recorded path and a NUL.
 */
enum {
    CONTENT_HASHES_VERSION = 1,
};

/* In place of a hash, of a file that was gone or overwritten before the recorder could read it. */
#define CONTENT_UNKNOWN 2

/* Odd; or 0 if the file cannot be read. */
uint64_t content_hash_of_fd(int fd);
void content_hashes_append(struct buffer *part, const char *recorded_path, uint64_t hash);
