/*
 * The files that recorded processes map as code. Each is held open from its first sight, so that at
 * the end it can be identified, and kept if a report would not find it by its path.
 */
#pragma once

#include "collect/system.h"
#include "perfdata/writer.h"

struct mapped_binaries {
    const struct system *system;
    struct warnings *warnings;
    struct interned paths;
    struct table files;
    VEC(int) roots;              /* of the containers seen so far */
    uint64_t sampled_containers; /* set by the caller; the files of the others are not kept */
    size_t held_count;
    VEC(struct build_id_entry) build_ids;
};

void mapped_binaries_init(struct mapped_binaries *binaries, const struct system *system,
                          struct warnings *warnings);
void mapped_binaries_free(struct mapped_binaries *binaries);

struct code_origin {
    bool is_binary;     /* an ELF file holds the code */
    uint64_t container; /* a bit for the container that the file is from, or 0 */
};

/* Takes an executable mapping. False without memory. */
bool mapped_binaries_see(struct mapped_binaries *binaries, uint32_t pid,
                         const struct mmap_record *mapping, struct code_origin *origin);
/* Fills the cache (NULL: ~/.debug), writes the parts that identify binaries, sets the build-ids. */
bool mapped_binaries_finish(struct mapped_binaries *binaries, const char *cache,
                            struct perf_writer *writer, struct perf_features *features,
                            struct error *error);
