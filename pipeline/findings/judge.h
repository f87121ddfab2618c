/* From gathered lines to ranked findings. */
#pragma once

#include "c2c/model/account.h"
#include "pipeline/findings/builder.h"

/* Fills the analysis' findings, lines, hints and rollups, and the totals over its lines. */
bool judge_lines(struct builder *builder, struct gathered *gathered, struct analysis *analysis,
                 struct judged *judged, struct error *error);
