#include "pipeline/findings/conclude.h"

#include "pipeline/findings/judge.h"
#include "pipeline/findings/kernel_time.h"
#include "pipeline/findings/spins.h"
#include "pipeline/findings/waits.h"
#include "pipeline/locks/locks.h"
#include "pipeline/words/doubts.h"

static void describe_recording(struct builder *builder, const struct cpu_usage *usage,
                               struct analysis *analysis)
{
    const struct analysis_setup *setup = builder->exam->setup;
    const struct survey *survey = builder->exam->survey;
    const struct recording *recording = setup->recording;
    const struct source *source = setup->source;
    uint64_t attempts = survey->scan.resolved + survey->scan.unresolved;
    *analysis = (struct analysis){
        .path = recording->file->path,
        .host = recording->file->features.hostname,
        .source = source ? source->name : NULL,
        .arch = machine_arch(recording->machine),
        .share_basis = source ? source->sampling.share_basis : SHARE_OF_ACCESSES,
        .latency_is_filtered = source && source->sampling.latency_is_filtered,
        .line_size = setup->line_size,
        .coalesce = setup->coalesce,
        .first_time = survey->first_time,
        .last_time = survey->last_time,
        .thread_count = survey->thread_count,
        .cpu_count = survey->cpu_count,
        .total_cost = survey->cost,
        .ticks = survey->ticks,
        .effective_ticks = survey_effective_ticks(survey),
        .totals = survey->totals,
        .snooped_lines = survey->snooped_lines,
        .lost = add_saturating(usage->lost_samples, survey->scan.lost),
        .decode_errors = survey->scan.decode_errors,
        .unresolved_share = attempts ? (double)survey->scan.unresolved / (double)attempts : -1,
    };
    const char **names = builder_array(builder, survey->events_used.count, sizeof *names);
    analysis->events.items = names;
    for (size_t i = 0; names && i < survey->events_used.count; i++) {
        const char *name = recording->events.items[i].name;
        if (survey->events_used.items[i])
            names[analysis->events.count++] = builder_copy(builder, name, strlen(name) + 1, 1);
    }
}

static void keep_warnings(struct builder *builder, const struct warnings *own,
                          struct analysis *analysis)
{
    struct recording *recording = builder->exam->setup->recording;
    machine_warn_of_missing(recording->machine, &recording->warnings);
    const struct warnings *lists[] = {&recording->warnings, own};
    const char **texts =
        builder_array(builder, lists[0]->list.count + own->list.count, sizeof *texts);
    analysis->warnings.items = texts;
    for (size_t i = 0; texts && i < COUNT_OF(lists); i++)
        VEC_EACH (text, &lists[i]->list)
            texts[analysis->warnings.count++] = builder_copy(builder, *text, strlen(*text) + 1, 1);
}

static struct backdrop backdrop_of(const struct sampling *sampling, const struct survey *survey)
{
    uint64_t samplers = survey->cpu_count ? survey->cpu_count : survey->thread_count;
    uint64_t interval = sampling->tick_ns ? sampling->tick_ns
                                          : (survey->last_time - survey->first_time) /
                                                max_u64(survey->ticks / max_u64(samplers, 1), 1);
    return (struct backdrop){
        .first_time = survey->first_time,
        .last_time = survey->last_time,
        .cost = survey->cost,
        .blur_ns = interval,
        .slow_blur_ns = sampling->slow_tick_ns,
        .slow_sweep_ns = sampling->slow_sweep_ns,
        .is_blur_certain = sampling->tick_ns,
        .shows_transfers = survey->transfers,
        .sees_transfers =
            sampling->local_snoops == SNOOP_EXACT && sampling->remote_snoops == SNOOP_EXACT,
        .samples_stores = survey->totals.of[COUNT_STORES],
        .counts_accesses =
            sampling->trigger == TRIGGER_TRACE && sampling->share_basis == SHARE_OF_ACCESSES,
    };
}

bool conclude(const struct analysis_setup *setup, const struct survey *survey,
              struct gathered *gathered, struct namer *namer, struct arena *arena,
              struct analysis *analysis, struct error *error)
{
    struct examination exam = {
        .setup = setup,
        .survey = survey,
        .gathered = gathered,
        .refiner = refiner_create(setup->recording, error),
        .namer = namer,
        .backdrop =
            setup->source ? backdrop_of(&setup->source->sampling, survey) : (struct backdrop){0},
    };
    if (!exam.refiner)
        return false;
    struct builder builder = {.arena = arena, .exam = &exam};
    struct warnings warnings = WARNINGS_EMPTY;
    struct cpu_usage usage;
    struct judged judged = {0};
    recording_usage(setup->recording, &usage);
    describe_recording(&builder, &usage, analysis);
    double spinning;
    bool ok = list_spins(&builder, gathered, &spinning, error) &&
              judge_lines(&builder, gathered, analysis, &judged, error);
    if (ok) {
        analysis->is_measured = survey->transfers || survey->snooped_lines ||
                                (exam.backdrop.sees_transfers && survey->totals.of[COUNT_LOADS] &&
                                 !analysis->findings.count);
        account_for_time(setup, survey, &usage, &judged, &analysis->account);
        build_kernel_time(&builder, &usage, &analysis->kernel);
        ok = find_lock_waits(&builder, analysis, &warnings, error);
        analysis->account.spinning = spinning;
        keep_waits(&builder, analysis);
        builder.failed |= !describe_doubts(&usage, arena, analysis, &warnings);
        keep_warnings(&builder, &warnings, analysis);
        ok = ok && (!builder.failed || FAIL_MEMORY(error));
    }
    warnings_free(&warnings);
    VEC_FREE(&builder.ids);
    VEC_FREE(&builder.waits);
    refiner_destroy(exam.refiner);
    examination_free(&exam);
    return ok;
}
