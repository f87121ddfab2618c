#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/short_name.h"
#include "base/text.h"
#include "c2c/compare/choice.h"
#include "cli/commands.h"
#include "cli/fix_build.h"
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
    const char *build, *check;
    bool json;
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

static const struct option_spec build_options[] = {
    {"build", 0, OPTION_TEXT, offsetof(struct fix_values, build), "CMD",
     "Build copies of the source root with this shell command, which must give -g, and keep only "
     "the edits that make PROGRAM faster"},
    {"check", 0, OPTION_TEXT, offsetof(struct fix_values, check), "CMD",
     "A shell command that must succeed after each build, such as the tests"},
    {"json", 0, OPTION_FLAG, offsetof(struct fix_values, json), NULL,
     "Print the patch, its speed-up and what was left alone as JSON"},
    {0},
};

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
        if (!finding_is_among(finding, values->findings.items, values->findings.count))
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
    struct error unknown;
    int status = analysed != AUXC2C_OK ? console_fail("%s", error.message)
                 : !findings_have_names(analysis_of(analysis), values->findings.items,
                                        values->findings.count, &unknown)
                     ? console_fail("%s", unknown.message)
                     : print_patch(values, analysis_of(analysis), patch);
    auxc2c_analysis_free(analysis);
    return status;
}

static int fix_program(const struct fix_values *values, char **program)
{
    if (!*program)
        return console_fail("--build needs the program to time, after --");
    const struct input_options *input = &values->input;
    if (input->path || input->itrace || input->no_itrace || input->ptwrite_addresses ||
        input->symfs || input->vmlinux || input->kallsyms || input->build_id_cache)
        return console_fail("--build makes its own recording; leave out -i, and the options for "
                            "traces and symbols");
    struct proof_request request = {
        .root = values->source_root,
        .build = values->build,
        .check = values->check,
        .program = program,
        .findings = {values->findings.items, values->findings.count},
        .line_size = (uint32_t)min_u64(values->line_size, UINT32_MAX),
        .show_all = values->show_all,
        .threads = input->threads,
    };
    return fix_by_building(&request, values->json);
}

static int run_fix(void *opaque, char **operands)
{
    const struct fix_values *values = opaque;
    if (values->build)
        return fix_program(values, operands);
    if (*operands)
        return console_fail("unexpected '%s'; name a recording with -i, or say how to build the "
                            "program with --build",
                            *operands);
    if (values->check || values->json)
        return console_fail("%s goes with --build", values->check ? "--check" : "--json");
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
    .operands = "[-- PROGRAM...]",
    .summary = "Print the patch that removes the false sharing",
    .description =
        "Turns the advice for each finding into a unified diff of the C, C++, Rust, Go or Fortran "
        "sources, for 'git apply' or 'patch -p1' in the source root. It never writes to "
        "the sources.\n\n"
        "It says on stderr what it left alone, and why: source that has changed since "
        "the build, a declaration made by a macro, a layout that something else relies "
        "on, or sharing that no layout mends.\n\n"
        "With --build it needs no recording. In scratch copies of the source root it "
        "builds PROGRAM, records it, patches, rebuilds, and times both versions in "
        "turn. It prints only the edits that measured a gain.",
    .examples = "# From the sources to a patch that is known to pay\n"
                "auxc2c fix --build make --check 'make test' -- ./benchmark > faster.patch\n"
                "# Patch what perf.data shows\n"
                "auxc2c fix | git apply\n"
                "# One finding, with the sources elsewhere\n"
                "auxc2c fix -i server.data --source-root ~/server --finding 'struct shard'\n",
    .groups =
        (const struct option_group[]){
            {"Input", input_file_options, offsetof(struct fix_values, input)},
            {"Patch", fix_options, 0},
            {"Proving it", build_options, 0},
            {"Traces", input_trace_options, offsetof(struct fix_values, input)},
            {"Symbols", input_symbol_options, offsetof(struct fix_values, input)},
            {0}},
    .values_size = sizeof(struct fix_values),
    .runs_program = true,
    .run = run_fix,
};
