/* d: a file with the packets of each piece of trace, and the errors met in it. */
#include "synth/pt/state.h"

#ifdef HAVE_LIBIPT
#include <inttypes.h>

#include "base/files.h"
#include "base/output_file.h"

#define LOG_NAME "intel_pt.log"

struct log {
    struct sample_sink sink;
    struct buffer errors, text;
    VEC(uint8_t) bytes;
    int fd;
};

static bool has_flag(const struct pt_source *source, char flag)
{
    return source->plan.itrace.log_flags_on & BIT(flag - 'a');
}

static bool note_errors(struct sample_sink *sink, const struct sample *samples, size_t count,
                        struct error *error)
{
    struct log *log = (struct log *)sink;
    for (size_t i = 0; i < count; i++)
        buffer_printf(&log->errors, "ERROR: %s at ip %#" PRIx64 ", time %" PRIu64 "\n",
                      samples[i].detail->text, samples[i].ip, samples[i].time);
    return !log->errors.failed || FAIL_MEMORY(error);
}

static bool log_piece(struct log *log, struct pt_worker *worker, size_t index, struct error *error)
{
    const struct pt_streams *streams = &worker->source->streams;
    const struct pt_piece *piece = &streams->pieces.items[index];
    const struct pt_extent *extent = pt_extent_of(streams, index);
    buffer_truncate(&log->errors, 0);
    buffer_truncate(&log->text, 0);
    if (!pt_worker_run(worker, (struct pt_job){index, index + 1, NULL}, &log->sink, error))
        return false;
    if (has_flag(worker->source, 'e') && !log->errors.size)
        return true;
    if (!(VEC_RESERVE(&log->bytes, piece->size) || FAIL_MEMORY(error)) ||
        !pt_streams_read(streams, piece->extent, piece->start, log->bytes.items, piece->size,
                         error))
        return false;
    buffer_printf(&log->text, "queue %u, cpu %d, tid %d, from offset %#" PRIx64 "\n", extent->queue,
                  (int)extent->cpu, (int)extent->tid, extent->offset + piece->start);
    ipt_dump(log->bytes.items, piece->size, 0, &log->text);
    buffer_puts(&log->text, buffer_text(&log->errors));
    return (!log->text.failed || FAIL_MEMORY(error)) &&
           file_write_all(log->fd, LOG_NAME, log->text.bytes, log->text.size, error);
}

bool pt_log_write(const struct pt_source *source, struct error *error)
{
    if (!itrace_has(&source->plan.itrace, 'd'))
        return true;
    if (has_flag(source, 'o') || has_flag(source, 'a'))
        warnings_add(&source->recording->warnings,
                     "--itrace: the log holds only the trace and goes to " LOG_NAME
                     "; `auxc2c dump` prints records and packets.");
    if (output_file_harms(LOG_NAME, source->recording->input.path))
        return FAIL(error, ERROR_USAGE,
                    "--itrace=d writes " LOG_NAME ", which would replace the recording; run it in "
                    "another folder");
    struct output_file file;
    if (!output_file_open(&file, LOG_NAME, OUTPUT_PRIVATE, error))
        return false;
    struct log log = {.sink = {.kinds = BIT(SAMPLE_ERROR), .deliver = note_errors}, .fd = file.fd};
    struct flow_plan plan = {.arch = source->plan.arch, .kinds = BIT(SAMPLE_ERROR)};
    struct pt_worker *worker = pt_worker_create(source, &plan, error);
    bool ok = worker;
    for (size_t i = 0; ok && i < source->streams.pieces.count; i++)
        ok = log_piece(&log, worker, i, error);
    pt_worker_destroy(worker);
    ok = ok && output_file_publish(&file, error);
    output_file_close(&file);
    buffer_free(&log.errors);
    buffer_free(&log.text);
    VEC_FREE(&log.bytes);
    return ok;
}
#endif
