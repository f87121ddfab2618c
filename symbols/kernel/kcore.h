/* The kernel's memory as an ELF core file: /proc/kcore, or perf's copy of the code in it. */
#pragma once

#include <elf.h>

#include "base/vec.h"

/* All zeros is one that holds nothing. */
struct kcore {
    int fd; /* if there are segments */
    VEC(Elf64_Phdr) segments;
};

/* One that is missing or may not be read holds nothing. False without memory. */
bool kcore_open(struct kcore *kcore, const char *path);
void kcore_close(struct kcore *kcore);
/* Copies up to `size` bytes, and returns how many. Thread-safe. */
size_t kcore_read(const struct kcore *kcore, uint64_t address, void *bytes, size_t size);
