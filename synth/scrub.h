/* Takes the program's own data out of a recording, but for what the analysis uses. */
#pragma once

#include "perfdata/copy.h"
#include "synth/recording.h"

/* Makes the changes in `copy`. The recording's sources must be open. */
bool recording_scrub(struct recording *recording, struct perf_copy *copy, struct error *error);
