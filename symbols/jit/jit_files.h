/* The two kinds of file in which runtimes name their code. Reading stops where damage begins. */
#pragma once

#include "base/util.h"

struct jit_name {
    uint32_t pid;
    uint64_t time; /* from when it holds; 0 if that is not known */
    uint64_t start, size;
    const char *name;
    size_t runtime_code; /* its number in runtime_names.h, or 0 */
};

/* The name's text lasts only for the call. */
typedef void jit_name_fn(void *context, const struct jit_name *name);

/* Lines of "START SIZE name". */
void perf_map_read(int fd, uint32_t pid, jit_name_fn *take, void *context);
void jitdump_read(int fd, uint32_t pid, jit_name_fn *take, void *context);

/* Takes a hexadecimal number and the blanks after it. */
bool take_hex_field(const char **text, uint64_t *value);
