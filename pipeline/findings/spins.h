#pragma once

#include "pipeline/findings/builder.h"

/*
 * Adds the spins to `builder->waits`, and gives their seconds, or -1 for a source without ticks.
 * The lines must be judged afterwards, since this takes that time from them.
 */
bool list_spins(struct builder *builder, struct gathered *gathered, double *seconds,
                struct error *error);
