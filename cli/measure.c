#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/lab_console.h"
#include "cli/recording_name.h"
#include "cli/report_options.h"
#include "experiment/measure.h"

struct measure_options {
    struct record_options record;
    struct report_options report;
    uint64_t runs;
    char **program;
    off_t input_start;
};

#define VALUE(member) offsetof(struct measure_options, member)

static const struct option_spec own_options[] = {
    {"runs", 0, OPTION_NUMBER, VALUE(runs), "N",
     "Stop after N runs of each kind, from 3 to 100, even if the interval is still wide (default: "
     "10, or fewer once a minute has passed)"},
    {"line-size", 0, OPTION_NUMBER, VALUE(report.line_size), "N",
     "Bytes in a cache line (default: as on this machine)"},
    {0},
};

static int measure_findings(const void *context, const struct analysis *analysis,
                            struct measured_cost *costs)
{
    const struct measure_options *options = context;
    struct lab lab;
    struct error error;
    if (analysis->account.cpu >= 0)
        console_note("measuring %zu finding%s; a run takes %.1f s, and up to %.1f s on one CPU",
                     analysis->findings.count, text_plural(analysis->findings.count),
                     analysis->account.wall, analysis->account.wall + analysis->account.cpu);
    if (analysis->account.cpu > PATIENT_SECONDS)
        console_note(
            "less work, or fewer CPUs ('taskset -c 0-3 auxc2c measure'), would be quicker");
    bool ok = lab_open(&lab, lab_console(), options->input_start, &error) &&
              measure_costs(&lab, analysis, options->program, options->runs, costs, &error);
    return lab_console_close(&lab, ok ? NULL : &error);
}

/* The first run must do the work that the others repeat. */
static bool settle_input(struct measure_options *options)
{
    options->input_start = lab_input_position();
    if (options->input_start >= 0)
        return true;
    lab_console_note_input();
    close(STDIN_FILENO);
    return open("/dev/null", O_RDONLY) == STDIN_FILENO;
}

static int run_measure(void *values, char **operands)
{
    struct measure_options *options = values;
    if (!*operands)
        return console_fail("nothing to measure: give a program after --");
    if (options->runs && (options->runs < LEAST_PAIRS || options->runs > MOST_PAIRS))
        return console_fail("--runs takes %d to %d; fewer give no interval", LEAST_PAIRS,
                            MOST_PAIRS);
    if (!report_options_check(&options->report))
        return EXIT_TROUBLE;
    if (!settle_input(options))
        return console_fail("cannot open /dev/null");
    options->program = operands;
    options->report.measure = measure_findings;
    options->report.measure_context = options;
    options->record.build_id_cache = options->report.input.build_id_cache;
    options->record.divert_output = options->report.json || report_file_on_stdout(&options->report);
    struct recording_name name;
    if (!recording_name_claim(&name, &options->record, true))
        return EXIT_TROUBLE;
    console_note("%s will run more than once, up to %zu times; only the first shows its output",
                 *operands, 1 + 2 * (options->runs ? (size_t)options->runs : USUAL_MEASURED_PAIRS));
    struct record_result recorded = record_with_options(&options->record, operands, true);
    if (recorded.path && (recorded.status || recorded.was_interrupted)) {
        console_note("%s did not end well, so it is not run again and nothing is measured",
                     *operands);
        options->report.measure = NULL;
        options->report.brief |= !options->report.json && !options->report.stdio;
    }
    int status = recorded.path ? report_recording(&options->report, recorded.path) : EXIT_DONE;
    recording_name_release(&name);
    return recorded.status ? recorded.status : status;
}

const struct command measure_command = {
    .name = "measure",
    .operands = "-- CMD...",
    .summary = "Find by experiment what each finding really costs",
    .description =
        "Does `run`, and then runs CMD several times more: as usual, and with its threads kept on "
        "one CPU, where they do the same work and no cache line can move. The difference is the "
        "CPU time that each finding costs, given with a 95% interval.\n\n"
        "CMD must be safe to repeat, and do a fixed amount of work. Where one CPU is no fair "
        "control, as when threads spin while they wait, there is no figure but a reason. Standard "
        "input is repeated if it is a file, and is empty otherwise.",
    .examples = "# Is the false sharing worth fixing?\n"
                "auxc2c measure -- ./benchmark --threads 8\n",
    .groups = (const struct option_group[]){{"Measuring", own_options, 0},
                                            {"Sampling the first run", record_sampling_options,
                                             VALUE(record)},
                                            {"Its recording", record_file_options, VALUE(record)},
                                            {"Report", report_output_options, VALUE(report)},
                                            {"As a CI gate", gate_option_specs, VALUE(report.gate)},
                                            {"Symbols", input_symbol_options, VALUE(report.input)},
                                            {0}},
    .values_size = sizeof(struct measure_options),
    .runs_program = true,
    .run = run_measure,
};
