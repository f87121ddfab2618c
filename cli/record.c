#include "cli/commands.h"
#include "cli/recording_name.h"

static const struct option_spec own_options[] = {
    {"buildid-dir", 0, OPTION_CACHE, offsetof(struct record_options, build_id_cache), "DIR",
     "Where to keep the sampled binaries (default ~/.debug)"},
    {"quiet", 'q', OPTION_FLAG, offsetof(struct record_options, quiet), NULL,
     "Print only errors; warnings stay in the recording, and its report shows them"},
    {"verbose", 'v', OPTION_COUNT, offsetof(struct record_options, verbose), NULL,
     "Say why each better source was passed over"},
    {0},
};

static const struct option_group groups[] = {
    RECORD_OPTION_GROUPS(0),
    {"Other", own_options, 0},
    {0},
};

static int run(void *values, char **operands)
{
    struct record_options *options = values;
    struct recording_name name;
    if (!recording_name_claim(&name, options, !options->output))
        return EXIT_TROUBLE;
    int status = record_with_options(options, operands, false).status;
    recording_name_release(&name);
    return status;
}

const struct command record_command = {
    .name = "record",
    .operands = "[-- CMD...]",
    .summary = "Record a program's memory accesses to a perf.data file",
    .description =
        "Samples CMD with its threads and child processes, or else what -p, --cgroup or -a "
        "choose; a CMD given with those only sets how long to record. Ctrl-C ends the recording "
        "and leaves a whole file.\n\n"
        "CMD keeps its input, output and signals, and if it fails its status becomes auxc2c's. "
        "The file is readable only by you, because sampled registers may hold secrets. perf can "
        "read it too. As in perf c2c, more options may follow a first --.",
    .examples = "# Record a program\n"
                "auxc2c record -- ./server --threads 8\n"
                "# Record ten seconds of a running server and its workers\n"
                "auxc2c record -p 1234 --duration 10\n"
                "# Record a service for an hour, in at most 1 GB\n"
                "auxc2c record --cgroup system.slice/db.service -z --max-size 1G --duration 3600",
    .groups = groups,
    .values_size = sizeof(struct record_options),
    .runs_program = true,
    .run = run,
};
