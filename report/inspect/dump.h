/* Every record, and the packets of every trace buffer, for debugging. */
#pragma once

#include <stdio.h>

#include "synth/recording.h"

/* Fails with ERROR_CANCELLED if the reader of `out` goes away. */
bool dump_write(struct recording *recording, FILE *out, struct error *error);
