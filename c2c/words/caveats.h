/* What a recording could not show, so that "nothing found" is never mistaken for "nothing there".
 */
#pragma once

#include "c2c/findings/builder.h"

/* Sets the analysis' evidence and conclusiveness, and adds the warnings that follow from it. */
void weigh_caveats(struct builder *builder, struct analysis *analysis, struct warnings *warnings);
