/* PART_JIT_NAMES: lines of "PID TIME START SIZE name", the numbers in hexadecimal. */
#pragma once

#include "perfdata/file.h"
#include "symbols/jit/jit_files.h"

#define MEMBER_JIT_NAMES "jit-names" /* an archive's member with such lines */

struct symbol_paths;

enum {
    JIT_NAMES_VERSION = 1,
};

struct jit_entry {
    struct jit_name name;
    uint64_t reach; /* the highest end of this and the process's earlier entries */
    size_t order;   /* of two names for one place and time, the one written later holds */
};

/* All zeros is empty. Thread-safe once loaded. */
struct jit_names {
    VEC(struct jit_entry) entries; /* by pid and start */
    struct arena texts;
    bool failed;
    bool are_from_outside; /* of the recording */
};

void jit_names_encode(struct buffer *out, const struct jit_name *name);

void jit_names_add(struct jit_names *names, const struct jit_name *name);
/* A recording by perf holds no names. They come from its archive, or else /tmp/perf-PID.map. */
bool jit_names_load(struct jit_names *names, const struct perf_file *file,
                    const struct symbol_paths *paths, struct warnings *warnings,
                    struct error *error);
void jit_names_free(struct jit_names *names);
/* The name that `address` had at `time` (0: its last), or NULL. */
const struct jit_name *jit_names_find(const struct jit_names *names, uint32_t pid, uint64_t time,
                                      uint64_t address);
