/*
 * Analyses one short recording of a machine after another. Their binaries, and what was learnt from
 * the DWARF, are kept from each to the next.
 */
#pragma once

#include "pipeline/handles.h"

/* Set `options`, whose texts must outlive the series; the rest starts as zeros. */
struct series {
    struct recording_options options;
    struct shared_shelf *shelf;
};

/* All zeros is an empty one. It may outlive its series. */
struct installment {
    struct auxc2c_recording *recording;
    struct auxc2c_analysis *analysis;
    int file;
    struct shared_shelf *shelf;
};

/* Takes over `file`, which holds a recording. On failure the installment is empty. */
bool series_analyse(struct series *series, int file, const struct auxc2c_analyze_options *options,
                    struct installment *installment, struct error *error);
void series_free(struct series *series);
void installment_free(struct installment *installment);
