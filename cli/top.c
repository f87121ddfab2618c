#include <locale.h>
#include <math.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/report_output.h"
#include "cli/top_session.h"

#define AT(member) offsetof(struct top_options, member)

#define USUAL_WINDOW 5.0
#define USUAL_INTERVAL 1.0
#define SHORTEST_INTERVAL 0.1
/* The viewer opens with this much, so that it does not seem to hang. */
#define FIRST_GLANCE 0.3

enum {
    USUAL_WINDOW_BYTES = 32 << 20,
    USUAL_PROFILES = 1000,
};

static const struct option_spec window_options[] = {
    {"window", 0, OPTION_DURATION, AT(window), "TIME",
     "How far back each report looks (default 5s); a longer one shows smaller findings"},
    {"interval", 0, OPTION_DURATION, AT(interval), "TIME", "Between reports (default 1s)"},
    {"max-size", 0, OPTION_TEXT, AT(record.max_size), "SIZE",
     "Shorten the window where its samples would take more memory than this (default 32M)"},
    {0},
};

static const struct option_spec output_options[] = {
    {"json", 0, OPTION_FLAG, AT(report.json), NULL, "Print each report as one line of JSON"},
    {"brief", 0, OPTION_FLAG, AT(report.brief), NULL,
     "Print each report's findings as text (the default, unless on a terminal)"},
    {"stdio", 0, OPTION_FLAG, AT(report.stdio), NULL, "The same, with the tables of perf c2c"},
    {"pprof", 0, OPTION_CACHE, AT(profiles.path), "DIR",
     "Write a pprof profile of each --window of time there; then nothing is printed unless asked"},
    {"keep", 0, OPTION_NUMBER, AT(profiles.most_profiles), "N",
     "Remove the oldest of those profiles beyond this many (default 1000)"},
    {"top", 0, OPTION_NUMBER, AT(report.top), "N", "Print only the N costliest findings"},
    {"show-all", 0, OPTION_FLAG, AT(report.show_all), NULL,
     "Show findings below a thousandth of the cost too"},
    {"line-size", 0, OPTION_NUMBER, AT(report.line_size), "N",
     "Bytes in a cache line (default: as on this machine)"},
    {"source-root", 0, OPTION_FOLDER, AT(report.source_root), "DIR",
     "Where the sources are (default: the current folder)"},
    {0},
};

static const struct option_spec sampling_options[] = {
    {"source", 0, OPTION_TEXT, AT(record.source), "auto|pebs|ibs|spe|timer",
     "How to sample (default auto: the best that works here)"},
    {"freq", 'F', OPTION_NUMBER_OR_MAX, AT(record.frequency), "HZ",
     "Samples a second on each busy CPU"},
    {"ldlat", 'l', OPTION_NUMBER, AT(record.load_latency), "CYCLES",
     "With a hardware source, sample only loads at least this slow"},
    {"all-user", 'u', OPTION_FLAG, AT(record.all_user), NULL, "Leave out the kernel's code"},
    {"no-waits", 0, OPTION_FLAG, AT(record.no_waits), NULL,
     "Do not look for threads that sleep on locks"},
    {"call-chains", 'g', OPTION_FLAG, AT(record.call_graph), NULL,
     "Take call chains, by frame pointers"},
    {"call-graph", 0, OPTION_OPTIONAL_TEXT, AT(record.unwinding), "fp|dwarf",
     "As in record: dwarf needs no frame pointers, but makes each sample far larger"},
    {"verbose", 'v', OPTION_COUNT, AT(record.verbose), NULL,
     "Say in full why no better source was taken"},
    {0},
};

static const struct option_group groups[] = {
    {"What to watch, and when", record_target_options, AT(record)},
    {"The window", window_options, 0},
    {"Output", output_options, 0},
    {"Sampling", sampling_options, 0},
    {"Symbols", input_symbol_options, AT(report.input)},
    {0},
};

static uint64_t nanoseconds(double seconds)
{
    return (uint64_t)(seconds * 1e9);
}

static bool plan_feed(const struct top_options *options, struct record_request *request,
                      struct feed_settings *feeding, struct error *error)
{
    const struct report_options *report = &options->report;
    double window = options->window > 0 ? options->window : fmax(USUAL_WINDOW, options->interval);
    double interval = options->interval > 0 ? options->interval : fmin(USUAL_INTERVAL, window);
    if (interval < SHORTEST_INTERVAL)
        return FAIL(error, ERROR_USAGE, "--interval and --window take 100ms or more");
    if (window < interval)
        return FAIL(error, ERROR_USAGE,
                    "--window is shorter than --interval, so some of the time would not be seen");
    if (text_compare(request->source, "pt") == 0 || text_compare(request->source, "etm") == 0)
        return FAIL(error, ERROR_USAGE,
                    "--source %s: a trace takes longer to decode than to make; use `auxc2c run`",
                    request->source);
    bool prints = report->json || report->brief || report->stdio;
    bool opens_viewer = !prints && output_is_interactive();
    *feeding = (struct feed_settings){
        .first_interval_ns = nanoseconds(opens_viewer ? fmin(FIRST_GLANCE, interval) : interval),
        .interval_ns = nanoseconds(interval),
        .window_ns = nanoseconds(window),
        .window_bytes = request->max_size ? request->max_size : USUAL_WINDOW_BYTES,
        .wants_windows = opens_viewer || prints || !options->profiles.path,
        .wants_stretches = options->profiles.path,
        .takes_terminal = opens_viewer,
    };
    request->max_size = 0;
    request->is_plain = request->is_steady = true;
    request->divert_output = !opens_viewer;
    return true;
}

static int run(void *values, char **operands)
{
    struct top_options *options = values;
    struct record_request request;
    struct feed_settings feeding;
    struct report_settings settings = {0};
    struct error error;
    options->record.build_id_cache = options->report.input.build_id_cache;
    if (options->profiles.most_profiles && !options->profiles.path)
        return console_fail("--keep counts the profiles of --pprof DIR; give that too");
    if (!options->profiles.most_profiles)
        options->profiles.most_profiles = USUAL_PROFILES;
    setlocale(LC_CTYPE, "");
    bool ok = record_request_parse(&options->record, operands, &request, &error) &&
              plan_feed(options, &request, &feeding, &error) &&
              (!options->profiles.path || profile_folder_prepare(&options->profiles, &error)) &&
              report_settings_parse(&options->report, &settings, &error) &&
              ((settings.view.patch = patch_create(options->report.source_root, &error)) ||
               !options->report.source_root);
    int status = ok ? top_session_run(options, &request, &feeding, &settings)
                    : console_fail("%s", error.message);
    patch_destroy(settings.view.patch);
    record_request_free(&request);
    return status;
}

const struct command top_command = {
    .name = "top",
    .operands = "[-- CMD...]",
    .summary = "Watch the contention in running programs, live",
    .description =
        "Opens the viewer on the last five seconds of CMD, or of what -p, --cgroup or -a choose, "
        "and brings it up to date each second. z pauses the screen, and w saves those seconds as "
        "a recording. When the target exits, the last view stays. Nothing else is written to "
        "disk, unless --pprof asks for it.\n\n"
        "Under the viewer CMD gets no input from the terminal, and the end of its output is shown "
        "afterwards; what you have redirected stays so. Quitting sends it a SIGTERM. Without a "
        "terminal, or with --json or --brief, each report is printed instead, and CMD's standard "
        "output goes to standard error.",
    .examples = "# Watch a running server and its workers\n"
                "auxc2c top -p 1234\n"
                "# Look for small findings in a service, over half a minute\n"
                "auxc2c top -G system.slice/db.service --window 30s\n"
                "# Log a report on each ten seconds of the whole machine\n"
                "auxc2c top -a --json --interval 10s > contention.jsonl\n"
                "# Write a profile every half minute, for Pyroscope or Parca\n"
                "auxc2c top -a --window 30s --pprof /var/lib/auxc2c",
    .groups = groups,
    .values_size = sizeof(struct top_options),
    .runs_program = true,
    .run = run,
};
