#include "synth/flow/clues.h"

#include <stdlib.h>

#include "base/limits.h"
#include "synth/flow/flow.h"

enum {
    STINT_BYTES = 8 << 20,
    LEAST_FACTS_PER_JOB = 4 * TRACKED_FACTS,
    STRETCH_TICKS = 3, /* one shows only some of a loop's pointers */
    /* More than one access in so many is enough to make a report inconclusive. */
    INHERITED_ONE_IN = 20,
};

bool flow_plan_thin(struct flow_plan *plan, const tick_list *marks, struct error *error)
{
    struct flow_clues *clues = plan->clues;
    if (!clues || plan->itrace.is_explicit)
        return true;
    if (!stretches_choose(&clues->stretches, plan->has_ticks ? &clues->ticks.interrupts : marks,
                          plan->has_ticks ? STRETCH_TICKS : 1))
        return FAIL_MEMORY(error);
    plan->stretches = clues->stretches.all.count ? &clues->stretches : NULL;
    return true;
}

/* Without ticks, only the trace before a stretch can tell what a loop's registers were set to. */
static void reconsider_stretches(struct flow_plan *plan, struct recording *recording,
                                 const struct clue_sink *sinks)
{
    struct flow_clues *clues = plan->clues;
    uint64_t accesses = 0, inherited = 0;
    for (unsigned i = 0; i < recording->workers; i++) {
        accesses += sinks[i].accesses;
        inherited += sinks[i].inherited;
    }
    if (plan->has_ticks || inherited <= accesses / INHERITED_ONE_IN) {
        warnings_add(&recording->warnings,
                     "The trace is long, so one part in %u of it was followed, in %zu stretches of "
                     "time; counts are of those. --itrace=M follows all of it.",
                     clues->stretches.one_in, clues->stretches.all.count);
        return;
    }
    plan->stretches = NULL;
    clues->stretches.all.count = 0;
    clues->stretches.one_in = 1;
    stints_free(&clues->stints);
    steady_words_free(&clues->words);
}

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
    clues->facts_per_job =
        max_u64(STINT_BYTES / sizeof(struct tracked_fact) / source->job_count, LEAST_FACTS_PER_JOB);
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
        (!plan->has_ticks && !plan->stretches && (plan->attr.sample_type & of_moves) != of_moves))
        return true;
    struct clue_sink *sinks = calloc(recording->workers, sizeof *sinks);
    if (!sinks)
        return FAIL_MEMORY(error);
    bool ok = gather(plan->clues, recording, source, sinks, error);
    if (ok && plan->stretches)
        reconsider_stretches(plan, recording, sinks);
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
