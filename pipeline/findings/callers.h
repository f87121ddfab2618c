#pragma once

#include "base/arena.h"
#include "c2c/analysis.h"

/* False without memory. */
bool list_callers(const struct finding *finding, struct arena *arena, struct advice *advice);
