/* Makes a caller's AUX decoder one more source: a job for each AUXTRACE record. */
#include <stdlib.h>

#include "pipeline/boundary.h"
#include "pipeline/handles.h"
#include "pipeline/public_sample.h"

struct plugin {
    struct source_type type; /* first, so that opening finds the rest */
    struct auxc2c_decoder decoder;
};

struct plugin_source {
    struct source source;
    const struct auxc2c_decoder *decoder;
    const struct recording *recording;
    uint16_t event;
};

struct auxc2c_emitter {
    const struct plugin_source *source;
    struct sample_sink *sink;
    struct error *error;
    bool failed;
    size_t count;
    struct sample batch[SAMPLE_BATCH];
};

static void flush(struct auxc2c_emitter *emitter)
{
    if (!emitter->failed && emitter->count)
        emitter->failed =
            !emitter->sink->deliver(emitter->sink, emitter->batch, emitter->count, emitter->error);
    emitter->count = 0;
}

static struct sample sample_from_public(const struct plugin_source *source,
                                        const struct auxc2c_sample *theirs)
{
    uint64_t period = max_u64(theirs->period, 1);
    bool by_latency = source->source.sampling.share_basis == SHARE_OF_LATENCY;
    return (struct sample){
        .time = theirs->time,
        .ip = theirs->ip,
        .address = theirs->address,
        .physical = theirs->physical_address,
        .period = period,
        .cost = by_latency ? period * max_u64(theirs->latency, 1) : period,
        .pid = theirs->pid,
        .tid = theirs->tid,
        .cpu = theirs->cpu,
        .latency = theirs->latency,
        .flags = (uint16_t)(theirs->flags & PUBLIC_SAMPLE_FLAGS),
        .size = (uint16_t)min_u64(theirs->access_size, UINT16_MAX),
        .event = source->event,
        .kind = (uint8_t)theirs->kind,
        .level = (uint8_t)theirs->level,
    };
}

enum auxc2c_status auxc2c_emit(struct auxc2c_emitter *emitter, const struct auxc2c_sample *sample)
{
    struct auxc2c_sample theirs;
    struct error error;
    if (!emitter || !sample)
        return AUXC2C_BAD_ARGUMENT;
    if (!sized_import(&theirs, sizeof theirs, sample, &error))
        return status_of(&error, NULL);
    if (theirs.kind >= SAMPLE_KIND_COUNT || theirs.level >= LEVEL_COUNT)
        return AUXC2C_BAD_ARGUMENT;
    emitter->sink->counts.decode_errors += theirs.kind == SAMPLE_ERROR;
    if (emitter->sink->kinds & 1u << theirs.kind)
        emitter->batch[emitter->count++] = sample_from_public(emitter->source, &theirs);
    if (emitter->count == SAMPLE_BATCH)
        flush(emitter);
    return emitter->failed ? status_of(emitter->error, NULL) : AUXC2C_OK;
}

static bool run_job(const struct source *base, void *worker, size_t job, struct sample_sink *sink,
                    struct error *error)
{
    (void)worker;
    const struct plugin_source *source = (const struct plugin_source *)base;
    const struct perf_file *file = source->recording->file;
    const struct aux_buffer *aux = &file->aux_buffers.items[job];
    uint8_t *bytes = malloc(aux->size + 1);
    if (!bytes)
        return FAIL_MEMORY(error);
    struct auxc2c_aux_buffer buffer = {
        .size = sizeof buffer,
        .bytes = bytes,
        .byte_count = aux->size,
        .offset = aux->offset,
        .reference = aux->reference,
        .queue = aux->queue,
        .pid = machine_thread(source->recording->machine, aux->tid, 0).pid,
        .tid = aux->tid,
        .cpu = aux->cpu,
        .metadata = file->aux_info.items,
        .metadata_size = file->aux_info.count,
    };
    struct auxc2c_emitter emitter = {.source = source, .sink = sink, .error = error};
    emitter.failed = !perf_file_read(file, aux->stream, aux->position, bytes, aux->size, error);
    if (!emitter.failed && source->decoder->decode(source->decoder->context, &buffer, &emitter))
        sink->counts.decode_errors++;
    flush(&emitter);
    free(bytes);
    return !emitter.failed;
}

static struct source_job describe_job(const struct source *base, size_t job)
{
    const struct perf_file *file = ((const struct plugin_source *)base)->recording->file;
    return (struct source_job){.queue = file->aux_buffers.items[job].queue & INT32_MAX};
}

static bool open_source(struct recording *recording, struct source **result, struct error *error)
{
    const struct auxc2c_decoder *decoder =
        &((const struct plugin *)recording->own_decoder)->decoder;
    struct event_attr attr = {
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR |
                       PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_WEIGHT,
    };
    uint16_t event;
    if (!recording_add_event(recording, decoder->name, &attr, &event, error))
        return false;
    struct plugin_source *source = calloc(1, sizeof *source);
    if (!source)
        return FAIL_MEMORY(error);
    *source = (struct plugin_source){.decoder = decoder, .recording = recording, .event = event};
    source->source = (struct source){
        .type = recording->own_decoder,
        .name = decoder->name,
        .letters = ITRACE_LETTERS,
        .job_count = recording->file->aux_buffers.count,
        .sample_estimate = recording->file->size / 32,
        .yields_memory = true,
        .sampling.share_basis =
            decoder->flags & AUXC2C_DECODER_GIVES_LATENCY ? SHARE_OF_LATENCY : SHARE_OF_ACCESSES,
    };
    sampling_set_snoops(&source->source.sampling, decoder->flags & AUXC2C_DECODER_SEES_CONTENTION);
    *result = &source->source;
    return true;
}

static void close_source(struct source *source)
{
    free(source);
}

static bool add_decoder(struct auxc2c_recording *handle, const struct auxc2c_decoder *theirs,
                        struct error *error)
{
    struct auxc2c_decoder decoder;
    if (!sized_import(&decoder, sizeof decoder, theirs, error))
        return false;
    if (!handle || !decoder.name || !decoder.decode)
        return FAIL(error, ERROR_USAGE, "a decoder needs a recording, a name and a function");
    if (decoder.flags & ~(uint32_t)(AUXC2C_DECODER_SEES_CONTENTION | AUXC2C_DECODER_GIVES_LATENCY))
        return FAIL(error, ERROR_UNSUPPORTED, "unknown decoder flags %#x", decoder.flags);
    struct recording *recording = recording_of(handle);
    if (decoder.aux_kind != recording->file->aux_kind || !recording->file->aux_buffers.count)
        return true;
    struct plugin *plugin = ARENA_NEW(&recording->arena, struct plugin);
    decoder.name = arena_strdup(&recording->arena, decoder.name);
    if (!plugin || !decoder.name)
        return FAIL_MEMORY(error);
    *plugin = (struct plugin){
        .type = {.open = open_source,
                 .close = close_source,
                 .describe_job = describe_job,
                 .run_job = run_job},
        .decoder = decoder,
    };
    recording->own_decoder = &plugin->type;
    return handle_reopen_sources(handle, error);
}

enum auxc2c_status auxc2c_add_decoder(struct auxc2c_recording *recording,
                                      const struct auxc2c_decoder *decoder,
                                      struct auxc2c_error *error)
{
    struct error failure;
    return add_decoder(recording, decoder, &failure) ? AUXC2C_OK : status_of(&failure, error);
}
