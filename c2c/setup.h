/* What one analysis is asked to do. Every stage reads it; none changes it. */
#pragma once

#include "c2c/scan/filter.h"

struct analysis_setup {
    struct recording *recording;
    const struct source *source; /* NULL if the recording has no memory samples */
    struct sample_filter filter;
    uint32_t line_size;
    unsigned line_shift;
    unsigned coalesce; /* enum coalesce_key */
    bool show_all;
};

/* Who made an access: its thread, or its CPU in a trace that names no threads. */
static inline uint32_t actor_of(uint32_t tid, uint32_t cpu)
{
    return tid != UNKNOWN_ID ? tid : ~cpu;
}
