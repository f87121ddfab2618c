/* Cuts what a running recorder writes into a window, and keeps the recorder's own memory flat. */
#pragma once

#include "collect/live/window.h"
#include "collect/session.h"

struct slicer {
    struct recorder *recorder;
    struct slice_window window;
    uint64_t most_bytes;
    size_t lasting_warnings; /* of the recorder's, those that hold for good */

    /* As of the last cut. */
    struct buffer parts;
    struct perf_features features;
    struct arena arena; /* behind the features */

    /* Since the recorder last started afresh. */
    uint64_t run_began;
    uint64_t described_bytes, lasting_bytes;
    size_t described_processes;
};

/* Call once the recorder is prepared. The slicer must be freed whatever the result. */
bool slicer_init(struct slicer *slicer, struct recorder *recorder, uint64_t most_bytes,
                 struct error *error);
void slicer_free(struct slicer *slicer);

/* Adds what was written since the last cut to the window. */
bool slicer_cut(struct slicer *slicer, struct error *error);
/* A whole recording of the slices from `first` on, in memory; or -1. Only right after a cut. */
int slicer_make_file(const struct slicer *slicer, size_t first, struct error *error);
/* Call after those. If enough has piled up, the recorder forgets all and looks at /proc again. */
bool slicer_tidy(struct slicer *slicer, struct error *error);
