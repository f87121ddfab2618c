#include "pipeline/passes.h"

#include "base/limits.h"

enum {
    FORECAST_ONE_IN = 32,
    MOST_JOURNAL_BYTES = 64 << 20,
    JOURNAL_BYTES_OF_ACCESS = 12,
};

/*
 * One reading. It surveys if it has a `survey`, and gathers if it has a `guide`. If that is the
 * survey itself, the accesses wait in a journal until the end, and are dropped if they are too
 * many.
 */
struct pass {
    const char *stage;
    unsigned one_in;
    struct survey *survey;
    const struct survey *guide;
    struct gathering *gathering;
    bool has_gathered;
};

struct pass_worker {
    struct sample_sink sink;
    const struct analysis_setup *setup;
    struct survey_worker *survey;
    struct gather_worker *gather;
    size_t journal_bytes; /* 0 without one */
    struct locator locator;
    struct located_batch batch;
    struct sample filtered[SAMPLE_BATCH];
};

static bool deliver(struct sample_sink *sink, const struct sample *samples, size_t count,
                    struct error *error)
{
    struct pass_worker *worker = (struct pass_worker *)sink;
    const struct analysis_setup *setup = worker->setup;
    if (!filter_is_empty(&setup->filter)) {
        count = filter_samples(&setup->filter, setup->recording, samples, count, worker->filtered);
        samples = worker->filtered;
    }
    locate_batch(&worker->locator, samples, count, &worker->batch);
    if (worker->survey && !survey_take(worker->survey, &worker->batch))
        return FAIL_MEMORY(error);
    if (!worker->gather)
        return true;
    if (!worker->journal_bytes)
        return gather_take(worker->gather, &worker->batch) || FAIL_MEMORY(error);
    if (!gather_put_off(worker->gather, &worker->batch, worker->journal_bytes)) {
        gather_worker_destroy(worker->gather);
        worker->gather = NULL;
    }
    return true;
}

static bool prepare_worker(const struct analysis_setup *setup, const struct pass *pass,
                           const struct survey_worker *first, struct pass_worker *worker,
                           struct error *error)
{
    bool wants_ticks = pass->survey && setup->source->sampling.tick_ns;
    worker->sink.kinds = 1u << SAMPLE_MEMORY | (wants_ticks ? 1u << SAMPLE_PLAIN : 0);
    worker->sink.kinds |= pass->guide && setup->source->sampling.tick_ns ? 1u << SAMPLE_POLL : 0;
    worker->sink.deliver = deliver;
    worker->sink.seeks_sharing = true;
    worker->setup = setup;
    if (pass->guide == pass->survey)
        worker->journal_bytes = MOST_JOURNAL_BYTES / setup->recording->workers;
    worker->locator.machine = setup->recording->machine;
    worker->locator.line_shift = setup->line_shift;
    return (!pass->survey || (worker->survey = survey_worker_create(setup, first, error))) &&
           (!pass->guide ||
            (worker->gather = gather_worker_create(setup, pass->guide, pass->gathering, error)));
}

static bool sum_up(const struct analysis_setup *setup, struct pass *pass,
                   const struct pass_worker *workers, unsigned count, struct error *error)
{
    struct survey_worker *surveys[LIMIT_WORKERS] = {0};
    struct gather_worker *gathers[LIMIT_WORKERS] = {0};
    struct scan_counts scan = {0};
    pass->has_gathered = true;
    for (unsigned i = 0; i < count; i++) {
        surveys[i] = workers[i].survey;
        gathers[i] = workers[i].gather;
        pass->has_gathered &= gathers[i] != NULL;
        scan.decode_errors += workers[i].sink.counts.decode_errors;
        scan.lost += workers[i].sink.counts.lost;
        scan.resolved += workers[i].sink.counts.resolved;
        scan.unresolved += workers[i].sink.counts.unresolved;
    }
    if (pass->survey) {
        if (!survey_finish(setup, surveys, count, pass->one_in, pass->survey, error))
            return false;
        pass->survey->scan = scan;
    }
    return !pass->has_gathered || gather_finish(gathers, count, error);
}

static bool run_pass(const struct analysis_setup *setup, struct pass *pass, struct error *error)
{
    unsigned count = setup->recording->workers;
    struct pass_worker *workers = calloc(count, sizeof *workers);
    struct sample_sink *sinks[LIMIT_WORKERS] = {0};
    if (!workers)
        return FAIL_MEMORY(error);
    bool ok = true;
    for (unsigned i = 0; ok && i < count; i++) {
        sinks[i] = &workers[i].sink;
        ok = prepare_worker(setup, pass, workers[0].survey, &workers[i], error);
    }
    ok = ok &&
         recording_scan(setup->recording, setup->source, pass->one_in, pass->stage, sinks, error) &&
         sum_up(setup, pass, workers, count, error);
    for (unsigned i = 0; i < count; i++) {
        survey_worker_destroy(workers[i].survey);
        gather_worker_destroy(workers[i].gather);
    }
    free(workers);
    return ok;
}

/*
 * A glance at a long recording often shows all of its candidates, and then they can be gathered
 * during the survey. The survey itself says whether that was enough, so the result is the same.
 */
bool run_passes(const struct analysis_setup *setup, struct survey *survey,
                struct gathered *gathered, struct error *error)
{
    struct survey forecast = {0};
    struct gathering all = {PTHREAD_MUTEX_INITIALIZER, gathered};
    *gathered = gathered_empty();
    struct pass glance = {"Reading samples", FORECAST_ONE_IN, .survey = &forecast};
    struct pass first = {"Reading samples", 1, .survey = survey, .gathering = &all};
    struct pass second = {"Following lines", 1, .guide = survey, .gathering = &all};
    const struct source *source = setup->source;
    bool ok = true;
    if (source->job_count >= 2 * FORECAST_ONE_IN) {
        ok = run_pass(setup, &glance, error);
        first.guide = ok && survey_is_settled(&forecast) ? &forecast : NULL;
    }
    if (!first.guide && source->sampling.tick_ns &&
        source->sample_estimate <= MOST_JOURNAL_BYTES / JOURNAL_BYTES_OF_ACCESS)
        first.guide = survey;
    ok = ok && run_pass(setup, &first, error);
    if (ok && !(first.has_gathered && survey_covers(first.guide, survey))) {
        gathered_free(gathered);
        ok = run_pass(setup, &second, error);
    }
    survey_free(&forecast);
    return ok;
}
