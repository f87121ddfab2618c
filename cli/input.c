#include "cli/input.h"

#include "synth/pt/raw.h"

#define VALUE(member) offsetof(struct input_options, member)

const struct option_spec input_file_options[] = {
    {"input", 'i', OPTION_RECORDING, VALUE(path), "FILE",
     "The recording: a perf.data file or directory, an archive, a CoreSight snapshot folder, or - "
     "for stdin (default: perf.data)"},
    {"jobs", 'j', OPTION_ANY_NUMBER, VALUE(threads), "N",
     "Threads to use; the result is the same for any number (default, and for 0: one per CPU)"},
    {"force", 'f', OPTION_FLAG, VALUE(force), NULL,
     "Accepted as in perf; a file's owner is never checked"},
    {"verbose", 'v', OPTION_COUNT, VALUE(verbose), NULL, "Say more"},
    {0},
};

const struct option_spec input_trace_options[] = {
    {"itrace", 0, OPTION_OPTIONAL_TEXT, VALUE(itrace), "OPTS",
     "Which samples to make from an Intel PT, Arm SPE or CoreSight trace, in perf's letters"},
    {"no-itrace", 0, OPTION_FLAG, VALUE(no_itrace), NULL, "Do not decode traces"},
    {"ptwrite-addresses", 0, OPTION_FLAG, VALUE(ptwrite_addresses), NULL,
     "Take each PTWRITE payload as the address of a memory access"},
    {0},
};

const struct option_spec input_symbol_options[] = {
    {"symfs", 0, OPTION_FOLDER, VALUE(symfs), "DIR",
     "Look for binaries under DIR, by their recorded path or anywhere by build-id"},
    {"vmlinux", 'k', OPTION_PATH, VALUE(vmlinux), "FILE", "The recorded kernel's image"},
    {"kallsyms", 0, OPTION_PATH, VALUE(kallsyms), "FILE", "The recorded kernel's symbol list"},
    {"buildid-dir", 0, OPTION_CACHE, VALUE(build_id_cache), "DIR",
     "The build-id cache (default: ~/.debug)"},
    {0},
};

const struct option_spec input_raw_pt_options[] = {
    {"raw-pt", 0, OPTION_FLAG, VALUE(is_raw_pt), NULL,
     "The input is a bare Intel PT stream, as libipt's ptxed takes it"},
    {"elf", 0, OPTION_TEXT_LIST, VALUE(elf_files), "FILE[:BASE]",
     "A program or library that it ran, with the address of its first segment; may be repeated"},
    {"raw", 0, OPTION_TEXT_LIST, VALUE(raw_files), "FILE:BASE",
     "Bare code that it ran, with its address; FILE:FROM-TO:BASE takes a part; may be repeated"},
    {"pt-cpu", 0, OPTION_TEXT, VALUE(pt_cpu), "FAMILY/MODEL[/STEPPING]",
     "The CPU that wrote it, so that its errata are allowed for"},
    {0},
};

static bool check_raw_pt(const struct input_options *options, struct error *error)
{
    const char *name = options->elf_files.count   ? "--elf"
                       : options->raw_files.count ? "--raw"
                       : options->pt_cpu          ? "--pt-cpu"
                                                  : NULL;
    return options->is_raw_pt || !name ||
           FAIL(error, ERROR_USAGE, "%s describes a bare Intel PT trace; add --raw-pt", name);
}

static bool choose_itrace(const struct input_options *options, enum itrace_use use,
                          struct itrace *itrace, struct error *error)
{
    if (!itrace_parse(options->itrace, use, itrace, error))
        return false;
    if (options->no_itrace)
        itrace->letters = 0;
    itrace->ptwrite_addresses = options->ptwrite_addresses;
    return true;
}

struct auxc2c_recording *input_open(const struct input_options *options, enum itrace_use use,
                                    struct progress_line *progress)
{
    struct error error;
    struct itrace itrace;
    if (!check_raw_pt(options, &error) || !choose_itrace(options, use, &itrace, &error)) {
        console_fail("%s", error.message);
        return NULL;
    }
    struct auxc2c_open_options open_options =
        AUXC2C_INIT(auxc2c_open_options, .symfs = options->symfs, .vmlinux = options->vmlinux,
                    .kallsyms = options->kallsyms, .build_id_cache = options->build_id_cache,
                    .progress = progress ? progress_line_update : NULL,
                    .progress_context = progress, .threads = options->threads);
    struct raw_pt raw_pt = {{options->elf_files.items, options->elf_files.count},
                            {options->raw_files.items, options->raw_files.count},
                            options->pt_cpu};
    struct auxc2c_recording *recording = NULL;
    bool ok = handle_open(options->path ? options->path : USUAL_RECORDING, options->name,
                          options->is_raw_pt ? &raw_pt : NULL, &open_options, &recording, &error) &&
              handle_set_itrace(recording, &itrace, &error);
    if (progress)
        progress_line_clear(progress);
    if (ok)
        return recording;
    console_fail("%s", error.message);
    auxc2c_close(recording);
    return NULL;
}

int input_close(struct auxc2c_recording *handle, const struct error *failure)
{
    bool reader_left = failure && failure->kind == ERROR_CANCELLED;
    if (!reader_left)
        console_warn_all(&recording_of(handle)->warnings);
    auxc2c_close(handle);
    return failure && !reader_left ? console_fail("%s", failure->message) : EXIT_DONE;
}
