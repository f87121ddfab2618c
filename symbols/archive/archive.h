/*
 * A recording packed with its binaries, as a tar file compressed by zstd. Its members:
 *
 *   perf.data                the recording; for the directory form, perf.data/data and so on
 *   binaries/KEY.elf         see member_key_of; also KEY.debug, .dwo, .dwp and .kallsyms
 *   jit-names                for a recording by perf; see jit_names.h
 */
#pragma once

#include "perfdata/copy.h"
#include "symbols/archive/members.h"
#include "symbols/machine.h"

#define ARCHIVE_RECORDING "perf.data"
#define ARCHIVE_BINARIES "binaries/"

struct packing {
    struct perf_copy *recording; /* of the one that `machine` was made from */
    const char *output;          /* a regular file already there becomes OUTPUT.old */
    const struct progress *progress;
    /* Results. */
    size_t binaries, debug_files;
    uint64_t bytes;
};

/* What could not be packed is then told by machine_warn_of_missing. */
bool pack_recording(struct machine *machine, struct packing *packing, struct error *error);

/* Whether the file starts like a tar file or a compressed one. */
bool is_packed_file(const char *path);
/* Whether it is that, or starts like perf.data. */
bool may_hold_recording(const char *path);

/*
 * Opens the recording in an archive of ours, one from `perf archive --all`, or a compressed file.
 * `members` gets what was unpacked, even on failure; it is for symbol_paths.unpacked.
 * `name` is what messages call it.
 */
struct perf_file *open_packed_recording(const char *path, const char *name,
                                        struct member_set **members,
                                        const struct progress *progress, struct warnings *warnings,
                                        struct error *error);
/* Unpacks PATH.tar.bz2, which `perf archive` leaves, if there is one. Fails only if cancelled. */
bool unpack_symbols_beside(const char *path, struct member_set **members,
                           const struct progress *progress, struct warnings *warnings,
                           struct error *error);
