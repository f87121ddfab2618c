/* Opens the CoreSight source: its trace, its clock and its events. */
#include "synth/etm/etm.h"

#ifdef HAVE_OPENCSD

#include <stdlib.h>

#include "base/text.h"
#include "synth/etm/snapshot.h"
#include "synth/etm/state.h"

static const struct event_attr *traced_attr(const struct etm_trace *trace)
{
    VEC_EACH (event, &trace->recording->file->events)
        if (event->attr.type == trace->pmu_type)
            return &event->attr;
    return NULL;
}

static void choose_clock(struct etm_source *etm)
{
    const struct etm_trace *trace = &etm->trace;
    struct recording *recording = trace->recording;
    bool all_stamp = true, any_stamps = false, is_kernel_time = true;
    VEC_EACH (unit, &trace->units) {
        all_stamp &= etm_has_timestamps(unit);
        any_stamps |= etm_has_timestamps(unit);
        is_kernel_time &= unit->has_kernel_time && recording->file->time_conversion.valid;
    }
    /* A snapshot has no other clock to agree with. */
    etm->uses_timestamps =
        trace->snapshot ? any_stamps
                        : all_stamp && (is_kernel_time || itrace_has(&recording->itrace, 'T'));
    etm->has_time = etm->uses_timestamps;
    VEC_EACH (fragment, &trace->fragments)
        etm->has_time |= fragment->time != 0;
    if (itrace_has(&recording->itrace, 'Z'))
        etm->uses_timestamps = etm->has_time = false;
    else if (itrace_has(&recording->itrace, 'T') && !etm->uses_timestamps)
        warnings_add(&recording->warnings,
                     "--itrace=T has no effect: the trace was recorded without timestamps.");
}

static void refuse_undecodable(struct etm_trace *trace)
{
    size_t count = 0;
    VEC_EACH (unit, &trace->units) {
        struct etm_decoder *decoder = etm_decoder_create(unit, (struct etm_client){0});
        unit->is_refused = !decoder;
        count += unit->is_refused;
        etm_decoder_destroy(decoder);
    }
    if (count)
        warnings_add(&trace->recording->warnings,
                     "The trace of %zu CPU%s is left out: OpenCSD cannot decode data trace or "
                     "conditional instructions. Trace branches only.",
                     count, text_plural(count));
}

static bool prepare(struct etm_source *etm, struct error *error)
{
    struct etm_trace *trace = &etm->trace;
    struct recording *recording = trace->recording;
    refuse_undecodable(trace);
    choose_clock(etm);
    struct flow_traits traits = {.traced = traced_attr(trace),
                                 .arch = ARCH_AARCH64, /* the only code that M is given */
                                 .has_time = etm->has_time,
                                 .has_cpu = !trace->is_per_thread,
                                 .estimates_time = !etm->uses_timestamps};
    bool runs_a64 = false;
    VEC_EACH (unit, &trace->units) {
        traits.has_cycles |= etm_has_cycles(unit);
        runs_a64 |= etm_is_v4(unit) && unit->profile != ETM_PROFILE_M;
    }
    traits.has_cycle_packets = traits.has_cycles;
    if (!flow_plan_create(&etm->plan, recording, &traits, error))
        return false;
    /* An address that a loop uses may have been worked out long before. */
    bool makes_memory = etm->plan.kinds & BIT(SAMPLE_MEMORY);
    if (!etm_plan_jobs(trace, etm->plan.needs_history || makes_memory, error))
        return false;
    static const char *const letters[2][2] = {{"ibcreglsZT", "iybcreglsAZT"},
                                              {"ibcreMglsZT", "iybcreMglsAZT"}};
    etm->source =
        (struct source){.type = &etm_source_type,
                        .name = "etm",
                        .letters = letters[runs_a64][traits.has_cycles],
                        .job_count = trace->jobs.count,
                        .snapshot_arch = runs_a64 ? ARCH_AARCH64 : ARCH_ARM,
                        .yields_memory = makes_memory && runs_a64,
                        .sampling = {.trigger = TRIGGER_TRACE,
                                     .share_basis = etm->plan.times_accesses ? SHARE_OF_LATENCY
                                                                             : SHARE_OF_ACCESSES}};
    /* A byte holds a few branches, and few of the accesses between them have a known address. */
    VEC_EACH (fragment, &trace->fragments)
        etm->source.sample_estimate += fragment->size;
    return (etm_dump_prepare(etm) || FAIL_MEMORY(error)) &&
           flow_plan_gather_clues(&etm->plan, recording, &etm->source, error);
}

static void close_source(struct source *source)
{
    struct etm_source *etm = (struct etm_source *)source;
    flow_plan_free(&etm->plan);
    etm_trace_free(&etm->trace);
    free(etm->pieces_by_place);
    free(etm);
}

static bool find_trace(struct etm_trace *trace, struct error *error)
{
    if (trace->recording->snapshot_folder)
        return etm_snapshot_open(trace, trace->recording->snapshot_folder, error);
    return etm_read_header(trace, error) &&
           (!trace->units.count || etm_find_fragments(trace, error));
}

static bool open_source(struct recording *recording, struct source **source, struct error *error)
{
    *source = NULL;
    if (recording->file->aux_kind != AUX_CORESIGHT && !recording->snapshot_folder)
        return true;
    struct etm_source *etm = calloc(1, sizeof *etm);
    if (!etm)
        return FAIL_MEMORY(error);
    etm->trace.recording = recording;
    bool ok = find_trace(&etm->trace, error) && (!etm->trace.units.count || prepare(etm, error));
    if (ok && etm->trace.units.count)
        *source = &etm->source;
    else
        close_source(&etm->source);
    return ok;
}

static struct source_job describe_job(const struct source *source, size_t job)
{
    const struct etm_source *etm = (const struct etm_source *)source;
    const struct etm_piece *piece =
        &etm->trace.pieces.items[etm->trace.jobs.items[job].first_piece];
    /* Timestamps are the better clock, and the records' times must not hold them back. */
    bool is_estimated = etm->has_time && !etm->uses_timestamps;
    return (struct source_job){.first_time = is_estimated ? piece->start_time : 0,
                               .queue = piece->queue,
                               .likely_time = etm->has_time ? piece->start_time : 0};
}

static size_t read_snapshot(const struct source *source, uint64_t address, uint8_t *bytes,
                            size_t size)
{
    const struct etm_source *etm = (const struct etm_source *)source;
    return etm_snapshot_read_code(etm->trace.snapshot, UNKNOWN_ID, ~0u, address, bytes, size);
}

const struct source_type etm_source_type = {
    .open = open_source,
    .close = close_source,
    .describe_job = describe_job,
    .worker_create = etm_worker_create,
    .worker_destroy = etm_worker_destroy,
    .run_job = etm_run_job,
    .dump_trace = etm_dump_trace,
    .read_snapshot = read_snapshot,
};

#endif
