/* The SAMPLE records of a file: accesses from PEBS and IBS, and plain samples of other events. */
#pragma once

#include "synth/source.h"

extern const struct source_type recorded_source_type;
