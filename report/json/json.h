/* The analysis as JSON; docs/json.md lists every key. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "c2c/analysis.h"
#include "experiment/cost.h"

/*
 * Writes the `top` costliest findings with their lines, or all for 0. `costs` has one for each
 * finding, or is NULL. Stops if `out` fails.
 */
bool report_json(FILE *out, const struct analysis *analysis, const struct measured_cost *costs,
                 size_t top, struct error *error);
