/* Samples from Arm's Statistical Profiling Extension. */
#pragma once

#include "synth/source.h"

extern const struct source_type spe_source_type;
