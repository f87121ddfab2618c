#include "c2c/findings/conclude.h"

#include "c2c/findings/judge.h"
#include "c2c/words/caveats.h"

static void describe_recording(struct builder *builder, struct analysis *analysis)
{
    const struct analysis_setup *setup = builder->exam->setup;
    const struct survey *survey = builder->exam->survey;
    const struct recording *recording = setup->recording;
    const struct source *source = setup->source;
    uint64_t attempts = survey->scan.resolved + survey->scan.unresolved;
    *analysis = (struct analysis){
        .path = recording->file->path,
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
        .totals = survey->totals,
        .snooped_lines = survey->snooped_lines,
        .lost = add_saturating(recording->file->lost_samples, survey->scan.lost),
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
    };
    if (!exam.refiner)
        return false;
    struct builder builder = {.arena = arena, .exam = &exam};
    struct warnings warnings = WARNINGS_EMPTY;
    describe_recording(&builder, analysis);
    bool ok = judge_lines(&builder, gathered, analysis, error);
    if (ok) {
        weigh_caveats(&builder, analysis, &warnings);
        keep_warnings(&builder, &warnings, analysis);
        ok = !builder.failed || FAIL_MEMORY(error);
    }
    warnings_free(&warnings);
    VEC_FREE(&builder.ids);
    refiner_destroy(exam.refiner);
    examination_free(&exam);
    return ok;
}
