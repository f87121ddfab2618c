/* Runs a program as usual and on one CPU, in turn, until the cost of its findings is known. */
#pragma once

#include "c2c/analysis.h"
#include "experiment/cost.h"
#include "experiment/lab.h"

enum {
    USUAL_MEASURED_PAIRS = 10,
    PATIENT_SECONDS = 60,
};

/*
 * Fills one cost for each finding. `most_pairs` is from LEAST_PAIRS to MOST_PAIRS, or 0 for
 * USUAL_MEASURED_PAIRS or a minute, whichever ends first.
 */
bool measure_costs(struct lab *lab, const struct analysis *analysis, char *const *program,
                   size_t most_pairs, struct measured_cost *costs, struct error *error);
