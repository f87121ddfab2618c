#include "cli/digest_input.h"

#include <string.h>

#include "base/limits.h"
#include "base/text.h"
#include "report/json/saved.h"
#include "symbols/archive/archive.h"

const struct option_spec digest_option_specs[] = {
    {"json", 0, OPTION_FLAG, offsetof(struct digest_options, json), NULL, "Write JSON"},
    {"line-size", 0, OPTION_NUMBER, offsetof(struct digest_options, line_size), "N",
     "Analyse recordings as if a cache line had N bytes"},
    {0},
};

static bool digest_of_recording(const struct digest_options *options, const struct input_file *file,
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

bool digest_load(const struct digest_options *options, const char *path, struct digest *digest)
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
