#include "pipeline/inject.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/input.h"

struct inject_values {
    struct input_options input;
    const char *output;
    bool strips;
};

#define VALUE(member) offsetof(struct inject_values, member)

static const struct option_spec output_options[] = {
    {"output", 'o', OPTION_OUTPUT, VALUE(output), "FILE",
     "The file to write, or - for standard output; one that is already there is kept as FILE.old"},
    {"strip", 0, OPTION_FLAG, VALUE(strips), NULL,
     "Leave out the recorded samples and context switches"},
    {0},
};

static int run_inject(void *opaque, char **operands)
{
    (void)operands;
    struct inject_values *values = opaque;
    struct progress_line progress = {0};
    struct error error;
    uint64_t samples;
    if (!values->output)
        return console_fail(
            "inject needs a file to write; name it with -o, or give -o - for a pipe");
    struct auxc2c_recording *handle = input_open(&values->input, ITRACE_FOR_INJECT, &progress);
    if (!handle)
        return EXIT_TROUBLE;
    bool ok = inject_write(recording_of(handle), values->output, values->strips, &samples, &error);
    progress_line_clear(&progress);
    int status = input_close(handle, ok ? NULL : &error);
    if (ok)
        console_note("wrote %s, with %" PRIu64 " synthesised sample%s",
                     strcmp(values->output, "-") == 0 ? "a stream" : values->output, samples,
                     text_plural(samples));
    return status;
}

const struct command inject_command = {
    .name = "inject",
    .summary = "Replace the trace in a recording by ordinary samples",
    .description =
        "Decodes an Intel PT, Arm SPE or CoreSight trace as --itrace says, and writes a "
        "perf.data file that holds those samples instead of the trace. Recorded samples, "
        "mappings and threads are kept, and perf reads the result.",
    .examples = "# Memory samples from a trace, for tools that cannot decode it\n"
                "auxc2c inject --itrace=M -i trace.data -o samples.data",
    .groups = (const struct option_group[]){{"Input", input_file_options, VALUE(input)},
                                            {"Output", output_options, 0},
                                            {"Traces", input_trace_options, VALUE(input)},
                                            {"Symbols", input_symbol_options, VALUE(input)},
                                            {0}},
    .values_size = sizeof(struct inject_values),
    .run = run_inject,
};
