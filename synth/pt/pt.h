/* The Intel PT source. Only in builds with libipt. */
#pragma once

#include "synth/source.h"

extern const struct source_type pt_source_type;
