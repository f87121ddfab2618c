#include "report/inspect/dump.h"

#include "cli/commands.h"
#include "cli/input.h"

static int run_dump(void *values, char **operands)
{
    (void)operands;
    struct error error;
    struct auxc2c_recording *handle = input_open(values, ITRACE_FOR_SCRIPT, NULL);
    if (!handle)
        return EXIT_TROUBLE;
    bool ok = dump_write(recording_of(handle), stdout, &error);
    return input_close(handle, ok ? NULL : &error);
}

const struct command dump_command = {
    .name = "dump",
    .summary = "List the raw records and trace packets of a recording",
    .description = "Prints every record in file order, and after each trace buffer its packets. "
                   "It is meant for debugging, and its layout may change.",
    .examples = "# Look at the packets of a trace\nauxc2c dump -i perf.data | less",
    .groups = (const struct option_group[]){{"Input", input_file_options, 0},
                                            {"Bare Intel PT", input_raw_pt_options, 0},
                                            {0}},
    .values_size = sizeof(struct input_options),
    .run = run_dump,
};
