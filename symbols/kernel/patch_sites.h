/* Where the kernel rewrites its code as it boots, so that its file does not say what ran. */
#pragma once

#include "base/vec.h"

struct binary;

struct patch_site {
    uint64_t address, size;
};

typedef VEC(struct patch_site) patch_sites;

/* By address, which is the file's own. Thread-safe. NULL if the file's tables cannot be read. */
const patch_sites *binary_patch_sites(struct binary *binary);
