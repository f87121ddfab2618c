/* A merged report as JSON, with the keys that saved.h reads back; docs/fleet.md lists them. */
#pragma once

#include <stdio.h>

#include "c2c/compare/digest.h"

bool merged_json(FILE *out, const struct digest *merged, struct error *error);
