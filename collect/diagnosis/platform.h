/* What kind of machine this is, and so why it may lack a PMU. */
#pragma once

#include "base/error.h"
#include "collect/system.h"

enum vendor {
    VENDOR_OTHER,
    VENDOR_INTEL,
    VENDOR_AMD,
    VENDOR_ARM,
};

struct platform {
    enum vendor vendor;
    unsigned family, model; /* x86 */
    bool is_virtual;
    unsigned kernel; /* as KERNEL_RELEASE gives it; 0 if unknown */
    char release[72], processor[96];
};

#define KERNEL_RELEASE(major, minor) ((major)*1000u + (minor))

struct platform platform_read(const struct system *system);
/* An Arm core's MIDR, or 0. */
uint64_t platform_midr(const struct system *system, uint32_t cpu);

/* A hardware feature, for saying why it is not here. */
struct feature {
    const char *name;
    enum vendor vendor;
    const char *on_bare_metal; /* the cause and the way out where nothing else explains it */
};

/* Fills the error, and returns false. */
bool platform_lacks(const struct system *system, const struct feature *feature,
                    struct error *error);
