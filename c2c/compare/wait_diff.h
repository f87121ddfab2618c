/* The waits of two reports, side by side. */
#pragma once

#include "c2c/compare/diff.h"

/* Fills `waits`, and may make the comparison inconclusive. False without memory. */
bool compare_waits(struct comparison *comparison);
