#pragma once

#include "pipeline/findings/builder.h"

/* Adds to `builder->waits`, and sets the account's `blocked` or says why it cannot. */
bool find_lock_waits(struct builder *builder, struct analysis *analysis, struct warnings *warnings,
                     struct error *error);
