#include <locale.h>

#include "c2c/compare/merge.h"
#include "cli/commands.h"
#include "cli/digest_input.h"
#include "cli/report_output.h"

enum {
    USUAL_TOP = 10,
};

struct merge_options {
    struct digest_options digests;
    uint64_t top;
};

static bool add_file(struct merger *merger, const struct digest_options *options, const char *path)
{
    struct digest digest = {0};
    struct error error;
    bool ok = digest_load(options, path, &digest);
    if (ok && !(ok = merger_add(merger, &digest, &error)))
        console_fail("%s", error.message);
    digest_free(&digest);
    return ok;
}

static int print_sum(struct merger *merger, const struct merge_options *options)
{
    struct error error;
    if (!merger_finish(merger, &error))
        return console_fail("%s", error.message);
    return output_merged(&merger->sum, options->digests.json,
                         options->top ? options->top : USUAL_TOP);
}

static int run_merge(void *values, char **operands)
{
    const struct merge_options *options = values;
    if (!operands[0])
        return console_fail("merge takes recordings or saved reports: FILE...");
    if (options->top && options->digests.json)
        return console_fail("--top does not go with --json, which is kept whole as a baseline");
    setlocale(LC_CTYPE, "");
    struct merger merger;
    merger_init(&merger);
    while (*operands && add_file(&merger, &options->digests, *operands))
        operands++;
    int status = *operands ? EXIT_TROUBLE : print_sum(&merger, options);
    merger_free(&merger);
    return status;
}

static const struct option_spec text_options[] = {
    {"top", 0, OPTION_NUMBER, offsetof(struct merge_options, top), "N",
     "Show the N costliest findings and waits in text (default: 10)"},
    {0},
};

static const struct option_group groups[] = {
    {"Options", digest_option_specs, offsetof(struct merge_options, digests)},
    {"Options", text_options, 0},
    {"Traces", input_trace_options, offsetof(struct merge_options, digests.input)},
    {"Symbols", input_symbol_options, offsetof(struct merge_options, digests.input)},
    {0},
};

const struct command merge_command = {
    .name = "merge",
    .operands = "FILE...",
    .summary = "Join the reports of several runs or hosts",
    .description =
        "Joins findings and waits by name, with each run weighted by its time, and says in how "
        "many runs each appears and where it is worst. What is too small to be listed in any one "
        "run can add up to a finding. Each FILE is a recording, an archive or a report saved with "
        "--json, and all must be of one source.\n\n"
        "The JSON is a baseline for diff, and can be merged again.",
    .examples = "# See what a fleet fights over\n"
                "auxc2c merge reports/*.json\n"
                "# Compare a new build with last week's runs\n"
                "auxc2c merge --json week/*.json > baseline.json\n"
                "auxc2c diff baseline.json perf.data\n",
    .groups = groups,
    .values_size = sizeof(struct merge_options),
    .run = run_merge,
};
