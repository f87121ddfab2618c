/* The sentences about lock waits. They live in `arena`; each function fails only without memory. */
#pragma once

#include "base/arena.h"
#include "c2c/analysis.h"

struct lock_facts {
    uint64_t sightings;
    double held_share; /* of the wait, for which a holder was found */
    bool is_held_briefly, is_one_of_several;
};

/* Sets `evidence` and `advice` from the rest. */
bool word_lock_wait(const struct lock_facts *facts, struct arena *arena, struct wait *wait);

struct lock_doubts {
    bool was_watched;
    bool is_filtered_away;
    double refused_share; /* of the looks at threads */
    double untold_seconds;
};

/* Sets `why_waits_unknown` and `waits_were_hidden`. */
bool word_lock_doubts(const struct lock_doubts *doubts, struct arena *arena,
                      struct analysis *analysis);
