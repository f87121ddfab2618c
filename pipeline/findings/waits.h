#pragma once

#include "pipeline/findings/builder.h"

/* Ranks `builder->waits` and gives each its id and share. The account must be complete. */
void keep_waits(struct builder *builder, struct analysis *analysis);
