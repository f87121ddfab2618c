/*
 * PART_KERNEL: what the recorder kept of the running kernel. Each entry is a 64-bit kind, address
 * and size, and a name with its NUL. The bytes of a KEPT_CODE follow that.
 */
#pragma once

#include "perfdata/file.h"

enum {
    KEPT_KERNEL_VERSION = 1,
};

/* Files hold these numbers. */
enum kept_kind {
    KEPT_FUNCTION = 1, /* one that was sampled */
    KEPT_CODE,         /* the same, with its code as the kernel had patched it */
    KEPT_SECTION,      /* of a module; the name reads "[loop].text" */
    KEPT_PER_CPU,      /* where the symbols of the per-CPU variables lie */
    KEPT_CPU_OFFSET,   /* what the CPU whose number is the size adds to those */
};

struct kept_entry {
    uint64_t kind, address, size;
    const char *name;
    const uint8_t *code;
};

typedef VEC(struct kept_entry) kept_list;

/* All zeros is empty. The lists are by address. */
struct kept_kernel {
    kept_list functions, sections, cpu_offsets;
    struct kept_entry per_cpu;
    VEC(uint64_t) offset_of_cpu;
    bool has_code;
    struct arena arena;
};

void kept_kernel_encode(struct buffer *out, const struct kept_entry *entry);

bool kept_kernel_load(struct kept_kernel *kept, const struct perf_file *file,
                      struct warnings *warnings, struct error *error);
void kept_kernel_free(struct kept_kernel *kept);

/* The last entry at or below the address, or NULL. */
const struct kept_entry *kept_at_or_below(const kept_list *list, uint64_t address);
const struct kept_entry *kept_function(const struct kept_kernel *kept, uint64_t address);
/* Turns an address in any CPU's copy of the per-CPU variables into that which their symbols have.
 */
bool kept_per_cpu_address(const struct kept_kernel *kept, uint64_t *address);
