#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

#include "cli/commands.h"
#include "cli/report_output.h"
#include "cli/report_profile.h"
#include "cli/report_settings.h"
#include "tui/viewer.h"

struct report_job {
    const struct report_options *options;
    struct report_settings settings;
    struct progress_line progress;
    struct auxc2c_recording *recording;
    struct auxc2c_analysis *analysis;
    struct measured_cost *costs;
    struct report_profiles profiles;
    int ending_signal;
};

static bool analyse(struct report_job *job, const struct auxc2c_analyze_options *options)
{
    struct auxc2c_error error = {.size = sizeof error};
    enum auxc2c_status status = auxc2c_analyze(job->recording, options, &job->analysis, &error);
    progress_line_clear(&job->progress);
    if (status != AUXC2C_OK)
        console_fail("%s", error.message);
    return status == AUXC2C_OK;
}

static struct profile_scope scope_of(const struct report_job *job)
{
    return (struct profile_scope){recording_of(job->recording), &job->settings.analyze,
                                  namer_of(job->analysis)};
}

/* Without memory samples, the times are those of the profile. */
static bool find_times(struct report_job *job, uint64_t *first, uint64_t *last)
{
    const struct analysis *analysis = analysis_of(job->analysis);
    struct profile_scope scope = scope_of(job);
    struct profile profile = {0};
    struct error error;
    bool ok =
        analysis->last_time || profile_make(&scope, &(struct profile_request){0}, &profile, &error);
    progress_line_clear(&job->progress);
    *first = analysis->last_time ? analysis->first_time : profile.scan.first_time;
    *last = analysis->last_time ? analysis->last_time : profile.scan.last_time;
    profile_free(&profile);
    if (!ok)
        console_fail("%s", error.message);
    return ok;
}

/* Only an analysis knows when the samples start and end, so a relative --time takes two. */
static bool settle_times(struct report_job *job)
{
    struct report_settings *settings = &job->settings;
    uint64_t first = 0, last = 0;
    if (moment_is_relative(settings->from) || moment_is_relative(settings->until)) {
        if (!analyse(job, NULL) || !find_times(job, &first, &last))
            return false;
        auxc2c_analysis_free(job->analysis);
        job->analysis = NULL;
    }
    settings->analyze.from_time = moment_time(settings->from, first, last);
    settings->analyze.until_time = moment_time(settings->until, first, last);
    return true;
}

static void adopt_analysis(struct report_job *job)
{
    job->settings.view.analysis = analysis_of(job->analysis);
    VEC_EACH (warning, &job->settings.view.analysis->warnings)
        console_warn(*warning);
}

/* A profile needs binaries that the findings did not. */
static void warn_of_missing_code(const struct report_job *job)
{
    const struct analysis *analysis = job->settings.view.analysis;
    struct warnings missing = WARNINGS_EMPTY;
    machine_warn_of_missing(recording_of(job->recording)->machine, &missing);
    VEC_EACH (warning, &missing.list) {
        bool is_said = false;
        VEC_EACH (said, &analysis->warnings)
            is_said |= strcmp(*said, *warning) == 0;
        if (!is_said)
            console_warn(*warning);
    }
    warnings_free(&missing);
}

/* A recording's own clock tells no date, but its file was last written as it ended. */
static uint64_t end_of_recording(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        clock_gettime(CLOCK_REALTIME, &status.st_mtim);
    return (uint64_t)status.st_mtim.tv_sec * 1000000000 + (uint64_t)status.st_mtim.tv_nsec;
}

static bool asks_for_files(const struct report_options *options)
{
    return options->html || options->pprof;
}

static int write_files(const struct report_job *job)
{
    const struct view *view = &job->settings.view;
    const struct report_options *options = job->options;
    int status = options->html ? output_html(view, options->html) : EXIT_DONE;
    if (status != EXIT_DONE || !options->pprof)
        return status;
    /* An empty profile would pass for an all-clear. */
    if (view->analysis->why_inconclusive)
        console_warn(view->analysis->why_inconclusive);
    return output_pprof(view->analysis, end_of_recording(view->analysis->path), options->pprof);
}

static bool asks_for_stdout(const struct report_options *options)
{
    return options->brief || options->stdio || options->stats || options->json ||
           options->profile || options->event || options->annotate;
}

/* Whoever gives an option that only perf c2c has expects its tables. */
static enum text_extent extent_of(const struct report_options *options)
{
    bool as_perf = options->stdio || options->display || options->coalesce || options->node_info ||
                   options->full_symbols || options->no_source || options->call_graph ||
                   options->stitch_lbr || options->show_all || options->double_line;
    if (options->stats)
        return TEXT_ONLY_STATISTICS;
    return as_perf && !options->brief ? TEXT_WITH_TABLES : TEXT_BRIEF;
}

static int add_costs(struct report_job *job)
{
    const struct analysis *analysis = job->settings.view.analysis;
    if (!job->options->measure || !analysis->findings.count)
        return EXIT_DONE;
    job->settings.view.costs = job->costs = calloc(analysis->findings.count, sizeof *job->costs);
    return job->costs ? job->options->measure(job->options->measure_context, analysis, job->costs)
                      : console_fail("out of memory");
}

static int write_stdout(struct report_job *job)
{
    const struct report_options *options = job->options;
    struct view *view = &job->settings.view;
    struct profile_scope scope = scope_of(job);
    struct error error;
    bool ok = report_profiles_make(options, &scope, &job->profiles, view, &error);
    progress_line_clear(&job->progress);
    if (!ok)
        return console_fail("%s", error.message);
    if (view->profile && (!options->json || view->memory))
        warn_of_missing_code(job);
    if (options->json)
        return output_json(view);
    return profile_is_asked(options, scope.recording, view->analysis)
               ? output_profile(&scope, view, options->annotate)
               : output_text(view, extent_of(options));
}

static int print_report(struct report_job *job)
{
    const struct report_options *options = job->options;
    if (!analyse(job, &job->settings.analyze))
        return EXIT_TROUBLE;
    adopt_analysis(job);
    int status = add_costs(job);
    if (status == EXIT_DONE)
        status = write_files(job);
    if (status != EXIT_DONE || (asks_for_files(options) && !asks_for_stdout(options)))
        return status;
    return write_stdout(job);
}

static int browse_report(struct report_job *job)
{
    struct error error;
    struct viewer_request request = {.recording = job->recording,
                                     .options = job->settings.analyze,
                                     .itrace = job->options->input.itrace,
                                     .view = job->settings.view,
                                     .shows_profile = job->options->profile || job->options->event,
                                     .event = job->options->event};
    bool shown = viewer_run(&request, &job->analysis, &error);
    job->ending_signal = request.ending_signal;
    if (job->ending_signal)
        return EXIT_TROUBLE;
    if (!request.started && !job->options->tui)
        return print_report(job);
    if (!shown)
        return console_fail("%s", error.message);
    adopt_analysis(job);
    if (request.had_nothing)
        return output_text(&job->settings.view, TEXT_BRIEF);
    return write_files(job);
}

static bool wants_viewer(const struct report_options *options)
{
    return options->tui ||
           (!asks_for_stdout(options) && !asks_for_files(options) && !options->measure &&
            !options->gate.rules.count && output_is_interactive());
}

static bool read_settings(const struct report_options *options, struct report_settings *settings)
{
    struct error error;
    if (report_settings_parse(options, settings, &error))
        return gate_options_check(&options->gate);
    console_fail("%s", error.message);
    return false;
}

bool report_options_check(const struct report_options *options)
{
    struct report_settings settings;
    return read_settings(options, &settings);
}

int report_recording(const struct report_options *options, const char *path)
{
    struct report_job job = {.options = options};
    struct input_options input = options->input;
    input.path = path;
    if (!read_settings(options, &job.settings))
        return EXIT_TROUBLE;
    setlocale(LC_CTYPE, "");
    int status = EXIT_TROUBLE;
    struct error error;
    job.settings.view.patch = patch_create(options->source_root, &error);
    if (!job.settings.view.patch && options->source_root)
        return console_fail("%s", error.message);
    job.recording = input_open(&input, ITRACE_FOR_REPORT, &job.progress);
    if (job.recording && settle_times(&job))
        status = wants_viewer(options) ? browse_report(&job) : print_report(&job);
    if (status == EXIT_DONE)
        status = gate_status(&options->gate, job.settings.view.analysis);
    free(job.costs);
    report_profiles_free(&job.profiles);
    auxc2c_analysis_free(job.analysis);
    auxc2c_close(job.recording);
    patch_destroy(job.settings.view.patch);
    if (job.ending_signal)
        raise(job.ending_signal);
    return status;
}

static int run_report(void *values, char **operands)
{
    const struct report_options *options = values;
    (void)operands;
    return report_recording(options, options->input.path);
}

static const struct option_group groups[] = {
    {"Input", input_file_options, offsetof(struct report_options, input)},
    REPORT_OPTION_GROUPS(0),
    {"Bare Intel PT", input_raw_pt_options, offsetof(struct report_options, input)},
    {0},
};

const struct command report_command = {
    .name = "report",
    .summary = "Show the contention in a recording",
    .description = "Names the data that threads fight over, says whether the sharing is false or "
                   "true, what it costs and what to change. With --stdio, or another option "
                   "of perf c2c, its statistics and tables follow the findings.\n\n"
                   "On a terminal it opens the viewer, where ? lists the keys.",
    .examples = "# Browse the findings in perf.data\n"
                "auxc2c report\n"
                "# Leave out the first second, and print the three costliest findings\n"
                "auxc2c report --brief --time +1, --top 3\n"
                "# Make a page to attach to a bug report\n"
                "auxc2c report -i server.data --html server.html\n",
    .groups = groups,
    .values_size = sizeof(struct report_options),
    .run = run_report,
};
