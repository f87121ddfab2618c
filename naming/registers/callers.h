/* Walks back from a sampled instruction, and through its callers when that may tell more. */
#pragma once

#include "naming/namer_state.h"
#include "naming/registers/walk.h"

/* NULL if the instruction is in no binary. Results are remembered. */
const struct walk_result *walk_of_query(struct namer *namer, const struct data_query *query,
                                        bool with_callers);
