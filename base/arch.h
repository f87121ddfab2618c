/* The architecture of a recording or a binary, which need not be this machine's. */
#pragma once

enum arch {
    ARCH_UNKNOWN,
    ARCH_X86_64,
    ARCH_I386,
    ARCH_AARCH64,
    ARCH_ARM,
};
