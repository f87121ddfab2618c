/* The analysis as JSON; docs/json.md lists every key. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "report/view.h"

/* Writes the view's `top` costliest findings with their lines, or all for 0. Stops if `out` fails.
 */
bool report_json(FILE *out, const struct view *view, struct error *error);
/* The same on one line, with the moment at which the recording ended, in nanoseconds since 1970. */
bool report_json_line(FILE *out, const struct analysis *analysis, uint64_t end_ns, size_t top,
                      struct error *error);
