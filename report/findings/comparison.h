/* The result of `diff`, as text and as JSON. */
#pragma once

#include <stdio.h>

#include "c2c/compare/diff.h"

bool comparison_text(FILE *out, const struct comparison *comparison, struct error *error);
bool comparison_json(FILE *out, const struct comparison *comparison, struct error *error);
