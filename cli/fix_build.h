/* `fix --build`: prints the edits that measured a gain. */
#pragma once

#include "experiment/proof.h"

/* Gives the exit status. */
int fix_by_building(const struct proof_request *request, bool as_json);
