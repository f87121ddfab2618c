/* Sums the lines of one problem up. */
#pragma once

#include "c2c/findings/builder.h"

/* Expects `name` and `lines`, which it sorts; `bounces` is the evidence behind inferred lines. */
void finish_finding(struct builder *builder, struct finding *finding, uint64_t bounces);
/* For qsort, over pointers to lines: costliest first. */
int order_lines_by_cost(const void *first, const void *second);
