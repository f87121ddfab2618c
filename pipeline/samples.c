/* Hands a recording's samples to the caller's callback. */
#include "base/limits.h"
#include "pipeline/boundary.h"
#include "pipeline/handles.h"
#include "pipeline/public_sample.h"

struct forwarder {
    struct sample_sink sink;
    const struct recording *recording;
    auxc2c_sample_fn *receive;
    void *context;
    /* Aligned copies of what the record holds. */
    uint64_t registers[64];
    uint64_t callchain[LIMIT_CALL_DEPTH];
};

static void add_detail(struct forwarder *forwarder, const struct sample *sample,
                       struct auxc2c_sample *out)
{
    struct sample_detail detail;
    sample_detail(forwarder->recording, sample, &detail);
    for (unsigned i = 0; detail.registers.mask && i < COUNT_OF(forwarder->registers); i++)
        if (!register_value(&detail.registers, i, &forwarder->registers[i]))
            forwarder->registers[i] = 0;
    out->register_mask = detail.registers.mask;
    out->registers = forwarder->registers;
    out->callchain_depth = min_u64(detail.callchain.count, LIMIT_CALL_DEPTH);
    for (size_t i = 0; i < out->callchain_depth; i++)
        forwarder->callchain[i] = word_at(detail.callchain, i);
    out->callchain = forwarder->callchain;
}

static bool deliver(struct sample_sink *sink, const struct sample *samples, size_t count,
                    struct error *error)
{
    struct forwarder *forwarder = (struct forwarder *)sink;
    const struct recording *recording = forwarder->recording;
    for (const struct sample *sample = samples; sample < samples + count; sample++) {
        bool has_event = sample->kind != SAMPLE_ERROR && sample->event < recording->events.count;
        struct auxc2c_sample out = {
            .size = sizeof out,
            .kind = sample->kind,
            .flags = sample->flags & PUBLIC_SAMPLE_FLAGS,
            .time = sample->time,
            .ip = sample->ip,
            .address = sample->address,
            .physical_address = sample->physical,
            .period = sample->period,
            .pid = sample->pid,
            .tid = sample->tid,
            .cpu = sample->cpu,
            .access_size = sample->size,
            .latency = sample->latency,
            .level = sample->level,
            .event = has_event ? recording->events.items[sample->event].name : "",
        };
        add_detail(forwarder, sample, &out);
        if (forwarder->receive(forwarder->context, &out))
            return FAIL(error, ERROR_CANCELLED, "cancelled");
    }
    return true;
}

static bool read_samples(struct auxc2c_recording *handle, auxc2c_sample_fn *receive, void *context,
                         struct error *error)
{
    if (!receive)
        return FAIL(error, ERROR_USAGE, "auxc2c_read_samples needs a callback");
    if (!handle_prepare(handle, error))
        return false;
    struct forwarder forwarder = {
        .sink = {.kinds = (1u << SAMPLE_KIND_COUNT) - 1, .deliver = deliver},
        .recording = recording_of(handle),
        .receive = receive,
        .context = context,
    };
    return recording_replay(recording_of(handle), &forwarder.sink, error);
}

enum auxc2c_status auxc2c_read_samples(struct auxc2c_recording *recording,
                                       auxc2c_sample_fn *receive, void *context,
                                       struct auxc2c_error *error)
{
    struct error failure;
    return read_samples(recording, receive, context, &failure) ? AUXC2C_OK
                                                               : status_of(&failure, error);
}
