#include "c2c/words/caveats.h"

#include <inttypes.h>

#include "base/text.h"

enum {
    LEAST_TICKS = 100,
    LEAST_TICKS_ELSEWHERE = 20,
};

static bool had_one_cpu(const struct recording *recording, const struct survey *survey)
{
    const char *allowed = perf_file_recorder_value(recording->file, "cpus");
    if (allowed && strcmp(allowed, "1") == 0 && survey->cpu_count < 2)
        return true;
    return survey->cpu_count == 1 &&
           (survey->thread_count > 1 || recording->file->features.cpus_online == 1);
}

/* Without snoops, contention shows only when both of its sides are sampled. */
static void explain_blind_inference(const struct survey *survey, double unresolved,
                                    struct buffer *why)
{
    if (survey->thread_count < 2)
        buffer_puts(why, "Only one thread was sampled. Run the program with several threads, or "
                         "record every process that shares the memory.");
    else if (survey->off_busiest_thread < LEAST_TICKS_ELSEWHERE ||
             (survey->cpu_count && survey->off_busiest_cpu < LEAST_TICKS_ELSEWHERE))
        buffer_puts(why, "Nearly all samples are from one thread or one CPU. Run for longer, with "
                         "the threads busy on different CPUs.");
    else if (unresolved > (survey->tick_ns ? 0.5 : 0.95))
        buffer_printf(
            why,
            "%.0f%% of the accesses gave no address. If binaries are missing, supply them "
            "with --symfs; otherwise record with a hardware source.",
            100 * unresolved);
    else if (!survey->totals.of[COUNT_LOADS] && !survey->totals.of[COUNT_STORES] &&
             !survey->tick_ns)
        buffer_puts(why, "No load or store could be decoded. Supply the binaries with --symfs.");
    else if (!survey->tick_ns && !survey->totals.of[COUNT_STORES] &&
             !survey->totals.of[COUNT_LOCKED])
        buffer_puts(why, "No stores were sampled, and this CPU reports no snoops. Record stores as "
                         "well as loads.");
}

static void explain_blindness(const struct analysis_setup *setup, const struct survey *survey,
                              double unresolved, struct buffer *why)
{
    const struct counts *totals = &survey->totals;
    bool sees =
        setup->source && sampling_sees_snoops(&setup->source->sampling) && totals->of[COUNT_LOADS];
    if (!setup->source)
        buffer_puts(why, "This recording has no memory samples. Make one with 'auxc2c record -- "
                         "COMMAND', which works without a PMU, or with 'perf c2c record'.");
    else if (!survey->ticks && !filter_is_empty(&setup->filter))
        buffer_puts(why, "No sample passes the filters. Widen them; 'auxc2c script' shows the "
                         "samples' times, threads and CPUs.");
    else if (!survey->ticks && setup->source->letters)
        buffer_puts(why, "The trace gave no memory samples. Include M in --itrace, and supply "
                         "missing binaries with --symfs.");
    else if (had_one_cpu(setup->recording, survey))
        buffer_puts(why, "Everything ran on one CPU, and a line cannot bounce there. Let the "
                         "program use two or more CPUs.");
    else if (survey->ticks < LEAST_TICKS)
        buffer_printf(why,
                      "The run was too short: %" PRIu64 " sample%s. Run for longer, or sample more "
                      "often with -F.",
                      survey->ticks, text_plural(survey->ticks));
    else if (totals->of[COUNT_SAMPLES] && !survey->tick_ns &&
             totals->of[COUNT_LOAD_NO_ADDRESS] + totals->of[COUNT_STORE_NO_ADDRESS] ==
                 totals->of[COUNT_LOADS] + totals->of[COUNT_STORES])
        buffer_puts(why, "No sample has a data address. Record with 'auxc2c record', or add -d to "
                         "'perf record'.");
    else if (!sees)
        explain_blind_inference(survey, unresolved, why);
}

static bool involves_jit_code(const struct analysis *analysis)
{
    VEC_EACH (finding, &analysis->findings)
        VEC_EACH (field, &finding->fields)
            if (field->example->code->is_jit)
                return true;
    return false;
}

static void add_warnings(const struct survey *survey, const struct analysis *analysis,
                         struct warnings *warnings)
{
    if (analysis->lost)
        warnings_add(warnings,
                     "%" PRIu64 " samples or stretches of trace were lost while recording, so "
                     "counts are too low. Sample less often, or give the recorder larger buffers.",
                     analysis->lost);
    if (analysis->decode_errors)
        warnings_add(warnings,
                     "%" PRIu64 " decode error%s; the data around them was skipped. 'auxc2c script "
                     "--itrace=e' lists those in a trace.",
                     analysis->decode_errors, text_plural(analysis->decode_errors));
    if (survey->least_snoops > 1)
        warnings_add(warnings,
                     "%" PRIu64 " lines were snooped, too many to follow; those with fewer than "
                     "%" PRIu64 " snoops are left out. Narrow the report with --time or --pid.",
                     survey->snooped_lines, survey->least_snoops);
    if (survey->ticks && !survey->last_time && analysis->findings.count)
        warnings_add(warnings, "The samples have no times, so data that threads use in turn cannot "
                               "be told from contention. Record with time stamps.");
    if (involves_jit_code(analysis))
        warnings_add(warnings, "Some findings are in JIT-compiled code. A garbage collector that "
                               "moves objects can spread one object over several lines, or put "
                               "unrelated ones on the same line at different times.");
}

void weigh_caveats(struct builder *builder, struct analysis *analysis, struct warnings *warnings)
{
    const struct analysis_setup *setup = builder->exam->setup;
    const struct survey *survey = builder->exam->survey;
    bool snooped = counts_hitm(&survey->totals) + counts_peer(&survey->totals);
    bool sees = setup->source && sampling_sees_snoops(&setup->source->sampling) &&
                survey->totals.of[COUNT_LOADS];
    analysis->is_measured = snooped || (sees && !analysis->findings.count);

    struct buffer why = {0};
    if (!analysis->findings.count)
        explain_blindness(setup, survey, analysis->unresolved_share, &why);
    analysis->is_conclusive = !why.size;
    analysis->why_inconclusive = why.size ? builder_text(builder, &why) : NULL;
    builder->failed |= why.failed;
    buffer_free(&why);
    add_warnings(survey, analysis, warnings);
}
