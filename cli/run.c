#include "cli/commands.h"
#include "cli/recording_name.h"
#include "cli/report_options.h"

struct run_options {
    struct record_options record;
    struct report_options report;
};

/* Where both commands have an option, the one for recording holds. */
static const struct option_group groups[] = {
    RECORD_OPTION_GROUPS(offsetof(struct run_options, record)),
    REPORT_OPTION_GROUPS(offsetof(struct run_options, report)),
    {"Other", input_file_options + 1, offsetof(struct run_options, report.input)}, /* not -i */
    {0},
};

static int run(void *values, char **operands)
{
    struct run_options *options = values;
    if (!names_unwinding(options->record.unwinding)) {
        options->report.call_graph = options->record.unwinding;
        options->record.unwinding = NULL;
    }
    if (!report_options_check(&options->report))
        return EXIT_TROUBLE;
    options->record.build_id_cache = options->report.input.build_id_cache;
    options->record.verbose = options->report.input.verbose;
    options->record.divert_output = options->report.json || report_file_on_stdout(&options->report);
    struct recording_name name;
    if (!recording_name_claim(&name, &options->record, true))
        return EXIT_TROUBLE;
    struct record_result recorded = record_with_options(&options->record, operands, true);
    int status = recorded.path ? report_recording(&options->report, recorded.path) : EXIT_DONE;
    recording_name_release(&name);
    return recorded.status ? recorded.status : status;
}

const struct command run_command = {
    .name = "run",
    .operands = "[-- CMD...]",
    .summary = "Record a program, then report which data its threads fight over",
    .description =
        "Does `record` and then `report`, and takes the options of both. It needs no special "
        "hardware, no recompiling and, where kernel.perf_event_paranoid is 2 or less, no root, "
        "though fields have names only with debug "
        "information (-g).\n\n"
        "The recording is kept. If CMD fails, it is still reported on, and its status becomes "
        "auxc2c's. With --json or --html -, CMD's standard output goes to standard error, so that "
        "standard "
        "output holds only the report.",
    .examples = "# Find the false sharing in a program\n"
                "auxc2c run -- ./server --threads 8\n"
                "# Look at a running server for ten seconds\n"
                "auxc2c run -p 1234 --duration 10",
    .groups = groups,
    .values_size = sizeof(struct run_options),
    .runs_program = true,
    .run = run,
};
