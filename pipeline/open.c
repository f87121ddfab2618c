/* The public API's recording handle. */
#include <stdlib.h>

#include "base/limits.h"
#include "pipeline/boundary.h"
#include "pipeline/handles.h"

struct auxc2c_recording {
    struct recording *recording;
    auxc2c_progress_fn *progress;
    void *progress_context;
    bool has_sources;
};

static bool forward_progress(void *context, const char *stage, uint64_t done, uint64_t total)
{
    const struct auxc2c_recording *handle = context;
    return !handle->progress || !handle->progress(handle->progress_context, stage, done, total);
}

bool handle_open(const char *path, const char *name, const struct raw_pt *raw_pt,
                 const struct auxc2c_open_options *theirs, struct auxc2c_recording **result,
                 struct error *error)
{
    struct auxc2c_open_options options;
    if (!path || !result)
        return FAIL(error, ERROR_USAGE, "auxc2c_open needs a path and a place for the handle");
    *result = NULL;
    if (!sized_import(&options, sizeof options, theirs, error))
        return false;
    struct auxc2c_recording *handle = calloc(1, sizeof *handle);
    if (!handle)
        return FAIL_MEMORY(error);
    handle->progress = options.progress;
    handle->progress_context = options.progress_context;
    struct recording_options inner = {
        .name = name,
        .raw_pt = raw_pt,
        .paths = {.symfs = options.symfs,
                  .vmlinux = options.vmlinux,
                  .kallsyms = options.kallsyms,
                  .build_id_cache = options.build_id_cache},
        .workers = (unsigned)min_u64(options.threads, LIMIT_WORKERS),
        .progress = {forward_progress, handle},
    };
    handle->recording = recording_open(path, &inner, error);
    if (!handle->recording) {
        free(handle);
        return false;
    }
    *result = handle;
    return true;
}

struct auxc2c_recording *handle_adopt(struct recording *recording, struct error *error)
{
    struct auxc2c_recording *handle = calloc(1, sizeof *handle);
    if (handle) {
        handle->recording = recording;
        return handle;
    }
    recording_close(recording);
    error_set_memory(error);
    return NULL;
}

enum auxc2c_status auxc2c_open(const char *path, const struct auxc2c_open_options *options,
                               struct auxc2c_recording **recording, struct auxc2c_error *error)
{
    struct error failure;
    return handle_open(path, NULL, NULL, options, recording, &failure) ? AUXC2C_OK
                                                                       : status_of(&failure, error);
}

void auxc2c_close(struct auxc2c_recording *recording)
{
    if (recording)
        recording_close(recording->recording);
    free(recording);
}

struct recording *recording_of(struct auxc2c_recording *handle)
{
    return handle->recording;
}

bool handle_set_itrace(struct auxc2c_recording *handle, const struct itrace *itrace,
                       struct error *error)
{
    handle->has_sources = recording_set_itrace(handle->recording, itrace, error);
    return handle->has_sources;
}

bool handle_reopen_sources(struct auxc2c_recording *handle, struct error *error)
{
    struct itrace itrace = handle->recording->itrace;
    return !handle->has_sources || handle_set_itrace(handle, &itrace, error);
}

static bool set_itrace_text(struct auxc2c_recording *handle, const char *text, unsigned flags,
                            struct error *error)
{
    struct itrace itrace;
    if (!handle)
        return FAIL(error, ERROR_USAGE, "the recording is NULL");
    if (flags & ~(unsigned)AUXC2C_PTWRITE_ADDRESSES)
        return FAIL(error, ERROR_UNSUPPORTED, "unknown itrace flags %#x", flags);
    if (!itrace_parse(text, ITRACE_FOR_REPORT, &itrace, error))
        return false;
    itrace.ptwrite_addresses = flags & AUXC2C_PTWRITE_ADDRESSES;
    return handle_set_itrace(handle, &itrace, error);
}

bool handle_prepare(struct auxc2c_recording *handle, struct error *error)
{
    return (handle && handle->has_sources) || set_itrace_text(handle, NULL, 0, error);
}

enum auxc2c_status auxc2c_set_itrace(struct auxc2c_recording *recording, const char *itrace,
                                     unsigned flags, struct auxc2c_error *error)
{
    struct error failure;
    return set_itrace_text(recording, itrace, flags, &failure) ? AUXC2C_OK
                                                               : status_of(&failure, error);
}
