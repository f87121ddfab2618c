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
/* `binary` may be NULL. */
struct elf_file *locate_debug_file(struct binary_locator *locator,
                                   const struct binary_identity *identity,
                                   const struct elf_file *binary);
/* The file that dwz moved the common parts of `debug` to; `link` is what `debug` calls it. */
struct elf_file *locate_alternate(struct binary_locator *locator, const struct elf_file *debug,
                                  const char *link, const struct build_id *id);
