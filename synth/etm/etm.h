/* CoreSight trace: ETMv3, PTM, ETMv4 and ETE. Exists only with HAVE_OPENCSD. */
#pragma once

#include "synth/source.h"

extern const struct source_type etm_source_type;
