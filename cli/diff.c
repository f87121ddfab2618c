#include "cli/commands.h"
#include "cli/digest_input.h"
#include "report/findings/comparison.h"

static int status_of_comparison(const struct comparison *comparison)
{
    if (comparison_is_worse(comparison))
        return EXIT_FOUND;
    if (comparison->is_conclusive)
        return EXIT_DONE;
    const struct digest *blind = comparison->before->could_hide > comparison->after->could_hide
                                     ? comparison->before
                                     : comparison->after;
    if (blind->why_inconclusive)
        console_note("%s could not have shown contention. %s", blind->path,
                     blind->why_inconclusive);
    else if (comparison->before->waits_were_hidden || comparison->after->waits_were_hidden)
        console_note(
            "%s could not see all lock waits; its report says why",
            (comparison->before->waits_were_hidden ? comparison->before : comparison->after)->path);
    else
        console_note(
            "%s has a blind spot that could hide a finding of %.1f%%; its report says which",
            blind->path, 100 * blind->could_hide);
    return EXIT_BLIND;
}

static int run_diff(void *values, char **operands)
{
    const struct digest_options *options = values;
    if (!operands[0] || !operands[1] || operands[2])
        return console_fail("diff takes two recordings or saved reports: BEFORE AFTER");
    struct digest before = {0}, after = {0};
    struct comparison comparison = {0};
    struct error error;
    int status = EXIT_TROUBLE;
    if (digest_load(options, operands[0], &before) && digest_load(options, operands[1], &after)) {
        digest_average(&before);
        digest_average(&after);
        bool ok = compare_digests(&before, &after, &comparison, &error) &&
                  (options->json ? comparison_json : comparison_text)(stdout, &comparison, &error);
        status = ok ? status_of_comparison(&comparison) : console_fail("%s", error.message);
    }
    comparison_free(&comparison);
    digest_free(&before);
    digest_free(&after);
    return status;
}

static const struct option_group groups[] = {
    {"Options", digest_option_specs, 0},
    {"Traces", input_trace_options, offsetof(struct digest_options, input)},
    {"Symbols", input_symbol_options, offsetof(struct digest_options, input)},
    {0},
};

const struct command diff_command = {
    .name = "diff",
    .operands = "BEFORE AFTER",
    .summary = "Say whether a fix worked",
    .description =
        "Compares the wall and CPU time of two runs, and their findings and waits by name, so "
        "rebuilding and "
        "ASLR do not matter. Each side is a recording, an archive or a report saved with --json. A "
        "change counts only when the finding's share moves by more than the sampling noise, and "
        "not merely because the run got faster or slower.\n\n"
        "Exits with 1 if something is new or worse, and with 3 if a blind spot of either side "
        "could hide a change.",
    .examples = "# Save a report, change the program, and compare\n"
                "auxc2c record -- ./server && auxc2c report --json > before.json\n"
                "make && auxc2c record -- ./server\n"
                "auxc2c diff before.json perf.data\n",
    .groups = groups,
    .values_size = sizeof(struct digest_options),
    .run = run_diff,
};
