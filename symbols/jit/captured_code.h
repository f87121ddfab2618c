/*
 * PART_CODE: pages of generated code as the recorder found them. Each entry is the 32-bit pid and
 * doubt, the words time and address, and then the page. A page holds from its time until its next
 * entry's. It is read only after its samples, though: for `doubt` microseconds, these may have run
 * what the entry before has.
 */
#pragma once

#include <stdatomic.h>

#include "perfdata/file.h"

enum {
    CAPTURED_CODE_VERSION = 1,
    CODE_PAGE_SIZE = 4096,
};

/* As a doubt: the page went on changing, but there was no room for it. */
#define CODE_ABANDONED UINT32_MAX

struct code_page {
    uint64_t pid, address, time;
    uint32_t doubt;
    const struct own_part *part;
    uint64_t offset; /* of its bytes in the part */
    _Atomic(uint8_t *) cached;
};

/* All zeros is empty. Pages are read when first needed. Thread-safe once loaded. */
struct captured_code {
    const struct perf_file *file;
    VEC(struct code_page) pages; /* by pid, address and time */
    atomic_size_t cached_count;
};

void captured_code_encode(struct buffer *out, uint32_t pid, uint64_t time, uint32_t doubt,
                          uint64_t address, const uint8_t page[CODE_PAGE_SIZE]);

bool captured_code_load(struct captured_code *code, const struct perf_file *file,
                        struct warnings *warnings, struct error *error);
void captured_code_free(struct captured_code *code);

/* Copies up to `size` bytes as they were at `time` (0: at last). Returns how many. */
size_t captured_code_read(struct captured_code *code, uint32_t pid, uint64_t time, uint64_t address,
                          uint8_t *bytes, size_t size);
