#include "pipeline/findings/judge.h"

#include <inttypes.h>

#include "base/hash.h"
#include "c2c/advice/advice.h"
#include "c2c/describe/subject.h"
#include "pipeline/findings/callers.h"
#include "pipeline/findings/finding.h"
#include "pipeline/findings/hints.h"
#include "pipeline/findings/rollups.h"
#include "pipeline/words/advice.h"

/* The lines of one name. Those with too few samples to be judged alone are judged together. */
struct problem {
    const char *name; /* interned */
    struct ruling ruling;
    uint64_t undecided_cost;
    struct exchange thin;
    contact_list thin_contacts;
    enum verdict thin_verdict;
    bool is_thin_contended;
    uint64_t thin_probe_cost;
    VEC(const struct line *) lines;
};

struct suspect {
    const struct gathered_line *line;
    uint32_t problem;
    int tenant;
};

struct trial {
    struct builder *builder;
    struct analysis *analysis;
    struct judged *judged;
    struct interned names;
    struct buffer name;
    struct table problems;
    contact_list contacts; /* of the line under examination */
    VEC(struct suspect) suspects;
    struct hint_finder hints;
};

static enum standing rule_on_line(struct trial *trial, struct ruling *ruling)
{
    struct examination *exam = trial->builder->exam;
    trial->contacts.count = 0;
    trial->builder->failed |= !scene_list_contacts(&exam->scene, &trial->contacts, true);
    return model_rule(&exam->backdrop, &exam->exchange, &trial->contacts, ruling);
}

/* Whether the lines are contended. What was dropped is taken to be like the probes among them. */
static bool enter_ruling(struct trial *trial, struct problem *problem, enum standing standing,
                         const struct ruling *ruling, uint64_t probe_cost)
{
    struct judged *judged = trial->judged;
    if (standing == STANDING_CONTENDED) {
        ruling_add(&problem->ruling, ruling);
        judged->contended = add_saturating(judged->contended, ruling->cost);
        judged->contended_probes = add_saturating(judged->contended_probes, probe_cost);
    } else if (standing != STANDING_INNOCENT) {
        judged->undecided = add_saturating(judged->undecided, ruling->cost);
        if (standing == STANDING_UNDECIDED)
            problem->undecided_cost = add_saturating(problem->undecided_cost, ruling->cost);
        judged->most_undecided = max_u64(judged->most_undecided, problem->undecided_cost);
    }
    return standing == STANDING_CONTENDED;
}

static bool is_shown(const struct examination *exam, const struct problem *problem)
{
    return exam->setup->show_all || problem->lines.count ||
           ruling_is_above_floor(&problem->ruling,
                                 share_of_cost(exam->survey, problem->ruling.cost));
}

static bool keep_line(struct builder *builder, struct problem *problem, enum verdict verdict,
                      struct error *error)
{
    const struct line *line = builder->failed ? NULL : build_line(builder, verdict);
    return (line && VEC_PUSH(&problem->lines, line)) || FAIL_MEMORY(error);
}

static bool note_suspect(struct trial *trial, int tenant, struct error *error)
{
    struct examination *exam = trial->builder->exam;
    struct ruling ruling;
    enum standing standing = rule_on_line(trial, &ruling);
    buffer_truncate(&trial->name, 0);
    subject_of_line(exam, ruling_verdict(&ruling), &trial->name);
    const char *name =
        trial->name.failed ? NULL : intern_string(&trial->names, buffer_text(&trial->name));
    struct problem *problem = name ? table_insert(&trial->problems, &name, NULL) : NULL;
    if (!problem)
        return FAIL_MEMORY(error);

    uint64_t probe_cost = survey_probes(exam->survey, exam->line->key) ? ruling.cost : 0;
    trial->judged->probes = add_saturating(trial->judged->probes, probe_cost);
    if (!exchange_stands_alone(&exam->exchange)) {
        exchange_add(&problem->thin, &exam->exchange);
        problem->thin_probe_cost = add_saturating(problem->thin_probe_cost, probe_cost);
        trial->builder->failed |= !scene_list_contacts(&exam->scene, &problem->thin_contacts, true);
    } else if (!enter_ruling(trial, problem, standing, &ruling, probe_cost)) {
        return true;
    } else if (is_shown(exam, problem)) {
        trial->builder->contacts = &trial->contacts;
        return keep_line(trial->builder, problem, ruling_verdict(&ruling), error);
    }
    struct suspect suspect = {exam->line, (uint32_t)table_index(&trial->problems, problem), tenant};
    return VEC_PUSH(&trial->suspects, suspect) || FAIL_MEMORY(error);
}

static bool hear_line(struct trial *trial, struct gathered_line *line, struct error *error)
{
    struct examination *exam = trial->builder->exam;
    if (!moments_settle(&line->moments))
        return FAIL_MEMORY(error);
    if (!examine_uses(exam, line, ALL_TENANTS, error) ||
        !hints_consider(&trial->hints, trial->builder, error))
        return false;
    if (counts_hitm(&exam->counts) + counts_peer(&exam->counts))
        counts_add(&trial->analysis->snooped_totals, &exam->counts);
    if (!exam->exchange.lines)
        return true;
    if (!examine_names(exam, error))
        return false;
    if (is_goroutine_stack(exam))
        return true;
    int count = (int)find_tenants(exam, &trial->name);
    if (count < 2)
        return count ? note_suspect(trial, ALL_TENANTS, error) : FAIL_MEMORY(error);
    for (int tenant = 0; tenant < count; tenant++)
        if (!examine_uses(exam, line, tenant, error) ||
            (exam->exchange.lines &&
             !(examine_names(exam, error) && note_suspect(trial, tenant, error))))
            return false;
    return true;
}

static bool hear_lines(struct trial *trial, struct gathered *gathered, struct error *error)
{
    const struct examination *exam = trial->builder->exam;
    const struct progress *progress = &exam->setup->recording->progress;
    for (size_t row = 0; row < gathered->rows.count;) {
        struct gathered_line *line = table_find(&gathered->lines, table_at(&gathered->rows, row));
        if (!progress_update(progress, "Judging lines", row, gathered->rows.count, error) ||
            (survey_wants(exam->survey, line->key) && !hear_line(trial, line, error)))
            return false;
        row += line->rows.count;
    }
    for (size_t i = 0; i < trial->problems.count; i++) {
        struct problem *problem = table_at(&trial->problems, i);
        if (problem->thin.lines) {
            struct ruling ruling;
            enum standing standing =
                model_rule(&exam->backdrop, &problem->thin, &problem->thin_contacts, &ruling);
            problem->thin_verdict = ruling_verdict(&ruling);
            problem->is_thin_contended =
                enter_ruling(trial, problem, standing, &ruling, problem->thin_probe_cost);
        }
    }
    return true;
}

static bool build_suspect(struct trial *trial, const struct suspect *suspect, struct error *error)
{
    struct builder *builder = trial->builder;
    struct examination *exam = builder->exam;
    struct problem *problem = table_at(&trial->problems, suspect->problem);
    if (!is_shown(exam, problem) || !problem->ruling.samples)
        return true;
    if (!examine_uses(exam, suspect->line, ALL_TENANTS, error) || !examine_names(exam, error))
        return false;
    if (suspect->tenant != ALL_TENANTS &&
        !((find_tenants(exam, &trial->name) || FAIL_MEMORY(error)) &&
          examine_uses(exam, suspect->line, suspect->tenant, error) && examine_names(exam, error)))
        return false;
    enum verdict verdict = problem->thin_verdict;
    builder->contacts = &problem->thin_contacts;
    if (exchange_stands_alone(&exam->exchange)) {
        struct ruling ruling;
        rule_on_line(trial, &ruling);
        verdict = ruling_verdict(&ruling);
        builder->contacts = &trial->contacts;
    } else if (problem->is_thin_contended) {
        builder->failed |= !scene_list_contacts(&exam->scene, &problem->thin_contacts, false);
    } else {
        return true;
    }
    return keep_line(builder, problem, verdict, error);
}

static int order_gists(const void *first, const void *second)
{
    const struct gist *a = first, *b = second;
    return a->share != b->share ? (a->share < b->share ? 1 : -1) : strcmp(a->name, b->name);
}

static int order_findings(const void *first, const void *second)
{
    const struct finding *a = first, *b = second;
    return a->cost != b->cost ? compare_u64(b->cost, a->cost) : strcmp(a->name, b->name);
}

static struct gist gist_of(struct builder *builder, const char *name, const struct ruling *ruling)
{
    const struct examination *exam = builder->exam;
    uint64_t tick_ns = exam->setup->source->sampling.tick_ns;
    struct gist gist = {
        .id = arena_strdup(builder->arena, finding_id(name).text),
        .name = builder_copy(builder, name, strlen(name) + 1, 1),
        .verdict = ruling_verdict(ruling),
        .share = share_of_cost(exam->survey, ruling->cost),
        .ticks = ruling->samples,
    };
    if (tick_ns)
        gist.ticks =
            max_u64(1, (uint64_t)(gist.share * (double)survey_effective_ticks(exam->survey) + 0.5));
    builder->failed |= !gist.id;
    return gist;
}

static void list_problems(struct trial *trial)
{
    struct builder *builder = trial->builder;
    struct analysis *analysis = trial->analysis;
    VEC(struct finding) findings = {0};
    VEC(struct gist) minor = {0}, undecided = {0};
    for (size_t i = 0; !builder->failed && i < trial->problems.count; i++) {
        const struct problem *problem = table_at(&trial->problems, i);
        const struct ruling *ruling = &problem->ruling, doubt = {.cost = problem->undecided_cost};
        if (doubt.cost)
            builder->failed |= !VEC_PUSH(&undecided, gist_of(builder, problem->name, &doubt));
        if (!problem->lines.count && !ruling->cost)
            continue;
        struct gist gist = gist_of(builder, problem->name, ruling);
        if (!problem->lines.count) {
            builder->failed |= !VEC_PUSH(&minor, gist);
            analysis->share_below_floor += gist.share;
            continue;
        }
        struct finding finding = {gist.id,
                                  gist.name,
                                  gist.verdict,
                                  ruling_confidence(ruling),
                                  .resolution_ns = ruling->resolution_ns,
                                  .cost = ruling->cost,
                                  .share = gist.share,
                                  .ticks = gist.ticks};
        BUILDER_KEEP(builder, &finding.lines, &problem->lines);
        if (!builder->failed)
            finish_finding(builder, &finding);
        builder->failed |= !VEC_PUSH(&findings, finding);
    }
    VEC_SORT(&findings, order_findings);
    VEC_SORT(&minor, order_gists);
    VEC_SORT(&undecided, order_gists);
    BUILDER_KEEP(builder, &analysis->findings, &findings);
    BUILDER_KEEP(builder, &analysis->below_floor, &minor);
    BUILDER_KEEP(builder, &analysis->undecided, &undecided);
    VEC_FREE(&findings);
    VEC_FREE(&minor);
    VEC_FREE(&undecided);
}

static void link_and_advise(struct builder *builder, struct analysis *analysis)
{
    VEC(const struct line *) lines = {0};
    for (size_t i = 0; !builder->failed && i < analysis->findings.count; i++) {
        struct finding *finding = (struct finding *)&analysis->findings.items[i];
        VEC_EACH (line, &finding->lines) {
            ((struct line *)*line)->finding = finding;
            builder->failed |= !VEC_PUSH(&lines, *line);
        }
        counts_add(&analysis->contended_totals, &finding->counts);
        builder->failed |= !advise(analysis, finding, builder->arena, &finding->advice) ||
                           !list_callers(finding, builder->arena, &finding->advice) ||
                           !word_advice(finding, analysis->line_size, builder->arena);
    }
    VEC_SORT(&lines, order_lines_by_cost);
    BUILDER_KEEP(builder, &analysis->lines, &lines);
    VEC_FREE(&lines);
}

bool judge_lines(struct builder *builder, struct gathered *gathered, struct analysis *analysis,
                 struct judged *judged, struct error *error)
{
    struct trial trial = {builder, analysis, judged,
                          .problems = TABLE_OF(struct problem, const char *)};
    const struct progress *progress = &builder->exam->setup->recording->progress;
    bool ok = hear_lines(&trial, gathered, error);
    for (size_t i = 0; ok && i < trial.suspects.count; i++)
        ok = progress_update(progress, "Naming data", i, trial.suspects.count, error) &&
             build_suspect(&trial, &trial.suspects.items[i], error);
    if (ok) {
        list_problems(&trial);
        link_and_advise(builder, analysis);
        hints_finish(&trial.hints, builder, analysis);
        build_rollups(builder, analysis);
        ok = !builder->failed || FAIL_MEMORY(error);
    }
    for (size_t i = 0; i < trial.problems.count; i++) {
        struct problem *problem = table_at(&trial.problems, i);
        VEC_FREE(&problem->lines);
        VEC_FREE(&problem->thin_contacts);
    }
    table_free(&trial.problems);
    VEC_FREE(&trial.contacts);
    VEC_FREE(&trial.suspects);
    VEC_FREE(&trial.hints.hints);
    buffer_free(&trial.name);
    interned_free(&trial.names);
    return ok;
}
