/* Findings and waits as a pprof profile, with the data's name as the innermost frame. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "c2c/analysis.h"

/* `end_ns` is when the recording ended, since 1970. The caller checks `out` for errors. */
bool report_pprof(FILE *out, const struct analysis *analysis, uint64_t end_ns, struct error *error);
