#include "synth/pt/pt.h"

#ifdef HAVE_LIBIPT
#include <stdlib.h>

#include "synth/pt/state.h"

enum {
    ACCESSES_PER_BYTE = 2,
    BYTES_PER_PEBS_RECORD = 64,
    FINE_MTC_SHIFT = 6, /* 3.3 microseconds with the slowest crystal */
    LONG_JOB_BYTES = 256 * 1024,
};

static void close_source(struct source *base)
{
    struct pt_source *source = (struct pt_source *)base;
    pt_annotations_free(source);
    flow_plan_free(&source->plan);
    pt_streams_free(&source->streams);
    VEC_FREE(&source->pebs.uses);
    VEC_FREE(&source->jobs);
    free(source);
}

/* Pieces are about equally long. PEBS records are too good to leave out for want of ticks.
 */
static bool thin(struct pt_source *source, struct error *error)
{
    const struct pt_streams *streams = &source->streams;
    tick_list marks = {0};
    bool ok = true;
    for (size_t i = 0;
         ok && !source->plan.has_ticks && !source->pebs.is_recorded && i < streams->pieces.count;
         i++)
        ok = VEC_PUSH(&marks, (struct traced_tick){.time = streams->pieces.items[i].time,
                                                   .tid = pt_extent_of(streams, i)->queue}) ||
             FAIL_MEMORY(error);
    ok = ok && flow_plan_thin(&source->plan, &marks, error);
    VEC_FREE(&marks);
    return ok;
}

/* A job for each stretch in each queue. Neighbours may share a piece. */
static bool plan_stretches(struct pt_source *source, struct error *error)
{
    const struct pt_streams *streams = &source->streams;
    const struct pt_piece *pieces = streams->pieces.items;
    for (size_t first = 0, end = 0; end < streams->pieces.count; first = end) {
        while (pt_neighbour(streams, first, end))
            source->skipped_losses += pieces[end++].ends_in_loss;
        VEC_EACH (stretch, &source->plan.stretches->all) {
            while (first + 1 < end && pieces[first + 1].time < stretch->followed_from)
                first++;
            struct pt_job job = {first, first, stretch};
            while (job.end_piece < end && pieces[job.end_piece].time <= stretch->followed_last)
                job.end_piece++;
            if (job.end_piece > first && !VEC_PUSH(&source->jobs, job))
                return FAIL_MEMORY(error);
        }
    }
    source->source.job_count = source->jobs.count;
    return true;
}

static bool plan_jobs(struct pt_source *source, struct error *error)
{
    source->jobs.count = source->skipped_losses = 0;
    if (source->plan.stretches)
        return plan_stretches(source, error);
    const struct pt_streams *streams = &source->streams;
    bool follows_registers =
        (source->plan.kinds & BIT(SAMPLE_MEMORY)) && source->setup.settings.depth == IPT_DEPTH_CODE;
    /* A loop may run long on a pointer that was set before it. Only times link jobs' registers. */
    bool is_linked = follows_registers && source->plan.has_ticks && source->shows_time;
    /* Without samples, one piece takes hardly longer than waking a thread for it. */
    bool is_sparse = !(source->plan.kinds & ~BIT(SAMPLE_ERROR));
    uint64_t job_bytes = source->plan.needs_history || (follows_registers && !is_linked)
                             ? UINT64_MAX
                         : is_linked || is_sparse ? LONG_JOB_BYTES
                                                  : 0;
    for (struct pt_job job = {0}; job.end_piece < streams->pieces.count;) {
        uint32_t queue = pt_extent_of(streams, job.end_piece)->queue;
        job.first_piece = job.end_piece++;
        for (uint64_t size = streams->pieces.items[job.first_piece].size;
             size < job_bytes && job.end_piece < streams->pieces.count &&
             pt_extent_of(streams, job.end_piece)->queue == queue;)
            size += streams->pieces.items[job.end_piece++].size;
        if (!VEC_PUSH(&source->jobs, job))
            return FAIL_MEMORY(error);
    }
    source->source.job_count = source->jobs.count;
    return true;
}

/* Whether PTWRITEs are to be taken as addresses, and there are some. */
static bool find_announcements(const struct pt_source *source, bool *is_found, struct error *error)
{
    *is_found = false;
    if (!source->plan.itrace.ptwrite_addresses)
        return true;
    if (!pt_streams_find_packet(&source->streams, IPT_PTW, is_found, error))
        return false;
    if (!*is_found)
        warnings_add(&source->recording->warnings,
                     "--ptwrite-addresses has no effect: the trace holds no PTWRITE. The program "
                     "must execute that instruction, and be recorded with "
                     "-e intel_pt/ptw,fup_on_ptw/u.");
    return true;
}

static void describe_memory(struct pt_source *source, bool has_announcements)
{
    const struct pt_pebs *pebs = &source->pebs;
    bool has_flow = source->setup.settings.depth == IPT_DEPTH_CODE;
    bool has_inferred = has_flow || has_announcements;
    struct source *base = &source->source;
    base->yields_memory =
        (source->plan.kinds & BIT(SAMPLE_MEMORY)) && (has_inferred || pebs->has_memory);
    base->sampling.latency_is_filtered &= !has_inferred;
    base->sampling.share_basis =
        has_inferred && !source->plan.times_accesses ? SHARE_OF_ACCESSES : SHARE_OF_LATENCY;
    base->sampling.trigger = has_inferred ? TRIGGER_TRACE : TRIGGER_ACCESS;
    sampling_set_snoops(&base->sampling, !has_inferred && pebs->has_memory &&
                                             pebs_core_of(pebs->cpu, true) != PEBS_UNKNOWN_CORE);
    base->sample_estimate = has_flow ? source->streams.size * ACCESSES_PER_BYTE
                                     : source->streams.size / BYTES_PER_PEBS_RECORD;
    source->spreads_time =
        source->shows_time && source->plan.itrace.letters == itrace_bit('M') && !pebs->is_recorded;
    if ((source->plan.kinds & BIT(SAMPLE_MEMORY)) && !base->yields_memory &&
        !source->plan.itrace.ptwrite_addresses)
        warnings_add(
            &source->recording->warnings,
            "The Intel PT trace gives no data addresses: that takes its full control flow, "
            "PEBS records with addresses, or PTWRITEs of them and --ptwrite-addresses.");
}

static void warn_of_doubts(const struct pt_source *source)
{
    struct warnings *warnings = &source->recording->warnings;
    if (source->streams.extents.count && !source->streams.size)
        warnings_add(warnings, "The Intel PT trace has no PSB packet to start decoding at; record "
                               "longer, or with a smaller psb_period.");
    if (source->recording->file->is_bare && !source->recording->given_code.count &&
        source->setup.settings.depth == IPT_DEPTH_CODE)
        warnings_add(warnings, "A bare trace can be followed only through its code; give that "
                               "with --elf or --raw.");
    if (source->setup.is_per_cpu && !source->setup.has_time)
        warnings_add(warnings, "The Intel PT trace is per CPU but has no timestamps, so threads "
                               "cannot be told apart; record with tsc, or per thread.");
    if (source->plan.itrace.is_explicit && itrace_has(&source->plan.itrace, 'y') &&
        !source->setup.has_cycles)
        warnings_add(warnings, "--itrace: y needs a trace that was recorded with cyc or mtc.");
}

static bool follow_registers(struct pt_source *source, struct error *error)
{
    struct flow_plan *plan = &source->plan;
    bool was_thinned = plan->stretches;
    if (!flow_plan_gather_clues(plan, source->recording, &source->source, error))
        return false;
    if (plan->stretches)
        source->source.sample_estimate /= plan->stretches->one_in;
    return !was_thinned || plan->stretches ||
           (plan_jobs(source, error) &&
            flow_plan_gather_clues(plan, source->recording, &source->source, error));
}

static bool prepare(struct pt_source *source, struct error *error)
{
    struct recording *recording = source->recording;
    const struct itrace *itrace = &recording->itrace;
    struct pt_setup *setup = &source->setup;
    if (!pt_setup_read(recording->file, setup, error))
        return false;
    if (itrace->quick > 1 && setup->settings.depth != IPT_DEPTH_EVENTS)
        setup->settings.depth = IPT_DEPTH_HEADERS;
    else if (itrace->quick && setup->settings.depth == IPT_DEPTH_CODE)
        setup->settings.depth = IPT_DEPTH_PACKETS;
    source->shows_time = setup->has_time && !itrace_has(itrace, 'Z');
    const struct ipt_rates *rates = &setup->settings.rates;
    bool has_flow = setup->settings.depth == IPT_DEPTH_CODE;
    bool has_fine_time =
        rates->counts_cycles || (setup->has_cycles && rates->mtc_shift <= FINE_MTC_SHIFT);
    struct flow_traits traits = {
        .traced = setup->event ? &setup->event->attr : NULL,
        .arch = recording->file->features.arch == ARCH_I386 ? ARCH_I386 : ARCH_X86_64,
        .has_time = source->shows_time,
        .has_cpu = setup->is_per_cpu,
        .has_cycles = setup->has_cycles,
        .has_cycle_packets = rates->counts_cycles && has_flow,
        .has_fine_time = has_fine_time,
        .has_no_flow = setup->settings.depth == IPT_DEPTH_EVENTS,
    };
    if (!itrace->letters) /* only for `dump` */
        return true;
    bool has_announcements, can_skip = has_fine_time && has_flow && !setup->is_snapshot;
    if (!flow_plan_create(&source->plan, recording, &traits, error) ||
        !pt_events_plan(source, error) || !pt_pebs_plan(source, error) ||
        !pt_streams_build(&source->streams, recording->file, setup, error) ||
        (can_skip && !thin(source, error)) || !plan_jobs(source, error) ||
        !find_announcements(source, &has_announcements, error))
        return false;
    describe_memory(source, has_announcements);
    warn_of_doubts(source);
    return follow_registers(source, error) && pt_annotations_build(source, error) &&
           pt_log_write(source, error);
}

static bool open_source(struct recording *recording, struct source **opened, struct error *error)
{
    if (recording->file->aux_kind != AUX_INTEL_PT)
        return true;
    struct pt_source *source = calloc(1, sizeof *source);
    if (!source)
        return FAIL_MEMORY(error);
    source->source =
        (struct source){.type = &pt_source_type, .name = "pt", .letters = "iybcrxwpoIedMgGlLsqAZ"};
    source->recording = recording;
    if (!prepare(source, error)) {
        close_source(&source->source);
        return false;
    }
    *opened = &source->source;
    return true;
}

static struct source_job describe_job(const struct source *base, size_t job)
{
    const struct pt_source *source = (const struct pt_source *)base;
    size_t piece = source->jobs.items[job].first_piece;
    return (struct source_job){source->shows_time ? source->streams.pieces.items[piece].time : 0,
                               pt_extent_of(&source->streams, piece)->queue, 0};
}

static void *create_worker(const struct source *base, struct error *error)
{
    const struct pt_source *source = (const struct pt_source *)base;
    return pt_worker_create(source, &source->plan, error);
}

static void destroy_worker(void *worker)
{
    pt_worker_destroy(worker);
}

static bool run_job(const struct source *base, void *worker, size_t job, struct sample_sink *sink,
                    struct error *error)
{
    const struct pt_source *source = (const struct pt_source *)base;
    sink->counts.lost += job ? 0 : source->skipped_losses;
    return pt_worker_run(worker, source->jobs.items[job], sink, error);
}

static void dump_trace(const struct source *source, const struct aux_buffer *buffer,
                       const uint8_t *trace, struct buffer *out)
{
    bool is_bare = ((const struct pt_source *)source)->recording->file->is_bare;
    ipt_dump(trace, buffer->size, is_bare ? buffer->offset : 0, out);
}

const struct source_type pt_source_type = {
    .open = open_source,
    .close = close_source,
    .describe_job = describe_job,
    .worker_create = create_worker,
    .worker_destroy = destroy_worker,
    .run_job = run_job,
    .dump_trace = dump_trace,
    .add_detail = pt_annotations_add,
};
#endif
