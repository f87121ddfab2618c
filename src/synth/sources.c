#include "synth/sources.h"

const struct source_type *const all_source_types[] = {
    NULL,
};
