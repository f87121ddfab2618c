#include "experiment/proof.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "c2c/compare/choice.h"
#include "c2c/model/account.h"
#include "experiment/tree_copy.h"
#include "patch/patch.h"
#include "pipeline/handles.h"

enum {
    /* Each costs a build and a race. */
    MOST_CANDIDATES = 6,
    MOST_RECORDINGS = 3,
};

/* A copy of the tree, patched and built. */
struct variant {
    char *folder;
    char **program;
    struct buffer patch;
};

struct prover {
    struct lab *lab;
    const struct proof_request *request;
    struct proof *proof;
    char *root;
    unsigned copies;
    struct variant original, best;
    struct auxc2c_recording *recording;
    struct auxc2c_analysis *analysis;
    struct patch *patch;
    const struct finding *candidates[MOST_CANDIDATES]; /* costliest first */
    size_t candidate_count;
    unsigned chosen; /* a bit for each candidate in `best` */
};

static void variant_free(struct variant *variant)
{
    temporary_folder_destroy(variant->folder);
    buffer_free(&variant->patch);
    *variant = (struct variant){0};
}

static bool refuse_own_paths(const char *option, const char *command, const char *root,
                             struct error *error)
{
    for (const char *at = command; at && (at = strstr(at, root)); at++)
        if ((at == command || !strchr("./", at[-1])) && strchr("/ \t\n'\";&|)", at[strlen(root)]))
            return FAIL(error, ERROR_USAGE,
                        "%s names %s, so it would work on your own files and not on the copy; "
                        "write its paths from the source root, where it is run",
                        option, root);
    return true;
}

/* Arguments that lead into the tree lead into the copy. */
static bool place_program(const struct prover *prover, struct variant *variant)
{
    char *const *program = prover->request->program;
    size_t count = 0;
    while (program[count])
        count++;
    variant->program = arena_array(&prover->lab->arena, count + 1, sizeof *variant->program);
    bool ok = variant->program;
    for (size_t i = 0; ok && i < count; i++) {
        const char *below = program[i][0] == '/' ? path_below(prover->root, program[i]) : NULL;
        variant->program[i] =
            below ? arena_printf(&prover->lab->arena, "%s%s", variant->folder, below) : program[i];
        ok = variant->program[i];
    }
    return ok;
}

static bool run_shell(const struct prover *prover, const struct variant *variant, const char *step,
                      const char *command, struct error *error)
{
    struct lab_run run = {
        .what = arena_printf(&prover->lab->arena, "%s '%s', %s,", step, command,
                             variant->patch.size ? "with the edits" : "before any edit"),
        .arguments = (char *[]){"/bin/sh", "-c", (char *)command, NULL},
        .folder = variant->folder,
    };
    return run.what ? lab_run(prover->lab, &run, error) : FAIL_MEMORY(error);
}

/* By the program that the user would take, so what is timed is what is printed. */
static bool apply_patch(const struct prover *prover, const struct variant *variant,
                        struct error *error)
{
    char *path = arena_printf(&prover->lab->arena, "%s.diff", variant->folder);
    int fd = path ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
    if (fd < 0)
        return FAIL_ERRNO(error, "%s: cannot write the patch", prover->lab->folder);
    bool ok = file_write_all(fd, path, variant->patch.bytes, variant->patch.size, error);
    close(fd);
    struct lab_run run = {
        .what = "applying the edits to a fresh copy of the sources",
        .arguments = (char *[]){"patch", "-p1", "--force", "--binary", "-F0", "-i", path, NULL},
        .folder = variant->folder,
    };
    return ok && lab_run(prover->lab, &run, error);
}

static bool build_variant(struct prover *prover, struct variant *variant, struct error *error)
{
    const struct proof_request *request = prover->request;
    /* Paths of one length leave the stack where it was. */
    if (asprintf(&variant->folder, "%s/%02u", prover->lab->folder, prover->copies++) < 0)
        variant->folder = NULL;
    if (!variant->folder || !place_program(prover, variant))
        return FAIL_MEMORY(error);
    lab_tell(prover->lab, true, "building %s", variant->patch.size ? "with edits" : "a copy");
    return tree_copy(prover->lab, prover->root, variant->folder, error) &&
           (!variant->patch.size || apply_patch(prover, variant, error)) &&
           run_shell(prover, variant, "the build", request->build, error) &&
           (!request->check || run_shell(prover, variant, "the check", request->check, error));
}

static struct lab_run run_of(const struct variant *variant)
{
    return (struct lab_run){.what = variant->patch.size ? "the program, with the edits,"
                                                        : "the program, before any edit,",
                            .arguments = variant->program,
                            .folder = variant->folder};
}

static bool record_original(struct prover *prover, struct error *error)
{
    struct lab *lab = prover->lab;
    const struct proof_request *request = prover->request;
    struct record_request with_heap = {.heap = true};
    struct lab_run run = run_of(&prover->original);
    run.request = &with_heap;
    struct auxc2c_open_options opening = AUXC2C_INIT(
        auxc2c_open_options, .build_id_cache = lab->binaries, .threads = request->threads);
    struct auxc2c_analyze_options options =
        AUXC2C_INIT(auxc2c_analyze_options, .line_size = request->line_size,
                    .show_all = request->show_all || request->findings.count);
    struct auxc2c_error failure = {.size = sizeof failure};
    struct itrace itrace;
    lab_tell(lab, true, "recording");
    if (!lab_run(lab, &run, error) || !itrace_parse(NULL, ITRACE_FOR_REPORT, &itrace, error) ||
        !handle_open(lab->recording, NULL, NULL, &opening, &prover->recording, error) ||
        !handle_set_itrace(prover->recording, &itrace, error))
        return false;
    return auxc2c_analyze(prover->recording, &options, &prover->analysis, &failure) == AUXC2C_OK ||
           FAIL(error, ERROR_INPUT, "%s", failure.message);
}

static void forget_recording(struct prover *prover)
{
    auxc2c_analysis_free(prover->analysis);
    auxc2c_close(prover->recording);
    prover->analysis = NULL;
    prover->recording = NULL;
}

/* The scheduler sometimes leaves all threads of a short run on one CPU. */
static bool lacked_cpus(const struct analysis *analysis)
{
    return !analysis->findings.count && analysis->why_inconclusive &&
           !text_compare(account_blindest(&analysis->account)->what, "not-concurrent");
}

static bool find_contention(struct prover *prover, struct error *error)
{
    const struct proof_request *request = prover->request;
    unsigned tries = 0;
    do {
        forget_recording(prover);
        if (!record_original(prover, error))
            return false;
    } while (++tries < MOST_RECORDINGS && lacked_cpus(analysis_of(prover->analysis)));
    const struct analysis *analysis = analysis_of(prover->analysis);
    VEC_EACH (warning, &analysis->warnings)
        lab_tell(prover->lab, false, "warning: %s", *warning);
    if (!analysis->findings.count && analysis->why_inconclusive &&
        !(prover->proof->why_inconclusive =
              arena_strdup(&prover->proof->arena, analysis->why_inconclusive)))
        return FAIL_MEMORY(error);
    return findings_have_names(analysis, request->findings.items, request->findings.count, error);
}

static bool note_finding(struct proof *proof, const struct finding *finding, bool is_kept,
                         const char *words, struct error *error)
{
    struct proof_entry entry = {arena_strdup(&proof->arena, finding->name),
                                words ? arena_strdup(&proof->arena, words) : NULL};
    return (entry.name && entry.words && VEC_PUSH(is_kept ? &proof->kept : &proof->left, entry)) ||
           FAIL_MEMORY(error);
}

static bool choose_candidates(struct prover *prover, struct error *error)
{
    const struct proof_request *request = prover->request;
    struct buffer why = {0};
    bool ok = (prover->patch = patch_create(prover->original.folder, error));
    VEC_EACH (finding, &analysis_of(prover->analysis)->findings) {
        if (!ok || !finding_is_among(finding, request->findings.items, request->findings.count))
            continue;
        buffer_truncate(&why, 0);
        patch_reset(prover->patch);
        bool has_edits = patch_add(prover->patch, finding, &why);
        if (has_edits && prover->candidate_count < MOST_CANDIDATES)
            prover->candidates[prover->candidate_count++] = finding;
        else if (has_edits)
            buffer_printf(&why, "%sonly the %d costliest are tried; --finding chooses others",
                          why.size ? "; " : "", MOST_CANDIDATES);
        else if (!finding->advice.edits.count || !finding->advice.edits.items->obstacle)
            buffer_printf(&why, ". %s", finding->advice.summary);
        ok = !why.size || note_finding(prover->proof, finding, false, buffer_text(&why), error);
    }
    buffer_free(&why);
    return ok;
}

static bool write_patch(const struct prover *prover, unsigned chosen, struct buffer *diff,
                        struct error *error)
{
    struct buffer told_already = {0};
    patch_reset(prover->patch);
    for (size_t i = 0; i < prover->candidate_count; i++)
        if (chosen & BIT(i))
            patch_add(prover->patch, prover->candidates[i], &told_already);
    buffer_free(&told_already);
    return patch_write(prover->patch, diff) || FAIL_MEMORY(error);
}

static bool run_race(const struct prover *prover, const struct variant *before,
                     const struct variant *after, struct race *race, struct error *error)
{
    for (race->count = 0; !race_is_over(race); race->count++) {
        struct lab_run runs[] = {run_of(before), run_of(after)};
        size_t first = race->count % 2;
        lab_tell(prover->lab, true, "timing pair %zu", race->count + 1);
        if (!lab_run(prover->lab, &runs[first], error) ||
            !lab_run(prover->lab, &runs[!first], error))
            return false;
        race->before[race->count] = runs[0].wall;
        race->after[race->count] = runs[1].wall;
    }
    return true;
}

static bool drop_candidate(struct prover *prover, size_t index, const struct race *race,
                           struct error *error)
{
    struct interval speedup = race_speedup(race);
    prover->chosen &= ~(1u << index);
    return note_finding(prover->proof, prover->candidates[index], false,
                        arena_printf(&prover->lab->arena,
                                     "its edit measured no clear gain: %.2f times as fast (%.2f "
                                     "to %.2f) in %zu pairs of runs",
                                     speedup.value, speedup.low, speedup.high, race->count),
                        error);
}

/* An edit may pay only once the others are made, so each is tried by leaving it out. */
static bool try_without(struct prover *prover, size_t index, struct error *error)
{
    struct variant without = {0};
    struct race race;
    bool ok = write_patch(prover, prover->chosen & ~(1u << index), &without.patch, error);
    /* The last one left is tried against the original; one that others repeat is theirs to earn. */
    if (ok && without.patch.size &&
        strcmp(buffer_text(&without.patch), buffer_text(&prover->best.patch)) != 0) {
        ok = build_variant(prover, &without, error) &&
             run_race(prover, &without, &prover->best, &race, error);
        if (ok && !race_is_won(&race)) {
            variant_free(&prover->best);
            prover->best = without;
            return drop_candidate(prover, index, &race, error);
        }
    } else if (without.patch.size) {
        prover->chosen &= ~(1u << index);
    }
    variant_free(&without);
    return ok;
}

static bool keep_what_gains(struct prover *prover, struct error *error)
{
    struct proof *proof = prover->proof;
    struct race race;
    prover->chosen = (1u << prover->candidate_count) - 1;
    bool ok = write_patch(prover, prover->chosen, &prover->best.patch, error) &&
              build_variant(prover, &prover->best, error);
    for (size_t i = prover->candidate_count; ok && i-- > 0;)
        ok = try_without(prover, i, error);
    if (!ok || !run_race(prover, &prover->original, &prover->best, &race, error))
        return false;
    for (size_t i = 0; ok && i < prover->candidate_count; i++) {
        const struct finding *finding = prover->candidates[i];
        if (prover->chosen & BIT(i))
            ok = race_is_won(&race)
                     ? note_finding(proof, finding, true, finding->advice.summary, error)
                     : drop_candidate(prover, i, &race, error);
    }
    if (!ok || !race_is_won(&race))
        return ok;
    proof->patch = prover->best.patch;
    prover->best.patch = (struct buffer){0};
    proof->speedup = race_speedup(&race);
    proof->pairs = race.count;
    for (size_t i = 0; i < race.count; i++) {
        proof->before += race.before[i] / (double)race.count;
        proof->after += race.after[i] / (double)race.count;
    }
    return true;
}

bool prove_edits(struct lab *lab, const struct proof_request *request, struct proof *proof,
                 struct error *error)
{
    const char *root = request->root ? request->root : ".";
    struct prover prover = {lab, request, proof, .root = realpath(root, NULL)};
    if (!prover.root)
        return FAIL_ERRNO(error, "cannot use %s as the source root", root);
    bool ok = refuse_own_paths("--build", request->build, prover.root, error) &&
              refuse_own_paths("--check", request->check, prover.root, error) &&
              build_variant(&prover, &prover.original, error) && find_contention(&prover, error) &&
              choose_candidates(&prover, error) &&
              (!prover.candidate_count || keep_what_gains(&prover, error));
    patch_destroy(prover.patch);
    forget_recording(&prover);
    variant_free(&prover.original);
    variant_free(&prover.best);
    free(prover.root);
    return ok;
}

void proof_free(struct proof *proof)
{
    buffer_free(&proof->patch);
    VEC_FREE(&proof->kept);
    VEC_FREE(&proof->left);
    arena_free(&proof->arena);
}
