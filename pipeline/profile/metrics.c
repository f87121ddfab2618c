#include "pipeline/profile/metrics.h"

#include <stdlib.h>

#include "base/limits.h"
#include "synth/recorded/recorded.h"
#include "synth/timer/timer.h"

enum {
    /* Following every call of a longer trace takes over a second. */
    SHORT_TRACE_BYTES = 16 << 20,
    /* A byte holds some ten instructions, so this gives about a million samples. */
    TRACE_BYTES_PER_PERIOD = 100000,
    TRACED_DEPTH = 128,
};

static uint64_t trace_bytes(const struct recording *recording)
{
    uint64_t bytes = 0;
    VEC_EACH (buffer, &recording->file->aux_buffers)
        bytes = add_saturating(bytes, buffer->size);
    return bytes;
}

static const struct source *source_of(const struct recording *recording,
                                      const struct metric *metric)
{
    VEC_EACH (item, &recording->sources) {
        const struct source *source = *item;
        bool fits = source->letters && strchr(source->letters, 'i');
        if (metric->kind == METRIC_ACCESSES)
            fits = source->yields_memory && source->sampling.trigger == TRIGGER_ACCESS;
        if (metric->kind == METRIC_EVENT)
            fits =
                source->type == (timer_claims_event(&recording->file->events.items[metric->event])
                                     ? &timer_source_type
                                     : &recorded_source_type);
        if (fits)
            return source;
    }
    return NULL;
}

bool metric_of_accesses(const struct recording *recording, struct metric *metric)
{
    *metric = (struct metric){.kind = METRIC_ACCESSES, .name = "memory"};
    const struct source *source = source_of(recording, metric);
    if (source)
        metric->unit = share_basis_label(source->sampling.share_basis);
    return source;
}

bool metrics_list(const struct recording *recording, metric_list *list)
{
    const struct itrace *itrace = &recording->itrace;
    const char *counted =
        itrace_has(itrace, 'y') && !itrace_has(itrace, 'i') ? "cycles" : "instructions";
    struct metric trace = {.kind = METRIC_TRACE, .name = counted, .unit = counted}, accesses;
    const struct source *traced = source_of(recording, &trace);
    bool has_accesses = metric_of_accesses(recording, &accesses);
    bool trace_leads = traced && (itrace_has_period(itrace) ||
                                  (!has_accesses && trace_bytes(recording) <= SHORT_TRACE_BYTES));
    bool ok =
        (!trace_leads || VEC_PUSH(list, trace)) && (!has_accesses || VEC_PUSH(list, accesses));
    VEC_EACH (event, &recording->file->events)
        if (event->sample_count)
            ok = ok && VEC_PUSH(list, (struct metric){
                                          METRIC_EVENT, event->name,
                                          timer_event_is_clock(event) ? "CPU time" : event->name,
                                          (uint16_t)(event - recording->file->events.items)});
    if (traced && !trace_leads)
        ok = ok && VEC_PUSH(list, trace);
    if (traced && strchr(traced->letters, 'q'))
        ok = ok && VEC_PUSH(list, (struct metric){METRIC_PACKETS, "targets", "branch targets", 0});
    return ok;
}

bool metric_named(const struct recording *recording, const char *name, struct metric *metric,
                  struct error *error)
{
    metric_list metrics = {0};
    struct buffer names = {0};
    bool ok = metrics_list(recording, &metrics) || FAIL_MEMORY(error), is_found = false;
    VEC_EACH (each, &metrics) {
        if (!is_found && (is_found = strcmp(each->name, name) == 0))
            *metric = *each;
        buffer_printf(&names, "%s%s", names.size ? ", " : "", each->name);
    }
    if (ok && !is_found)
        ok = FAIL(error, ERROR_USAGE, "%s has no event '%s'; it has %s", recording->file->path,
                  name, names.size ? buffer_text(&names) : "none with samples");
    VEC_FREE(&metrics);
    buffer_free(&names);
    return ok;
}

/* Not a multiple of any short loop's length, which would hit the same instructions each time. */
static uint64_t prime_from(uint64_t number)
{
    for (uint64_t factor = 2; factor * factor <= number; factor++) {
        if (number % factor == 0) {
            number++;
            factor = 1;
        }
    }
    return number;
}

/* The user's own period and depth stand. */
static struct itrace itrace_for(const struct recording *recording, const struct metric *metric)
{
    struct itrace itrace = recording->itrace;
    uint64_t bytes = trace_bytes(recording);
    bool has_flow = recording_traces_flow(recording);
    if (!itrace_has_period(&itrace)) {
        itrace.letters |= itrace_bit('i');
        itrace.unit = ITRACE_INSTRUCTIONS;
        itrace.period = has_flow ? prime_from(bytes / TRACE_BYTES_PER_PERIOD + 1) : 1;
    }
    if (has_flow && !itrace_has(&itrace, 'g') && bytes <= SHORT_TRACE_BYTES) {
        itrace.letters |= itrace_bit('g');
        itrace.callchain_depth = TRACED_DEPTH;
    }
    itrace.letters &= itrace_bit(itrace_has(&itrace, 'i') ? 'i' : 'y') | itrace_bit('g') |
                      itrace_bit('q') | itrace_bit('Z') | itrace_bit('T');
    if (metric->kind == METRIC_PACKETS) {
        itrace.letters = itrace_bit('i') | itrace_bit('q');
        itrace.quick = 1;
    }
    itrace.is_explicit = false;
    return itrace;
}

struct metric_job {
    const struct metric *metric;
    struct sample_filter filter;
    struct metric_taker *const *takers;
    struct metric_scan *scan;
};

struct metric_sink {
    struct sample_sink sink;
    const struct metric_job *job;
    const struct recording *recording;
    struct metric_taker *taker;
    uint64_t samples, cost, first_time, last_time;
    struct sample filtered[SAMPLE_BATCH];
};

static bool deliver(struct sample_sink *base, const struct sample *samples, size_t count,
                    struct error *error)
{
    struct metric_sink *sink = (struct metric_sink *)base;
    const struct metric *metric = sink->job->metric;
    if (!filter_is_empty(&sink->job->filter)) {
        count = filter_samples(&sink->job->filter, sink->recording, samples, count, sink->filtered);
        samples = sink->filtered;
    }
    for (const struct sample *sample = samples; sample < samples + count; sample++) {
        if (metric->kind == METRIC_EVENT && sample->event != metric->event)
            continue;
        uint64_t cost = max_u64(metric->kind == METRIC_ACCESSES ? sample->cost : sample->period, 1);
        sink->samples++;
        sink->cost = add_saturating(sink->cost, cost);
        sink->first_time = min_u64(sink->first_time, sample->time);
        sink->last_time = max_u64(sink->last_time, sample->time);
        if (!sink->taker->take(sink->taker, sample, cost))
            return FAIL_MEMORY(error);
    }
    return true;
}

static uint32_t kinds_of(const struct metric *metric, const struct source *source)
{
    if (metric->kind == METRIC_ACCESSES)
        return BIT(SAMPLE_MEMORY);
    if (metric->kind != METRIC_EVENT)
        return BIT(SAMPLE_INSTRUCTION) | BIT(SAMPLE_CYCLES);
    return source->sampling.tick_ns ? BIT(SAMPLE_PLAIN) : BIT(SAMPLE_PLAIN) | BIT(SAMPLE_MEMORY);
}

static unsigned thinning(const struct recording *recording, const struct metric_job *job,
                         const struct source *source)
{
    enum {
        LEAST_JOBS = 64
    };
    const struct metric *metric = job->metric;
    uint64_t samples = metric->kind == METRIC_ACCESSES ? source->sample_estimate
                       : metric->kind == METRIC_EVENT
                           ? recording->file->events.items[metric->event].sample_count
                           : 0;
    /* What passes a filter may all lie in a few jobs. */
    if (!job->scan->most_samples || !filter_is_empty(&job->filter))
        return 1;
    return (unsigned)max_u64(
        min_u64(samples / job->scan->most_samples, source->job_count / LEAST_JOBS), 1);
}

static bool run_scan(struct recording *recording, void *context, struct error *error)
{
    const struct metric_job *job = context;
    const struct source *source = source_of(recording, job->metric);
    struct metric_scan *scan = job->scan;
    if (!source)
        return true;
    struct metric_sink *workers = calloc(recording->workers, sizeof *workers);
    struct sample_sink *sinks[LIMIT_WORKERS];
    if (!workers)
        return FAIL_MEMORY(error);
    for (unsigned i = 0; i < recording->workers; i++) {
        sinks[i] = &workers[i].sink;
        workers[i].sink =
            (struct sample_sink){.kinds = kinds_of(job->metric, source), .deliver = deliver};
        workers[i].job = job;
        workers[i].recording = recording;
        workers[i].taker = job->takers[i];
        workers[i].first_time = UINT64_MAX;
    }
    scan->one_in = thinning(recording, job, source);
    scan->has_chains = recording_may_have_callers(recording);
    bool ok = recording_scan(recording, source, scan->one_in, "Profiling", sinks, error);
    for (const struct metric_sink *at = workers; at < workers + recording->workers; at++) {
        if (at->samples && (!scan->samples || at->first_time < scan->first_time))
            scan->first_time = at->first_time;
        scan->last_time = max_u64(scan->last_time, at->last_time);
        scan->samples += at->samples;
        scan->cost = add_saturating(scan->cost, at->cost);
        scan->gaps += at->sink.counts.decode_errors + at->sink.counts.lost;
    }
    free(workers);
    return ok;
}

bool metric_scan(const struct profile_scope *scope, const struct metric *metric,
                 struct metric_taker *const *takers, struct metric_scan *scan, struct error *error)
{
    struct recording *recording = scope->recording;
    struct metric_job job = {.metric = metric, .takers = takers, .scan = scan};
    struct itrace itrace = itrace_for(recording, metric);
    *scan = (struct metric_scan){.most_samples = scan->most_samples, .one_in = 1};
    bool ok = filter_of_options(scope->options, recording, &job.filter, error) &&
              (metric->kind < METRIC_TRACE
                   ? run_scan(recording, &job, error)
                   : recording_with_itrace(recording, &itrace, run_scan, &job, error));
    filter_free(&job.filter);
    return ok;
}
