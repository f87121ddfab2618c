/* What lies behind the public handles, for the commands and the viewer. */
#pragma once

#include "auxc2c/auxc2c.h"
#include "c2c/analysis.h"
#include "synth/recording.h"

struct recording *recording_of(struct auxc2c_recording *handle);
const struct analysis *analysis_of(const struct auxc2c_analysis *handle);
