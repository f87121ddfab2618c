/* The files of a snapshot folder. Their names are untrusted, and never lead out of it. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "synth/etm/ini.h"

struct snapshot_file {
    const char *path, *real_path;
    int fd; /* -1 if it is opened for each read, for want of descriptors */
    uint64_t size, device, inode;
};

struct memory_dump {
    uint32_t cpu, file;
    unsigned spaces; /* enum etm_space */
    uint64_t address, offset, size;
};

struct etm_snapshot {
    const char *folder; /* as the user named it */
    char *real_folder;
    uint64_t ini_bytes;
    struct arena arena;
    VEC(struct snapshot_file) files;
    VEC(struct memory_dump) dumps;
};

/* Gives an index into `files`. */
bool snapshot_open_file(struct etm_snapshot *snapshot, const char *name, uint32_t *index,
                        struct error *error);
/* The text lives with the snapshot; the caller frees `entries`, even after a failure. */
bool snapshot_read_ini(struct etm_snapshot *snapshot, const char *name, ini_entries *entries,
                       struct error *error);
