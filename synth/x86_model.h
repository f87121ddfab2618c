/* Which x86 processor made a recording. */
#pragma once

#include "base/util.h"

/* All zeros if not known. */
struct x86_model {
    bool is_intel, is_amd;
    unsigned family, model;
};

/* From the CPUID feature: "GenuineIntel,6,158,10" or "GenuineIntel-6-9E-A". Accepts NULL. */
struct x86_model x86_model_parse(const char *cpu_id);
