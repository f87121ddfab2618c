#include "synth/flow/clues.h"

#include <stdlib.h>

#include "base/limits.h"
#include "synth/flow/flow.h"

enum {
    STINT_BYTES = 24 << 20,
};

static bool gather(struct flow_clues *clues, struct recording *recording, struct source *source,
                   struct clue_sink *sinks, struct error *error)
{
    struct sample_sink *each[LIMIT_WORKERS] = {0};
    for (unsigned i = 0; i < recording->workers; i++) {
        sinks[i].sink = (struct sample_sink){.kinds = BIT(SAMPLE_MEMORY), .ignores_records = true};
        each[i] = &sinks[i].sink;
        if (!steady_words_init(&sinks[i].words))
            return FAIL_MEMORY(error);
    }
    clues->facts_per_job = STINT_BYTES / sizeof(struct tracked_fact) / source->job_count;
    clues->is_gathering = true;
    bool ok = recording_scan(recording, source, 1, "Following registers", each, error) &&
              (steady_words_init(&clues->words) || FAIL_MEMORY(error));
    clues->is_gathering = false;
    uint64_t tied = 0, faults = 0;
    for (unsigned i = 0; ok && i < recording->workers; i++) {
        tied += sinks[i].tied_ticks;
        faults += sinks[i].sink.counts.lost + sinks[i].sink.counts.decode_errors;
        ok = (stints_merge(&clues->stints, &sinks[i].stints) &&
              steady_words_merge(&clues->words, &sinks[i].words)) ||
             FAIL_MEMORY(error);
        stints_free(&sinks[i].stints);
    }
    if (!ok)
        return false;
    /* Else the trace shows too little of the run, or its clock is not the ticks'. */
    source->takes_in_ticks = 2 * tied * clues->stretches.one_in > clues->ticks.interrupts.count;
    const struct time_stretch *all = clues->stretches.all.items;
    for (size_t i = 1; i < clues->stretches.all.count; i++)
        if (!VEC_PUSH(&clues->stints.gaps,
                      (struct trace_gap){all[i - 1].followed_last, all[i].followed_from}))
            return FAIL_MEMORY(error);
    stints_link(&clues->stints);
    return steady_words_conclude(&clues->words, recording->machine,
                                 !faults && !clues->stints.gaps.count) ||
           FAIL_MEMORY(error);
}

bool flow_plan_gather_clues(struct flow_plan *plan, struct recording *recording,
                            struct source *source, struct error *error)
{
    const uint64_t of_moves = PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
    if (!source->yields_memory || source->sampling.trigger != TRIGGER_TRACE || !source->job_count ||
        (!plan->has_ticks && (plan->attr.sample_type & of_moves) != of_moves))
        return true;
    struct clue_sink *sinks = calloc(recording->workers, sizeof *sinks);
    if (!sinks)
        return FAIL_MEMORY(error);
    bool ok = gather(plan->clues, recording, source, sinks, error);
    for (unsigned i = 0; i < recording->workers; i++) {
        stints_free(&sinks[i].stints);
        steady_words_free(&sinks[i].words);
    }
    free(sinks);
    return ok;
}

void flow_plan_free(struct flow_plan *plan)
{
    struct flow_clues *clues = plan->clues;
    if (!clues)
        return;
    traced_ticks_free(&clues->ticks);
    VEC_FREE(&clues->stretches.all);
    stints_free(&clues->stints);
    steady_words_free(&clues->words);
    free(clues);
}
