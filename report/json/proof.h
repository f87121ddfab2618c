/* The outcome of `fix --build` as JSON; docs/measuring.md lists the keys. */
#pragma once

#include <stdio.h>

#include "experiment/proof.h"

bool proof_json(FILE *out, const struct proof *proof, struct error *error);
