/* What to change about a finding. */
#pragma once

#include "base/arena.h"
#include "c2c/analysis.h"

/* `analysis` lacks only its findings. False without memory. */
bool advise(const struct analysis *analysis, const struct finding *finding, struct arena *arena,
            struct advice *advice);
