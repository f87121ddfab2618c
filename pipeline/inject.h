/* Writes a recording anew, with ordinary samples in place of its trace. */
#pragma once

#include "synth/recording.h"

/* `samples` gets the number that were made from the trace. Never touches the recording's files. */
bool inject_write(struct recording *recording, const char *path, bool strips, uint64_t *samples,
                  struct error *error);
