/* Every kind of source. */
#pragma once

#include "synth/source.h"

/* In the order in which they are opened; ends with NULL. */
extern const struct source_type *const all_source_types[];
