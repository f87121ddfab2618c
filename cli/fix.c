#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/short_name.h"
#include "base/text.h"
#include "c2c/compare/diff.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "patch/patch.h"

enum {
    NAME_WIDTH = 80,
};

struct fix_values {
    struct input_options input;
    const char *source_root;
    struct text_list findings;
    uint64_t line_size;
    bool show_all;
};

static const struct option_spec fix_options[] = {
    {"source-root", 0, OPTION_FOLDER, offsetof(struct fix_values, source_root), "DIR",
     "The folder that holds the sources, where the patch applies (default: the current one)"},
    {"finding", 0, OPTION_TEXT_LIST, offsetof(struct fix_values, findings), "NAME",
     "Only this finding, by its name or id; may be repeated"},
    {"show-all", 0, OPTION_FLAG, offsetof(struct fix_values, show_all), NULL,
     "Also the findings below a thousandth of the cost"},
    {"line-size", 0, OPTION_NUMBER, offsetof(struct fix_values, line_size), "N",
     "Bytes in a cache line (default: as on the recorded machine)"},
    {0},
};

static bool is_called(const struct finding *finding, const char *name)
{
    struct buffer wanted = {0}, own = {0};
    name_without_lines(name, &wanted);
    name_without_lines(finding->name, &own);
    bool is_same = !wanted.failed && !strcmp(buffer_text(&wanted), buffer_text(&own));
    buffer_free(&wanted);
    buffer_free(&own);
    return is_same || !strcmp(name, finding->id);
}

static bool is_chosen(const struct fix_values *values, const struct finding *finding)
{
    for (size_t i = 0; i < values->findings.count; i++)
        if (is_called(finding, values->findings.items[i]))
            return true;
    return !values->findings.count;
}

static int check_names(const struct fix_values *values, const struct analysis *analysis)
{
    for (size_t i = 0; i < values->findings.count; i++) {
        bool is_found = false;
        VEC_EACH (finding, &analysis->findings)
            is_found |= is_called(finding, values->findings.items[i]);
        if (!is_found)
            return console_fail(
                "%s has no finding named '%s'; 'auxc2c report --json' lists their names",
                analysis->path, values->findings.items[i]);
    }
    return EXIT_DONE;
}

/* An obstacle's reason is in the advice too. */
static bool is_explained(const struct finding *finding)
{
    return finding->advice.edits.count == 1 && finding->advice.edits.items->obstacle;
}

static int print_patch(const struct fix_values *values, const struct analysis *analysis,
                       struct patch *patch)
{
    struct buffer why = {0}, diff = {0}, name = {0};
    VEC_EACH (warning, &analysis->warnings)
        console_warn(*warning);
    if (!analysis->findings.count)
        console_note("no patch: %s", !analysis->why_inconclusive ? "the report has no findings"
                                                                 : analysis->why_inconclusive);
    if (analysis->below_floor.count)
        console_note("left %zu finding%s of low cost alone; --show-all takes those too",
                     analysis->below_floor.count, text_plural(analysis->below_floor.count));
    VEC_EACH (finding, &analysis->findings) {
        if (!is_chosen(values, finding))
            continue;
        buffer_truncate(&why, 0);
        buffer_truncate(&name, 0);
        name_shorten(&name, finding->name, NAME_WIDTH);
        size_t made = patch_add(patch, finding, &why);
        if (why.size)
            console_note("left %s%s alone: %s. %s", made ? "part of " : "", buffer_text(&name),
                         buffer_text(&why), is_explained(finding) ? "" : finding->advice.summary);
        else
            console_note("%s: %s", buffer_text(&name), finding->advice.summary);
    }
    int status = patch_write(patch, &diff) ? EXIT_DONE : console_fail("out of memory");
    if (status == EXIT_DONE && (fputs(buffer_text(&diff), stdout) == EOF || fflush(stdout) != 0) &&
        errno != EPIPE)
        status = console_fail("cannot write the patch: %s", strerror(errno));
    buffer_free(&why);
    buffer_free(&diff);
    buffer_free(&name);
    return status == EXIT_DONE && !analysis->findings.count && analysis->why_inconclusive
               ? EXIT_BLIND
               : status;
}

static int fix_recording(const struct fix_values *values, struct auxc2c_recording *recording,
                         struct progress_line *progress, struct patch *patch)
{
    struct auxc2c_analyze_options options = AUXC2C_INIT(
        auxc2c_analyze_options, .line_size = (uint32_t)min_u64(values->line_size, UINT32_MAX),
        .show_all = values->show_all || values->findings.count);
    struct auxc2c_error error = {.size = sizeof error};
    struct auxc2c_analysis *analysis = NULL;
    enum auxc2c_status analysed = auxc2c_analyze(recording, &options, &analysis, &error);
    progress_line_clear(progress);
    int status = analysed == AUXC2C_OK ? check_names(values, analysis_of(analysis))
                                       : console_fail("%s", error.message);
    if (status == EXIT_DONE)
        status = print_patch(values, analysis_of(analysis), patch);
    auxc2c_analysis_free(analysis);
    return status;
}

static int run_fix(void *opaque, char **operands)
{
    (void)operands;
    const struct fix_values *values = opaque;
    struct progress_line progress = {0};
    struct error error;
    struct patch *patch = patch_create(values->source_root, &error);
    if (!patch)
        return console_fail("%s", error.message);
    struct auxc2c_recording *recording = input_open(&values->input, ITRACE_FOR_REPORT, &progress);
    int status = recording ? fix_recording(values, recording, &progress, patch) : EXIT_TROUBLE;
    auxc2c_close(recording);
    patch_destroy(patch);
    return status;
}

const struct command fix_command = {
    .name = "fix",
    .summary = "Print the patch that removes the false sharing",
    .description = "Turns the advice for each finding into a unified diff of the C, C++ or Rust "
                   "sources, for 'git apply' or 'patch -p1' in the source root. It never writes to "
                   "the sources.\n\n"
                   "It says on stderr what it left alone, and why: source that has changed since "
                   "the build, a declaration made by a macro, a layout that something else relies "
                   "on, or sharing that no layout mends.",
    .examples = "# Patch what perf.data shows\n"
                "auxc2c fix | git apply\n"
                "# One finding, with the sources elsewhere\n"
                "auxc2c fix -i server.data --source-root ~/server --finding 'struct shard'\n",
    .groups =
        (const struct option_group[]){
            {"Input", input_file_options, offsetof(struct fix_values, input)},
            {"Patch", fix_options, 0},
            {"Traces", input_trace_options, offsetof(struct fix_values, input)},
            {"Symbols", input_symbol_options, offsetof(struct fix_values, input)},
            {0}},
    .values_size = sizeof(struct fix_values),
    .run = run_fix,
};
