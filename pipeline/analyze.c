/* The public API's analysis handle: from the caller's options to findings. */
#include "c2c/model/account.h"
#include "c2c/model/thresholds.h"
#include "pipeline/boundary.h"
#include "pipeline/findings/conclude.h"
#include "pipeline/handles.h"
#include "pipeline/heap_questions.h"
#include "pipeline/passes.h"

enum {
    LEAST_LINE_SIZE = 16,
    USUAL_LINE_SIZE = 64,
    /* The kernel's PID_MAX_LIMIT. */
    ID_LIMIT = (4 << 20) + 1,
};

struct auxc2c_analysis {
    struct analysis analysis;
    struct arena arena;
    struct namer *namer;
};

const struct analysis *analysis_of(const struct auxc2c_analysis *handle)
{
    return &handle->analysis;
}

struct namer *namer_of(const struct auxc2c_analysis *handle)
{
    return handle->namer;
}

/* The timer, if it stands beside a trace. */
static const struct source *ticks_of_trace(const struct recording *recording)
{
    return recording_traces_accesses(recording) ? recording_ticks(recording) : NULL;
}

/* Shares of different sources cannot be added, so one speaks: measured over inferred. */
static const struct source *choose_source(struct recording *recording)
{
    const struct source *best = NULL, *ticks = ticks_of_trace(recording);
    size_t candidates = 0;
    VEC_EACH (source, &recording->sources) {
        if (!(*source)->yields_memory || *source == ticks)
            continue;
        candidates++;
        if (!best ||
            sampling_sees_snoops(&(*source)->sampling) > sampling_sees_snoops(&best->sampling))
            best = *source;
    }
    if (best && candidates > 1)
        warnings_add(&recording->warnings,
                     "The recording has memory samples of several kinds; only %s's are used.",
                     best->name);
    return best;
}

static bool is_line_size(uint64_t size)
{
    return size >= LEAST_LINE_SIZE && size <= MAX_LINE_SIZE && !(size & (size - 1));
}

static bool choose_line_size(const struct auxc2c_analyze_options *options,
                             struct analysis_setup *setup, struct error *error)
{
    uint32_t recorded = setup->recording->file->features.line_size;
    if (recorded && !is_line_size(recorded) && !options->line_size)
        warnings_add(&setup->recording->warnings,
                     "The recorded line size, %u, cannot be right; assuming %u. See --line-size.",
                     recorded, USUAL_LINE_SIZE);
    uint64_t size = options->line_size       ? options->line_size
                    : is_line_size(recorded) ? recorded
                                             : USUAL_LINE_SIZE;
    size <<= options->double_line != 0;
    if (!is_line_size(size))
        return FAIL(error, ERROR_USAGE, "the line size must be a power of two from %u to %u",
                    LEAST_LINE_SIZE, MAX_LINE_SIZE);
    setup->line_size = (uint32_t)size;
    setup->line_shift = (unsigned)__builtin_ctzll(size);
    return true;
}

static bool parse_ids(const char *what, const char *text, id_list *list, struct error *error)
{
    if (text && !(id_list_parse(list, text, ID_LIMIT) && list->count))
        return FAIL(error, ERROR_USAGE, "'%s' is not a list of %s, such as 4,6-9", text, what);
    return true;
}

bool filter_of_options(const struct auxc2c_analyze_options *options,
                       const struct recording *recording, struct sample_filter *filter,
                       struct error *error)
{
    filter->from_time = options->from_time;
    filter->until_time = options->until_time;
    return parse_ids("process ids", options->pids, &filter->pids, error) &&
           parse_ids("thread ids", options->tids, &filter->tids, error) &&
           parse_ids("CPUs", options->cpus, &filter->cpus, error) &&
           (!options->cgroup || filter_add_cgroup(filter, recording->file, options->cgroup, error));
}

static bool set_up(const struct auxc2c_analyze_options *options, struct analysis_setup *setup,
                   struct error *error)
{
    const unsigned all_keys = COALESCE_PID | COALESCE_TID | COALESCE_IP | COALESCE_BINARY;
    if (options->coalesce & ~all_keys)
        return FAIL(error, ERROR_UNSUPPORTED, "unknown coalesce keys %#x", options->coalesce);
    setup->source = choose_source(setup->recording);
    setup->coalesce = options->coalesce ? options->coalesce : COALESCE_IP;
    setup->show_all = options->show_all;
    return choose_line_size(options, setup, error) &&
           filter_of_options(options, setup->recording, &setup->filter, error);
}

static bool look(const struct analysis_setup *setup, struct auxc2c_analysis *result,
                 struct error *error)
{
    struct survey survey = {0};
    struct gathered gathered = {0};
    bool ok = (!setup->source || run_passes(setup, &survey, &gathered, error)) &&
              conclude(setup, &survey, &gathered, result->namer, &result->arena, &result->analysis,
                       error);
    gathered_free(&gathered);
    survey_free(&survey);
    return ok;
}

/* Most shared lines are harmless, so only proof that it pays buys the memory to follow them all. */
static bool fill(struct analysis_setup *setup, struct auxc2c_analysis *result, struct error *error)
{
    setup->is_thorough = false;
    if (!ask_heap_of_samples(setup->recording, setup->source, error) ||
        !(result->namer = namer_create(setup->recording->machine, error)) ||
        !look(setup, result, error))
        return false;
    setup->is_thorough =
        result->analysis.account.blind_spots[BLIND_DROPPED].could_hold >= NOTABLE_SHARE;
    if (setup->is_thorough)
        arena_free(&result->arena);
    return !setup->is_thorough || look(setup, result, error);
}

static bool sees_more(const struct analysis *a, const struct analysis *b)
{
    if (!a->findings.count != !b->findings.count)
        return a->findings.count;
    return account_blindest(&a->account)->could_hold < account_blindest(&b->account)->could_hold;
}

/*
 * A trace may miss much of the run, or most addresses of code that chases pointers. Its ticks then
 * tell more by themselves, since the address of each is at hand.
 */
static bool try_ticks_alone(struct analysis_setup *setup, struct auxc2c_analysis **best,
                            struct error *error)
{
    const struct analysis *traced = &(*best)->analysis;
    const struct source *ticks = ticks_of_trace(setup->recording);
    if (!ticks || setup->source->sampling.trigger != TRIGGER_TRACE ||
        (account_is_conclusive(&traced->account) &&
         (setup->source->takes_in_ticks || traced->findings.count)))
        return true;
    struct auxc2c_analysis *other = calloc(1, sizeof *other);
    setup->source = ticks;
    bool ok = (other || FAIL_MEMORY(error)) && fill(setup, other, error);
    bool is_better = ok && sees_more(&other->analysis, traced);
    auxc2c_analysis_free(is_better ? *best : other);
    *best = is_better ? other : *best;
    return ok;
}

static bool analyze(struct auxc2c_recording *recording, const struct auxc2c_analyze_options *theirs,
                    struct auxc2c_analysis **result, struct error *error)
{
    struct auxc2c_analyze_options options;
    if (!result)
        return FAIL(error, ERROR_USAGE, "auxc2c_analyze needs a place for the analysis");
    *result = NULL;
    if (!sized_import(&options, sizeof options, theirs, error) || !handle_prepare(recording, error))
        return false;
    struct auxc2c_analysis *analysis = calloc(1, sizeof *analysis);
    if (!analysis)
        return FAIL_MEMORY(error);
    struct analysis_setup setup = {.recording = recording_of(recording)};
    if (set_up(&options, &setup, error) && fill(&setup, analysis, error) &&
        try_ticks_alone(&setup, &analysis, error))
        *result = analysis;
    else
        auxc2c_analysis_free(analysis);
    filter_free(&setup.filter);
    return *result;
}

enum auxc2c_status auxc2c_analyze(struct auxc2c_recording *recording,
                                  const struct auxc2c_analyze_options *options,
                                  struct auxc2c_analysis **analysis, struct auxc2c_error *error)
{
    struct error failure;
    return analyze(recording, options, analysis, &failure) ? AUXC2C_OK : status_of(&failure, error);
}

void auxc2c_analysis_free(struct auxc2c_analysis *analysis)
{
    if (!analysis)
        return;
    if (analysis->namer)
        namer_destroy(analysis->namer);
    arena_free(&analysis->arena);
    free(analysis);
}
