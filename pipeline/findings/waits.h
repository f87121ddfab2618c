#pragma once

#include "pipeline/findings/builder.h"

/* How long the threads ran, in what the analysis is about. */
double seconds_running(const struct builder *builder, const struct analysis *analysis);
/* Whether a wait is worth listing, where the threads ran or slept on locks for `all` seconds. */
bool wait_is_notable(double seconds, double all);
/* Ranks `builder->waits` and gives each its id and share. The account must be complete. */
void keep_waits(struct builder *builder, struct analysis *analysis);
