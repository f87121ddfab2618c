/*
 * The files that recorded processes map as code. Each is held open from its first sight, so that it
 * can be identified, and kept in case a report does not find it by its path.
 */
#pragma once

#include "collect/capture/binary_cache.h"
#include "collect/system.h"
#include "perfdata/writer.h"

#define NO_BUILD UINT32_MAX

struct mapped_binaries {
    const struct system *system;
    struct perf_writer *writer;
    struct binary_cache cache;
    uint64_t began; /* set by the caller, if the records' clock is ours; else 0 */
    struct interned paths;
    struct table files;
    VEC(struct mapped_build) builds; /* a file that is overwritten in place has several */
    VEC(uint32_t) to_keep;           /* indexes of builds that have just been sampled */
    VEC(int) roots;                  /* of the containers seen so far */
    uint64_t sampled_containers;     /* set by the caller; the files of the others are not kept */
    bool keeps_on_request;           /* likewise; only mapped_binaries_keep writes to the cache */
    struct buffer unnoted;           /* identities */
    VEC(struct build_id_entry) build_ids;
};

/* `cache` is NULL for ~/.debug. */
void mapped_binaries_init(struct mapped_binaries *binaries, const struct system *system,
                          const char *cache, struct perf_writer *writer, struct warnings *warnings);
void mapped_binaries_free(struct mapped_binaries *binaries);

struct code_origin {
    bool is_binary;     /* an ELF file holds the code */
    uint32_t build;     /* which one; or NO_BUILD */
    uint64_t container; /* a bit for the container that the file is from, or 0 */
};

/* Takes an executable mapping. These two fail only without memory. */
bool mapped_binaries_see(struct mapped_binaries *binaries, const struct sideband_record *record,
                         struct code_origin *origin);
/* Asks for a spare copy, as the user may well rebuild it before reporting. */
bool mapped_binaries_want(struct mapped_binaries *binaries, uint32_t build);
/* Call each round: notes the new identities, and does a little of the copying. */
bool mapped_binaries_save(struct mapped_binaries *binaries, struct error *error);
/* Does the rest of the copying. */
void mapped_binaries_keep(struct mapped_binaries *binaries);
/* Does that too, writes the parts that identify binaries, and sets the build-ids. */
bool mapped_binaries_finish(struct mapped_binaries *binaries, struct perf_features *features,
                            struct error *error);
