/* Opens the SPE source: its events, its jobs, and what this hardware can show. */
#include "synth/spe/spe.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "synth/spe/state.h"

enum {
    USUAL_RECORD_SIZE = 64,
    SURVEYED_PIECES = 8,
    SURVEYED_BYTES = 32 * 1024,
    MINIMUM_LATENCY_MASK = 0xfff, /* of config2 */
};

static const struct perf_event *traced_event(const struct perf_file *file)
{
    uint64_t type = file->aux_info.count >= 8 ? load_u64(file->aux_info.items) : UINT64_MAX;
    if (file->aux_info.count >= 24)
        type = load_u64(file->aux_info.items + 16);
    VEC_EACH (event, &file->events) {
        if (event->attr.type == type ||
            text_starts_with(event->pmu ? event->pmu : event->name, "arm_spe"))
            return event;
    }
    return NULL;
}

static struct event_attr synthesised_attr(const struct spe_source *spe, uint64_t traced_flags)
{
    const struct perf_file *file = spe->recording->file;
    struct event_attr attr = {
        .type = PERF_TYPE_HARDWARE,
        .size = PERF_ATTR_SIZE_VER5,
        .period = 1,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD |
                       PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_PHYS_ADDR,
        .flags = traced_flags & (ATTR_EXCLUDE_USER | ATTR_EXCLUDE_KERNEL | ATTR_EXCLUDE_HV |
                                 ATTR_EXCLUDE_HOST | ATTR_EXCLUDE_GUEST | ATTR_SAMPLE_ID_ALL),
    };
    if (file->time_conversion.valid && !itrace_has(&spe->itrace, 'Z'))
        attr.sample_type |= PERF_SAMPLE_TIME;
    if (!file->aux_buffers.count || file->aux_buffers.items[0].cpu != UNKNOWN_ID)
        attr.sample_type |= PERF_SAMPLE_CPU;
    return attr;
}

static bool add_cache_events(struct spe_source *spe, struct recording *recording,
                             const struct event_attr *attr, struct error *error)
{
    static const struct {
        char letter;
        uint32_t bit;
        const char *name;
    } kinds[SPE_CACHE_EVENT_COUNT] = {
        {'f', SPE_EVENT_L1_REFILL, "l1d-miss"},   {'f', SPE_EVENT_L1_ACCESS, "l1d-access"},
        {'m', SPE_EVENT_LLC_MISS, "llc-miss"},    {'m', SPE_EVENT_LLC_ACCESS, "llc-access"},
        {'t', SPE_EVENT_TLB_WALK, "tlb-miss"},    {'t', SPE_EVENT_TLB_ACCESS, "tlb-access"},
        {'a', SPE_EVENT_REMOTE, "remote-access"},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (!itrace_has(&spe->itrace, kinds[i].letter))
            continue;
        struct spe_cache_event *added = &spe->cache_events[spe->cache_event_count++];
        added->bit = kinds[i].bit;
        if (!recording_add_event(recording, kinds[i].name, attr, &added->event, error))
            return false;
    }
    return true;
}

static bool add_events(struct spe_source *spe, struct recording *recording, uint64_t traced_flags,
                       struct error *error)
{
    const struct itrace *itrace = &spe->itrace;
    struct event_attr attr = synthesised_attr(spe, traced_flags);
    if (!add_cache_events(spe, recording, &attr, error) ||
        (itrace_has(itrace, 'M') &&
         !recording_add_event(recording, "memory", &attr, &spe->memory_event, error)))
        return false;
    if (itrace_has(itrace, 'l')) {
        attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
        attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
    }
    attr.config = PERF_COUNT_HW_BRANCH_INSTRUCTIONS;
    if (itrace_has(itrace, 'b') &&
        !recording_add_event(recording, "branch", &attr, &spe->branch_event, error))
        return false;
    attr.config = PERF_COUNT_HW_INSTRUCTIONS;
    attr.period = spe->instruction_period;
    return !spe->instruction_period ||
           recording_add_event(recording, "instructions", &attr, &spe->instruction_event, error);
}

static uint64_t instruction_period(const struct itrace *itrace, struct warnings *warnings)
{
    if (!itrace_has(itrace, 'i'))
        return 0;
    if (itrace->unit == ITRACE_INSTRUCTIONS || !itrace->period)
        return max_u64(itrace->period, 1);
    if (!itrace->is_explicit)
        return 0;
    warnings_add(warnings, "SPE has no period in time, so --itrace=i takes every record. "
                           "Use --itrace=i100i for every hundredth.");
    return 1;
}

/* Every Nth record of a queue can be found in any piece only by knowing how many came before. */
static bool number_records(struct spe_streams *streams, struct spe_reader *reader,
                           struct error *error)
{
    uint64_t count = 0;
    uint32_t queue = 0;
    VEC_EACH (piece, &streams->pieces) {
        if (streams->buffers.items[piece->buffer].queue != queue)
            count = 0;
        queue = streams->buffers.items[piece->buffer].queue;
        piece->first_record = count;
        for (spe_reader_start(reader, streams, piece); spe_reader_has_more(reader);) {
            if (!spe_reader_fill(reader, error))
                return false;
            struct spe_record record;
            for (enum spe_step step; (step = spe_next(&reader->decoder, &record)) != SPE_END;)
                count += step == SPE_RECORD;
        }
    }
    return true;
}

struct spe_survey {
    bool has_loads, has_snoops, has_latency, names_sources;
    uint64_t contexts, unlike_contexts; /* those that a switch record speaks for, and against */
};

static void survey_context(const struct spe_source *spe, uint32_t cpu, struct spe_record record,
                           struct spe_survey *survey)
{
    const struct recording *recording = spe->recording;
    uint64_t time = spe_time(&recording->file->time_conversion, spe_get(record, SPE_TIMESTAMP));
    struct switch_record running;
    uint64_t until;
    if (!spe_has(record, SPE_CONTEXT) || !time || cpu == UNKNOWN_ID ||
        !machine_task_on_cpu(recording->machine, cpu, time, &running, &until) || !running.tid ||
        running.tid == UNKNOWN_ID)
        return;
    survey->contexts++;
    survey->unlike_contexts += running.tid != spe_get(record, SPE_CONTEXT);
}

static bool survey_piece(const struct spe_source *spe, struct spe_piece piece,
                         struct spe_reader *reader, struct spe_survey *survey, struct error *error)
{
    uint32_t cpu = spe->streams.buffers.items[piece.buffer].cpu;
    bool is_known = spe_dialect_of_cpu(&spe->cores, cpu) != DIALECT_NONE;
    piece.end = min_u64(piece.end, piece.start + SURVEYED_BYTES);
    spe_reader_start(reader, &spe->streams, &piece);
    if (!spe_reader_fill(reader, error))
        return false;
    struct spe_record record;
    for (enum spe_step step; (step = spe_next(&reader->decoder, &record)) != SPE_END;) {
        if (step != SPE_RECORD)
            continue;
        survey_context(spe, cpu, record, survey);
        survey->has_latency |= spe_get(record, SPE_LATENCY) != 0;
        if (record.layout->class != SPE_CLASS_MEMORY ||
            (spe_get(record, SPE_OPERATION) & SPE_MEMORY_STORE))
            continue;
        survey->has_loads = true;
        survey->names_sources |= is_known && spe_has(record, SPE_DATA_SOURCE);
        survey->has_snoops |= (spe_get(record, SPE_EVENTS) & SPE_EVENT_SNOOPED) != 0;
    }
    return true;
}

/* The core's name is not enough: data-source packets and latencies are both optional. */
static bool survey_hardware(struct spe_source *spe, struct spe_reader *reader,
                            struct warnings *warnings, struct error *error)
{
    struct spe_survey survey = {0};
    size_t count = spe->streams.pieces.count;
    for (size_t i = 0; i < count; i += count / SURVEYED_PIECES + 1) {
        if (!survey_piece(spe, spe->streams.pieces.items[i], reader, &survey, error))
            return false;
    }
    spe->has_foreign_contexts = survey.unlike_contexts > survey.contexts / 2;
    if (survey.names_sources) {
        dialect_describe(spe->cores.shared, &spe->source.sampling);
        VEC_EACH (dialect, &spe->cores.by_cpu)
            dialect_describe(*dialect, &spe->source.sampling);
    } else if (survey.has_snoops) {
        dialect_describe(DIALECT_PLAIN, &spe->source.sampling);
    }
    spe->source.sampling.share_basis = survey.has_latency ? SHARE_OF_LATENCY : SHARE_OF_ACCESSES;
    if (survey.has_loads && spe->cores.unknown_midr)
        warnings_add(warnings,
                     "The data sources of the core with MIDR 0x%08" PRIx64
                     " are not known, so its cache levels come from event bits alone.",
                     spe->cores.unknown_midr);
    else if (survey.has_loads && !spe->cores.by_cpu.count && !spe->recording->file->features.cpu_id)
        warnings_add(warnings, "The recording does not name its CPU, so SPE's data sources cannot "
                               "be read, and cache levels come from event bits alone.");
    return true;
}

static bool has_gaps(const struct perf_file *file, struct warnings *warnings)
{
    uint64_t gaps = 0, collisions = 0;
    VEC_EACH (record, &file->sideband) {
        gaps += spe_is_gap(record);
        collisions += record->type == RECORD_AUX && (record->aux.flags & PERF_AUX_FLAG_COLLISION);
    }
    if (collisions)
        warnings_add(warnings,
                     "In %" PRIu64 " SPE buffer%s, samples were dropped because the one before was "
                     "still in flight. Record with a longer period to avoid that.",
                     collisions, text_plural(collisions));
    return gaps;
}

static uint32_t only_process(const struct perf_file *file)
{
    uint32_t pid = UNKNOWN_ID;
    VEC_EACH (record, &file->sideband) {
        bool names_process = record->type == RECORD_MMAP || record->type == RECORD_FORK;
        if (!names_process || record->pid == UNKNOWN_ID)
            continue;
        if (pid != UNKNOWN_ID && pid != record->pid)
            return UNKNOWN_ID;
        pid = record->pid;
    }
    return pid;
}

/* The buffers of all CPUs carry the launched thread's id, whichever of its children ran there. */
static bool buffers_name_process(const struct perf_file *file)
{
    const struct aux_buffer *first = file->aux_buffers.items;
    bool on_several_cpus = false;
    VEC_EACH (buffer, &file->aux_buffers) {
        if (buffer->tid != first->tid || buffer->tid == UNKNOWN_ID)
            return false;
        on_several_cpus |= buffer->cpu != first->cpu;
    }
    VEC_EACH (record, &file->sideband)
        if (on_several_cpus && record->pid == first->tid && record->tid != first->tid &&
            (record->type == RECORD_FORK || record->type == RECORD_COMM))
            return true;
    return false;
}

static bool prepare(struct spe_source *spe, struct recording *recording, struct spe_reader *reader,
                    struct error *error)
{
    const struct perf_file *file = recording->file;
    const struct perf_event *traced = traced_event(file);
    struct event_attr attr = traced ? traced->attr : (struct event_attr){0};
    spe->recording = recording;
    spe->itrace = recording->itrace;
    spe->only_pid = only_process(file);
    spe->buffers_name_process = buffers_name_process(file);
    spe->interval = attr.flags & ATTR_FREQ ? 1 : max_u64(min_u64(attr.period, UINT32_MAX), 1);
    spe->instruction_period = instruction_period(&spe->itrace, &recording->warnings);
    if (!spe_cores_read(file, &spe->cores, &recording->warnings))
        return FAIL_MEMORY(error);
    if (!add_events(spe, recording, attr.flags, error) ||
        !spe_streams_open(&spe->streams, file, reader, error) ||
        (spe->instruction_period > 1 && !number_records(&spe->streams, reader, error)))
        return false;
    spe->source = (struct source){
        .type = &spe_source_type,
        .name = "spe",
        .letters = "ibcrefmtaMlsZ",
        .job_count = spe->streams.pieces.count + has_gaps(file, &recording->warnings),
        .sample_estimate = spe->streams.size / USUAL_RECORD_SIZE,
        .yields_memory = itrace_has(&spe->itrace, 'M') || spe->cache_event_count,
        .sampling.latency_is_filtered = attr.config2 & MINIMUM_LATENCY_MASK,
    };
    return survey_hardware(spe, reader, &recording->warnings, error);
}

static void close_source(struct source *source)
{
    struct spe_source *spe = (struct spe_source *)source;
    spe_streams_free(&spe->streams);
    VEC_FREE(&spe->cores.by_cpu);
    free(spe);
}

static bool open_source(struct recording *recording, struct source **source, struct error *error)
{
    *source = NULL;
    if (recording->file->aux_kind != AUX_ARM_SPE)
        return true;
    struct spe_source *spe = calloc(1, sizeof *spe);
    struct spe_reader *reader = calloc(1, sizeof *reader);
    bool ok = spe && reader ? prepare(spe, recording, reader, error) : FAIL_MEMORY(error);
    free(reader);
    if (ok)
        *source = &spe->source;
    else if (spe)
        close_source(&spe->source);
    return ok;
}

static struct source_job describe_job(const struct source *source, size_t job)
{
    const struct spe_source *spe = spe_source_of(source);
    if (job == spe->streams.pieces.count)
        return (struct source_job){.queue = UNKNOWN_ID};
    const struct spe_piece *piece = &spe->streams.pieces.items[job];
    uint64_t timestamp = itrace_has(&spe->itrace, 'Z') ? 0 : piece->first_timestamp;
    return (struct source_job){spe_time(&spe->recording->file->time_conversion, timestamp),
                               spe->streams.buffers.items[piece->buffer].queue, 0};
}

static void dump_trace(const struct source *source, const struct aux_buffer *buffer,
                       const uint8_t *trace, struct buffer *out)
{
    (void)source;
    spe_dump(out, trace, buffer->size);
}

const struct source_type spe_source_type = {
    .open = open_source,
    .close = close_source,
    .describe_job = describe_job,
    .worker_create = spe_worker_create,
    .worker_destroy = free,
    .run_job = spe_run_job,
    .dump_trace = dump_trace,
};
