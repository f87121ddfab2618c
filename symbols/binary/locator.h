/* Where binaries and their debug files are looked for. Thread-safe. */
#pragma once

#include "symbols/binary/elf_file.h"
#include "symbols/machine.h"

/* What the recording says of a binary. */
struct binary_identity {
    const char *path; /* without " (deleted)" */
    enum mapping_kind kind;
    struct build_id id;
    uint64_t content_hash; /* or 0 */
    /* Not 0 when the recording gives several build-ids for the path, and only this tells which. */
    uint64_t inode;
};

/* An archive names each file by a key and one of these. */
#define MEMBER_BINARY ".elf"
#define MEMBER_DEBUG ".debug"
#define MEMBER_SPLIT ".dwo"
#define MEMBER_PACKAGE ".dwp"
#define MEMBER_KALLSYMS ".kallsyms"

struct member_key {
    char text[56];
};

struct member_key member_key_of(const struct binary_identity *identity);

/* `file` must outlive the locator; the paths are copied. NULL without memory. */
struct binary_locator *locator_create(const struct perf_file *file,
                                      const struct symbol_paths *paths);
void locator_destroy(struct binary_locator *locator);
const struct symbol_paths *locator_paths(const struct binary_locator *locator);
/* With nothing recorded to check a file by, its date is the only sign of a rebuild. */
bool locator_is_too_new(const struct binary_locator *locator, const char *path);

/*
 * Each of these gives a file for the caller to close, or NULL. `impostor` gets the path, to be
 * freed, of the first file that was in the right place but is another build.
 */
struct elf_file *locate_binary(struct binary_locator *locator,
                               const struct binary_identity *identity, char **impostor);
/* One with DWARF, or failing that one with symbols. `binary` may be NULL. */
struct elf_file *locate_debug_file(struct binary_locator *locator,
                                   const struct binary_identity *identity,
                                   const struct elf_file *binary);

/* A binary whose DWARF refers to further files. */
struct split_owner {
    struct binary_locator *locator;
    const struct binary_identity *identity;
    const struct elf_file *file;
    const struct elf_file *debug; /* with the DWARF; it may be `file` */
};

/* Split DWARF has no build-id, so the caller tells the right file by what is in it. */
struct file_test {
    bool (*fits)(const struct elf_file *file, void *context);
    void *context;
};

/* The file that dwz moved the common parts to, by the path and the id in the link. */
struct elf_file *locate_supplement(const struct split_owner *owner,
                                   const struct binary_identity *link);
struct elf_file *locate_package(const struct split_owner *owner, struct file_test test);
/* `folder` is where the compiler ran, or NULL. Close the file before looking for the next. */
struct elf_file *locate_split_file(const struct split_owner *owner, uint64_t unit_id,
                                   const char *folder, const char *name, struct file_test test);
/* What an archive knows that file by. */
struct binary_identity split_file_identity(const struct binary_identity *binary, uint64_t unit_id);
