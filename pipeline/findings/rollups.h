/* The findings' cost again, by data object and by function. */
#pragma once

#include "pipeline/findings/builder.h"

void build_rollups(struct builder *builder, struct analysis *analysis);
