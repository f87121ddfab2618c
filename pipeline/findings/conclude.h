/* The last stage: what the two passes collected becomes an analysis. */
#pragma once

#include "c2c/analysis.h"
#include "c2c/scan/gather.h"
#include "naming/namer.h"

/* The analysis points into `arena`, `namer` and the recording. */
bool conclude(const struct analysis_setup *setup, const struct survey *survey,
              struct gathered *gathered, struct namer *namer, struct arena *arena,
              struct analysis *analysis, struct error *error);
