/* Reads a recording as few times as it takes to survey every sample and gather the candidates. */
#pragma once

#include "c2c/scan/gather.h"

/* `gathered` may hold more lines than the survey wants. Both start as zeros; free them either way.
 */
bool run_passes(const struct analysis_setup *setup, struct survey *survey,
                struct gathered *gathered, struct error *error);
