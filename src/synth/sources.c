#include "synth/sources.h"

#include "synth/timer/timer.h"

const struct source_type *const all_source_types[] = {
    &timer_source_type,
    NULL,
};
