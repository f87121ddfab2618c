/* Spares the memory that a long allocation log would take, by first noting what was sampled. */
#pragma once

#include "synth/recording.h"

/* Until the next call, only the blocks in which `source` has a sample may be known. Accepts NULL.
 */
bool ask_heap_of_samples(struct recording *recording, const struct source *source,
                         struct error *error);
