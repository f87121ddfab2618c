#include <string.h>

#include "base/limits.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "report/findings/comparison.h"
#include "report/json/saved.h"
#include "symbols/archive/archive.h"

struct diff_options {
    struct input_options input;
    bool json;
    uint64_t line_size;
};

static bool digest_of_recording(const struct diff_options *options, const struct input_file *file,
                                struct digest *digest)
{
    struct input_options input = options->input;
    struct progress_line progress = {0};
    input.path = file->path;
    input.name = file->name;
    struct auxc2c_recording *recording = input_open(&input, ITRACE_FOR_REPORT, &progress);
    if (!recording)
        return false;
    struct auxc2c_analyze_options wanted = AUXC2C_INIT(
        auxc2c_analyze_options, .line_size = (uint32_t)min_u64(options->line_size, UINT32_MAX));
    struct auxc2c_analysis *analysis = NULL;
    struct auxc2c_error failure = {.size = sizeof failure};
    struct error error;
    bool ok = auxc2c_analyze(recording, &wanted, &analysis, &failure) == AUXC2C_OK;
    progress_line_clear(&progress);
    if (!ok) {
        console_fail("%s", failure.message);
    } else {
        VEC_EACH (warning, &analysis_of(analysis)->warnings)
            console_warn(*warning);
        ok = digest_of_analysis(analysis_of(analysis), digest, &error);
        if (!ok)
            console_fail("%s", error.message);
    }
    auxc2c_analysis_free(analysis);
    auxc2c_close(recording);
    return ok;
}

static bool may_be_compared(const char *path)
{
    return may_hold_recording(path) || starts_like_json(path);
}

static bool is_recording(const char *path)
{
    return may_hold_recording(path) || strcmp(text_base_name(path), "snapshot.ini") == 0 ||
           !is_meant_as_saved_report(path);
}

static bool load(const struct diff_options *options, const char *path, struct digest *digest)
{
    struct error error;
    struct input_file file;
    bool ok = input_file_open(
        &file, path, (struct input_kind){LIMIT_UNPACKED_BYTES, may_be_compared}, NULL, &error);
    if (ok && is_recording(file.path))
        ok = digest_of_recording(options, &file, digest);
    else if (!ok || !(ok = digest_of_saved_report(&file, digest, &error)))
        console_fail("%s", error.message);
    input_file_close(&file);
    return ok;
}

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
    const struct diff_options *options = values;
    if (!operands[0] || !operands[1] || operands[2])
        return console_fail("diff takes two recordings or saved reports: BEFORE AFTER");
    struct digest before = {0}, after = {0};
    struct comparison comparison = {0};
    struct error error;
    int status = EXIT_TROUBLE;
    if (load(options, operands[0], &before) && load(options, operands[1], &after)) {
        bool ok = compare_digests(&before, &after, &comparison, &error) &&
                  (options->json ? comparison_json : comparison_text)(stdout, &comparison, &error);
        status = ok ? status_of_comparison(&comparison) : console_fail("%s", error.message);
    }
    comparison_free(&comparison);
    digest_free(&before);
    digest_free(&after);
    return status;
}

static const struct option_spec options[] = {
    {"json", 0, OPTION_FLAG, offsetof(struct diff_options, json), NULL, "Write JSON"},
    {"line-size", 0, OPTION_NUMBER, offsetof(struct diff_options, line_size), "N",
     "Analyse recordings as if a cache line had N bytes"},
    {0},
};

static const struct option_group groups[] = {
    {"Options", options, 0},
    {"Traces", input_trace_options, offsetof(struct diff_options, input)},
    {"Symbols", input_symbol_options, offsetof(struct diff_options, input)},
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
    .values_size = sizeof(struct diff_options),
    .run = run_diff,
};
