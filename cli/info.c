#include "report/inspect/info.h"

#include "cli/commands.h"
#include "cli/input.h"

struct info_values {
    struct input_options input;
    bool json;
};

static const struct option_spec output_options[] = {
    {"json", 0, OPTION_FLAG, offsetof(struct info_values, json), NULL, "As JSON"},
    {0},
};

static int run_info(void *opaque, char **operands)
{
    (void)operands;
    struct info_values *values = opaque;
    struct progress_line progress = {0};
    struct error error;
    values->input.no_itrace = true;
    struct auxc2c_recording *handle = input_open(&values->input, ITRACE_FOR_REPORT, &progress);
    if (!handle)
        return EXIT_TROUBLE;
    bool ok = values->json ? info_write_json(recording_of(handle), stdout, &error)
                           : info_write_text(recording_of(handle), stdout, &error);
    return input_close(handle, ok ? NULL : &error);
}

const struct command info_command = {
    .name = "info",
    .summary = "Show what a recording holds",
    .description = "Prints the machine that made a recording, its events, the number of records of "
                   "each type, and the build-ids of its binaries.",
    .examples = "# What is in this file?\nauxc2c info -i perf.data",
    .groups = (const struct option_group[]){{"Input", input_file_options,
                                             offsetof(struct info_values, input)},
                                            {"Output", output_options, 0},
                                            {0}},
    .values_size = sizeof(struct info_values),
    .run = run_info,
};
