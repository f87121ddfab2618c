/* What a recording holds besides its records: what went wrong, how it was made, and on what
 * machine. */
#include "collect/session.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "collect/capture/host.h"
#include "symbols/binary/build_id.h"

static void warn_of_gaps(const struct recorder *recorder)
{
    const struct watch *watch = &recorder->watch;
    if (recorder->usage.lost_samples && !recorder->found_ring_full)
        warnings_add(recorder->warnings,
                     "The kernel dropped %" PRIu64 " record%s, although its buffers had room. "
                     "If that is many, lower -F.",
                     recorder->usage.lost_samples, text_plural(recorder->usage.lost_samples));
    else if (recorder->usage.lost_samples)
        warnings_add(recorder->warnings,
                     "The recorder fell behind, and the kernel dropped %" PRIu64
                     " records. Lower -F, raise --buffer-size, or write to a faster disk.",
                     recorder->usage.lost_samples);
    if (watch->trace_gaps)
        warnings_add(recorder->warnings,
                     "The trace buffer filled up %" PRIu64
                     " time%s, so the trace has gaps. Raise --aux-size, or write to a faster disk.",
                     watch->trace_gaps, text_plural(watch->trace_gaps));
    if (watch->throttles)
        warnings_add(recorder->warnings,
                     "The kernel paused sampling %" PRIu64
                     " times because it came too fast, so shares may be skewed. Lower -F.",
                     watch->throttles);
    if (recorder->end == END_AT_SIZE_LIMIT)
        warnings_add(recorder->warnings,
                     "The recording stopped early, at --max-size. To cover more time, %slower -F.",
                     recorder_compresses(recorder) ? "" : "add -z or ");
}

typedef bool part_writer(struct perf_writer *writer, enum own_part_tag tag, uint32_t version,
                         const void *bytes, size_t size, struct error *error);

static bool write_settings(const struct recorder *recorder, part_writer *write, struct error *error)
{
    const struct record_request *request = recorder->request;
    struct buffer text = {0};
    buffer_printf(&text, "source=%s\n", recorder->source->name);
    if (recorder->events.plan.frequency)
        buffer_printf(&text, "frequency=%" PRIu64 "\n", recorder->events.plan.frequency);
    const struct slow_rate *slow = &recorder->events.plan.slow;
    if (slow->period)
        buffer_printf(&text, "slow_period=%" PRIu64 "\nslow_sweep=%" PRIu64 "\n", slow->period,
                      slow->sweep_ns);
    buffer_printf(&text, "cpus=%zu\ntarget=%s\n", recorder->allowed_cpus,
                  request_records_program(request) ? "program"
                  : request->only_threads          ? "threads"
                  : request->pids.count            ? "processes"
                  : request->cgroup                ? "cgroup"
                                                   : "system");
    VEC_EACH (warning, &recorder->warnings->list) {
        buffer_puts(&text, "warning=");
        for (const char *at = *warning; *at; at++)
            buffer_u8(&text, *at == '\n' ? ' ' : (uint8_t)*at);
        buffer_puts(&text, "\n");
    }
    bool ok = text.failed ? FAIL_MEMORY(error)
                          : write(recorder->writer, PART_RECORDER, 1, text.bytes, text.size, error);
    buffer_free(&text);
    return ok;
}

static bool write_vdso(const struct recorder *recorder, struct error *error)
{
    size_t size;
    const void *image = own_vdso(&size);
    return !image || perf_writer_add_part(recorder->writer, PART_VDSO, 1, image, size, error);
}

static bool samples_physical_addresses(const struct event_plan *plan)
{
    VEC_EACH (event, &plan->events)
        if (event->attr.sample_type & PERF_SAMPLE_PHYS_ADDR)
            return true;
    return false;
}

bool recorder_describe_host(struct recorder *recorder, struct error *error)
{
    return (host_describe(recorder->system, samples_physical_addresses(&recorder->events.plan),
                          &recorder->arena, &recorder->features) ||
            FAIL_MEMORY(error)) &&
           perf_writer_announce(recorder->writer, &recorder->features, error);
}

bool recorder_begin_file(struct recorder *recorder, struct error *error)
{
    return perf_writer_note_features(recorder->writer, &recorder->features, error) &&
           write_settings(recorder, perf_writer_note_part, error) &&
           recorder_reserve_usage(recorder, error);
}

bool recorder_write_parts(struct recorder *recorder, struct arena *arena,
                          struct perf_features *features, struct error *error)
{
    *features = recorder->features;
    /* Each step is tried whatever became of the others, and the first failure is the one told. */
    struct error later;
    bool ok = watch_finish(&recorder->watch, features, error);
    if (plan_sees_kernel(&recorder->events.plan) &&
        !kernel_capture_identify(&recorder->watch.kernel, arena, features))
        ok = ok && FAIL_MEMORY(error);
    ok = heap_tracking_finish(&recorder->heap, recorder->writer, recorder->warnings,
                              ok ? error : &later) &&
         ok;
    ok = clock_log_write(&recorder->traces.clocks, recorder->writer, ok ? error : &later) && ok;
    ok = write_vdso(recorder, ok ? error : &later) && ok;
    return write_settings(recorder, perf_writer_add_part, ok ? error : &later) && ok;
}

bool recorder_finish_file(struct recorder *recorder, struct error *error)
{
    warn_of_gaps(recorder);
    struct perf_features features;
    struct error later;
    bool ok = recorder_write_parts(recorder, &recorder->arena, &features, error);
    return perf_writer_finish(recorder->writer, &features, ok ? error : &later) && ok;
}
