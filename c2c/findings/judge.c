#include "c2c/findings/judge.h"

#include "c2c/advice/advice.h"
#include "c2c/describe/subject.h"
#include "c2c/evidence/moments.h"
#include "c2c/findings/finding.h"
#include "c2c/findings/hints.h"
#include "c2c/findings/rollups.h"

/* What lines of one name add up to. */
struct evidence {
    uint64_t cost, snoops, bounces;
};

struct problem {
    const char *name; /* interned */
    struct evidence firm, faint;
    double prompt_by_chance;
    /* Of firm lines with atomics; and of those where each thread updates only bytes of its own. */
    uint64_t cost_with_atomics, cost_of_own_atomics;
    bool is_shown, takes_faint;
    VEC(const struct line *) lines;
};

struct suspect {
    const struct gathered_line *line;
    uint32_t problem;
    bool is_faint;
};

struct trial {
    struct builder *builder;
    struct analysis *analysis;
    struct interned names;
    struct buffer name;
    struct table problems;
    VEC(struct suspect) suspects;
    struct hint_finder hints;
};

static bool note_suspect(struct trial *trial, enum standing standing, struct error *error)
{
    struct examination *exam = trial->builder->exam;
    if (!examine_names(exam, error) || !examine_bytes(exam, error))
        return false;
    buffer_truncate(&trial->name, 0);
    subject_of_line(exam, &trial->name);
    const char *name =
        trial->name.failed ? NULL : intern_string(&trial->names, buffer_text(&trial->name));
    struct problem *problem = name ? table_insert(&trial->problems, &name, NULL) : NULL;
    if (!problem)
        return FAIL_MEMORY(error);

    bool is_faint = standing == STANDING_FAINT;
    struct evidence *evidence = is_faint ? &problem->faint : &problem->firm;
    evidence->cost = add_saturating(evidence->cost, exam->cost);
    evidence->snoops += counts_hitm(&exam->counts) + counts_peer(&exam->counts);
    evidence->bounces += is_faint ? exam->overlap.prompt : exam->overlap.bounces;
    if (is_faint) {
        problem->prompt_by_chance += exam->overlap.prompt_by_chance;
    } else if (is_updated_by_atomics(exam)) {
        problem->cost_with_atomics = add_saturating(problem->cost_with_atomics, exam->cost);
        if (!exam->on_same_bytes)
            problem->cost_of_own_atomics = add_saturating(problem->cost_of_own_atomics, exam->cost);
    }
    struct suspect suspect = {exam->line, (uint32_t)table_index(&trial->problems, problem),
                              is_faint};
    return VEC_PUSH(&trial->suspects, suspect) || FAIL_MEMORY(error);
}

static bool hear_line(struct trial *trial, struct gathered_line *line, struct error *error)
{
    struct examination *exam = trial->builder->exam;
    enum standing standing;
    if (!moments_thin(line))
        return FAIL_MEMORY(error);
    moments_sort(line);
    if (!examine_uses(exam, line, error) || !examine_overlap(exam, &standing, error))
        return false;
    if (counts_hitm(&exam->counts) + counts_peer(&exam->counts))
        counts_add(&trial->analysis->snooped_totals, &exam->counts);
    return (standing == STANDING_INNOCENT || note_suspect(trial, standing, error)) &&
           hints_consider(&trial->hints, trial->builder, standing, error);
}

static bool hear_lines(struct trial *trial, struct gathered *gathered, struct error *error)
{
    const struct progress *progress = &trial->builder->exam->setup->recording->progress;
    for (size_t row = 0; row < gathered->rows.count;) {
        struct gathered_line *line = table_find(&gathered->lines, table_at(&gathered->rows, row));
        if (!progress_update(progress, "Judging lines", row, gathered->rows.count, error) ||
            (survey_wants(trial->builder->exam->survey, line->key) &&
             !hear_line(trial, line, error)))
            return false;
        row += line->rows.count;
    }
    return true;
}

/*
 * A timer hits data that threads pass around in short bursts about once a burst, which looks as
 * shuffled as a fight. Only its cost tells them apart, so a timer needs more of that. Atomics are
 * seldom such data, and never if the threads have no bytes in common.
 */
static bool costs_enough(const struct survey *survey, const struct problem *problem)
{
    if (!survey->tick_ns)
        return problem->firm.cost >= survey->cost / 1000;
    return problem->firm.cost >= max_u64(survey->cost / 200, 6 * survey->tick_ns) ||
           problem->cost_with_atomics >= max_u64(survey->cost / 500, 30 * survey->tick_ns) ||
           problem->cost_of_own_atomics >= max_u64(survey->cost / 1000, 5 * survey->tick_ns);
}

/*
 * Faint lines count when, between them, the sides met at once about as often as they would by
 * chance. Data that is handed over has a pause between its users, and falls far short of that.
 */
static void decide(const struct examination *exam, struct problem *problem)
{
    const struct survey *survey = exam->survey;
    uint64_t prompt = problem->faint.bounces;
    problem->takes_faint = prompt >= 8 && (double)prompt >= problem->prompt_by_chance / 4;
    if (problem->takes_faint) {
        problem->firm.cost = add_saturating(problem->firm.cost, problem->faint.cost);
        problem->firm.bounces += prompt;
    }
    uint64_t all_snoops = counts_hitm(&survey->totals) + counts_peer(&survey->totals);
    problem->is_shown = exam->setup->show_all || costs_enough(survey, problem) ||
                        (problem->firm.snoops && problem->firm.snoops >= all_snoops / 1000);
}

static bool build_lines(struct trial *trial, struct error *error)
{
    struct examination *exam = trial->builder->exam;
    for (size_t i = 0; i < trial->problems.count; i++) {
        struct problem *problem = table_at(&trial->problems, i);
        decide(exam, problem);
        trial->analysis->minor_findings += !problem->is_shown && problem->firm.cost;
    }
    for (size_t i = 0; i < trial->suspects.count; i++) {
        const struct suspect *suspect = &trial->suspects.items[i];
        struct problem *problem = table_at(&trial->problems, suspect->problem);
        enum standing standing;
        if (!problem->is_shown || (suspect->is_faint && !problem->takes_faint))
            continue;
        if (!progress_update(&exam->setup->recording->progress, "Naming data", i,
                             trial->suspects.count, error) ||
            !examine_uses(exam, suspect->line, error) || !examine_overlap(exam, &standing, error) ||
            !examine_names(exam, error) || !examine_bytes(exam, error))
            return false;
        const struct line *line = build_line(trial->builder);
        if (!line || !VEC_PUSH(&problem->lines, line))
            return FAIL_MEMORY(error);
    }
    return true;
}

static int order_findings(const void *first, const void *second)
{
    const struct finding *a = first, *b = second;
    return a->cost != b->cost ? compare_u64(b->cost, a->cost) : strcmp(a->name, b->name);
}

static void build_findings(struct trial *trial)
{
    struct builder *builder = trial->builder;
    struct analysis *analysis = trial->analysis;
    size_t count = 0, line_count = 0;
    for (size_t i = 0; i < trial->problems.count; i++) {
        const struct problem *problem = table_at(&trial->problems, i);
        count += problem->lines.count != 0;
        line_count += problem->lines.count;
    }
    struct finding *findings = builder_array(builder, count, sizeof *findings);
    analysis->lines.items = builder_array(builder, line_count, sizeof *analysis->lines.items);
    for (size_t i = 0, built = 0; !builder->failed && i < trial->problems.count; i++) {
        const struct problem *problem = table_at(&trial->problems, i);
        if (!problem->lines.count)
            continue;
        struct finding *finding = &findings[built++];
        finding->name = builder_copy(builder, problem->name, strlen(problem->name) + 1, 1);
        BUILDER_KEEP(builder, &finding->lines, &problem->lines);
        if (!builder->failed)
            finish_finding(builder, finding, problem->firm.bounces);
    }
    if (builder->failed)
        return;
    sort_items(findings, count, sizeof *findings, order_findings);
    for (struct finding *finding = findings; finding < findings + count; finding++) {
        VEC_EACH (line, &finding->lines) {
            ((struct line *)*line)->finding = finding;
            analysis->lines.items[analysis->lines.count++] = *line;
        }
        counts_add(&analysis->contended_totals, &finding->counts);
        builder->failed |= !advise(analysis, finding, builder->arena, &finding->advice);
    }
    VEC_SORT(&analysis->lines, order_lines_by_cost);
    analysis->findings.items = findings;
    analysis->findings.count = count;
}

bool judge_lines(struct builder *builder, struct gathered *gathered, struct analysis *analysis,
                 struct error *error)
{
    struct trial trial = {
        .builder = builder,
        .analysis = analysis,
        .problems = TABLE_OF(struct problem, const char *),
    };
    bool ok = hear_lines(&trial, gathered, error) && build_lines(&trial, error);
    if (ok) {
        build_findings(&trial);
        hints_finish(&trial.hints, builder, analysis);
        build_rollups(builder, analysis);
        ok = !builder->failed || FAIL_MEMORY(error);
    }
    for (size_t i = 0; i < trial.problems.count; i++)
        VEC_FREE(&((struct problem *)table_at(&trial.problems, i))->lines);
    table_free(&trial.problems);
    VEC_FREE(&trial.suspects);
    VEC_FREE(&trial.hints.hints);
    buffer_free(&trial.name);
    interned_free(&trial.names);
    return ok;
}
