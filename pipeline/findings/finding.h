/* Sums the lines of one problem up. */
#pragma once

#include "pipeline/findings/builder.h"

/* Expects `lines`, which it sorts. */
void finish_finding(struct builder *builder, struct finding *finding);
/* For qsort, over pointers to lines: costliest first. */
int order_lines_by_cost(const void *first, const void *second);
