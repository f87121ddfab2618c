/*
 * step_pt [SETTING...] OUT [, [SETTING...] OUT]... -- PROGRAM [ARGUMENT...]
 *
 * Single-steps the program once, from its first int3, and writes each OUT as an Intel PT
 * recording of that run. Prints how many branches each holds. A setting is a term of the intel_pt
 * event (tsc, mtc, cyc, branch, noretcomp, ptw, fup_on_ptw, pwr_evt, event), NAME=NUMBER for a
 * field of struct pt_scenario, or `truth`, which writes what really ran to OUT.truth. With --entry
 * in place of --, stepping starts at the first instruction.
 */
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/text.h"
#include "traces/pt_recording.h"

#define FIELD(name)                                                                                \
    {                                                                                              \
#name "=", offsetof(struct pt_scenario, name)                                              \
    }

static const struct {
    const char *name;
    uint64_t bit;
} terms[] = {
    {"tsc", PT_TSC},
    {"mtc", PT_MTC},
    {"cyc", PT_CYC},
    {"branch", PT_BRANCH},
    {"ptw", PT_PTW},
    {"noretcomp", PT_NO_RETURN_COMPRESSION},
    {"fup_on_ptw", PT_FUP_ON_PTW},
    {"pwr_evt", PT_POWER},
    {"event", PT_EVENTS},
};

static const struct {
    const char *prefix;
    size_t offset;
} fields[] = {
    FIELD(cpus),        FIELD(psb_period),     FIELD(buffer_size),      FIELD(snapshot_size),
    FIELD(in_samples),  FIELD(migrate_period), FIELD(interrupt_period), FIELD(overflow_period),
    FIELD(loss_period), FIELD(aside_period),   FIELD(sample_period),    FIELD(pebs_period),
    FIELD(repeats),     FIELD(kernel),         FIELD(filter_start),     FIELD(filter_size),
    FIELD(straddles),   FIELD(tick_period),    FIELD(precise_ticks),    FIELD(ticks_in_trace),
};

static bool apply(const char *setting, struct pt_scenario *scenario)
{
    for (size_t i = 0; i < COUNT_OF(terms); i++) {
        if (strcmp(setting, terms[i].name) == 0) {
            scenario->config |= terms[i].bit;
            return true;
        }
    }
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (text_starts_with(setting, fields[i].prefix))
            return text_to_u64(setting + strlen(fields[i].prefix),
                               (uint64_t *)((char *)scenario + fields[i].offset));
    return false;
}

static bool write_recording(const struct stepped_run *run, char **words, size_t count,
                            struct error *error)
{
    struct pt_scenario scenario = {.psb_period = 4096, .buffer_size = 1 << 20, .repeats = 1};
    bool wants_truth = false;
    for (size_t i = 0; i + 1 < count; i++) {
        if (strcmp(words[i], "truth") == 0)
            wants_truth = true;
        else if (!apply(words[i], &scenario) || !scenario.buffer_size)
            return FAIL(error, ERROR_USAGE, "bad setting: %s", words[i]);
    }
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s.truth", words[count - 1]);
    if (wants_truth && !(scenario.truth = fopen(path, "w")))
        return FAIL_ERRNO(error, "cannot create %s", path);
    struct pt_played played = {.run = run, .scenario = &scenario};
    bool ok = (pt_play(&played) || FAIL_MEMORY(error)) &&
              pt_played_write(&played, words[count - 1], error);
    printf("%" PRIu64 "\n", played.branches);
    pt_played_free(&played);
    if (scenario.truth)
        fclose(scenario.truth);
    return ok;
}

int main(int count, char **words)
{
    int dashes = 1;
    while (dashes < count && !text_starts_with(words[dashes], "--"))
        dashes++;
    struct error error;
    struct stepped_run run = {0};
    bool ok =
        (dashes + 1 < count ||
         FAIL(&error, ERROR_USAGE, "usage: step_pt [SETTING...] OUT [, ...] -- PROGRAM...")) &&
        stepped_run_record(&run, words + dashes + 1, strcmp(words[dashes], "--entry") == 0, &error);
    for (int first = 1, end; ok && first < dashes; first = end + 1) {
        for (end = first + 1; end < dashes && strcmp(words[end], ",") != 0;)
            end++;
        ok = write_recording(&run, words + first, (size_t)(end - first), &error);
    }
    stepped_run_free(&run);
    if (!ok)
        fprintf(stderr, "step_pt: %s\n", error.message);
    return !ok;
}
