/* What one job needs to know of the others to find addresses. A first pass gathers it. */
#pragma once

#include "synth/flow/steady_words.h"
#include "synth/flow/stints.h"
#include "synth/flow/stretches.h"

struct flow_clues {
    struct traced_ticks ticks;
    struct stretches stretches;
    struct stints stints;
    struct steady_words words;
    bool is_gathering; /* so each job's sink is a clue_sink */
    size_t facts_per_job;
};

struct clue_sink {
    struct sample_sink sink;
    struct stints stints;
    struct steady_words words;
    uint64_t tied_ticks;
    uint64_t accesses, inherited; /* outside frames; those whose address is an inherited unknown */
};
