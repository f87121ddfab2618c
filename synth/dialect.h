/* The same data_src bits mean different things on different CPUs. This says what, for each. */
#pragma once

#include "synth/data_source.h"
#include "synth/sampling.h"
#include "synth/x86_model.h"

enum dialect {
    DIALECT_NONE,  /* it says nothing of other cores */
    DIALECT_PLAIN, /* every bit means what its name says: Intel, and SPE's own snoop events */
    DIALECT_ZEN1,  /* and Zen 2, and any IBS whose CPU is not known */
    DIALECT_ZEN3,
    DIALECT_ZEN4, /* and later */
    DIALECT_NEOVERSE,
    DIALECT_CORTEX,
    DIALECT_AMPERE_ONE,
    DIALECT_HIP12,
    DIALECT_COUNT,
};

enum dialect dialect_of_ibs(struct x86_model cpu);
/* DIALECT_NONE for a core whose data-source packets are not known. */
enum dialect dialect_of_midr(uint64_t midr);

struct access_class dialect_classify(enum dialect dialect, uint64_t data_source);
/* Adds what the dialect tells to a source's description. Of several, the warier meaning holds. */
void dialect_describe(enum dialect dialect, struct sampling *sampling);
