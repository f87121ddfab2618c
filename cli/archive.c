/* auxc2c archive: packs a recording with everything needed to report on it elsewhere. */
#include "symbols/archive/archive.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "synth/scrub.h"

struct archive_options {
    const char *output;
    struct input_options input;
};

static bool pack(struct recording *recording, struct packing *packing, struct error *error)
{
    if (recording->snapshot_folder)
        return FAIL(error, ERROR_USAGE,
                    "%s: a snapshot holds its own code; copy the folder as it is",
                    recording->snapshot_folder);
    packing->recording = perf_copy_create(recording->file, error);
    bool ok = packing->recording && recording_scrub(recording, packing->recording, error) &&
              pack_recording(recording->machine, packing, error);
    perf_copy_destroy(packing->recording);
    return ok;
}

static int run_archive(void *values, char **operands)
{
    (void)operands;
    struct archive_options *options = values;
    if (!options->output)
        return console_fail("archive needs a name for its output, as in -o hunt.tar.zst");
    struct progress_line line = {0};
    options->input.no_itrace = true;
    struct auxc2c_recording *handle = input_open(&options->input, ITRACE_FOR_REPORT, &line);
    if (!handle)
        return EXIT_TROUBLE;
    struct recording *recording = recording_of(handle);
    struct packing packing = {.output = options->output, .progress = &recording->progress};
    struct error error;
    bool ok = pack(recording, &packing, &error);
    progress_line_clear(&line);
    if (ok) {
        machine_warn_of_missing(recording->machine, &recording->warnings);
        console_warn_all(&recording->warnings);
        console_note("wrote %s (%.1f MB): the recording, %zu %s and %zu debug file%s",
                     options->output, (double)packing.bytes / 1e6, packing.binaries,
                     packing.binaries == 1 ? "binary" : "binaries", packing.debug_files,
                     text_plural(packing.debug_files));
    }
    auxc2c_close(handle);
    return ok ? EXIT_DONE : console_fail("%s", error.message);
}

static const struct option_spec output_options[] = {
    {"output", 'o', OPTION_OUTPUT, offsetof(struct archive_options, output), "FILE",
     "The archive to write, or - for stdout; an existing file becomes FILE.old"},
    {0},
};

static const struct option_group groups[] = {
    {"Input", input_file_options, offsetof(struct archive_options, input)},
    {"Output", output_options, 0},
    {"Symbols", input_symbol_options, offsetof(struct archive_options, input)},
    {0},
};

const struct command archive_command = {
    .name = "archive",
    .summary = "Pack a recording with its binaries, to report on it later or elsewhere",
    .description =
        "Writes a .tar.zst file that holds the recording, every program and library it mapped, "
        "their debug files, the vDSO and, if the kernel was recorded, its symbols. Every command "
        "takes the archive with -i as it is, on a machine of any architecture.\n\n"
        "Of the sampled registers and stack bytes it keeps only those that the analysis uses, and "
        "it leaves out the program's arguments. It is readable by you alone, since the kernel's "
        "symbols show its addresses.",
    .examples = "# Keep today's recording usable after the next build\n"
                "auxc2c archive -o before.tar.zst\n"
                "# Report on it, here or on another machine\n"
                "auxc2c report -i before.tar.zst\n",
    .groups = groups,
    .values_size = sizeof(struct archive_options),
    .run = run_archive,
};
