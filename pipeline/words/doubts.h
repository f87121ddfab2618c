/* What a report cannot vouch for, in sentences. */
#pragma once

#include "c2c/analysis.h"
#include "synth/usage.h"

/* Gives the account's blind spots their words, which live in `arena`. False without memory. */
bool describe_doubts(const struct cpu_usage *usage, struct arena *arena, struct analysis *analysis,
                     struct warnings *warnings);
