#include "pipeline/inject.h"

#include <stdlib.h>

#include "perfdata/records.h"
#include "perfdata/writer.h"

/*
 * Every event of the new file carries IDENTIFIER, because only then may the layouts of the
 * recorded and the synthesised events differ.
 */
struct injected_event {
    struct event_attr attr;
    uint64_t id; /* for samples that have none */
};

struct inject {
    struct sample_sink sink; /* first, so that the sink leads back here */
    struct recording *recording;
    struct perf_writer *writer;
    struct injected_event *events;
    struct buffer bytes;
    uint64_t made;
    bool strips;
};

static uint64_t first_free_id(const struct perf_file *file)
{
    uint64_t free_id = 1;
    VEC_EACH (event, &file->events)
        VEC_EACH (id, &event->ids)
            if (*id < UINT64_MAX / 2)
                free_id = max_u64(free_id, *id + 1);
    return free_id;
}

static struct event_attr injected_attr(const struct recording *recording,
                                       const struct sample_event *event)
{
    const struct perf_file *file = recording->file;
    struct event_attr attr = event->attr;
    attr.sample_type = (attr.sample_type | PERF_SAMPLE_IDENTIFIER) & ~SAMPLE_FIELD_AUX;
    attr.aux_sample_size = 0;
    if (file->events.count) {
        const struct event_attr *first = &file->events.items->attr;
        attr.flags = (attr.flags & ~ATTR_SAMPLE_ID_ALL) | (first->flags & ATTR_SAMPLE_ID_ALL);
        if (!event->recorded)
            attr.read_format = first->read_format;
    }
    if (event->recorded && file->aux_kind && itrace_has(&recording->itrace, 'G'))
        attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
    if (event->recorded && file->aux_kind && itrace_has(&recording->itrace, 'L'))
        attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
    /* Only then does perf list the instructions between the branches. */
    if ((attr.sample_type & PERF_SAMPLE_BRANCH_STACK) && !attr.branch_sample_type)
        attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
    return attr;
}

static bool add_events(struct inject *inject, struct error *error)
{
    const struct recording *recording = inject->recording;
    uint64_t free_id = first_free_id(recording->file);
    if (!(inject->events = calloc(recording->events.count + 1, sizeof *inject->events)))
        return FAIL_MEMORY(error);
    for (uint32_t i = 0; i < recording->events.count; i++) {
        const struct sample_event *from = &recording->events.items[i];
        struct injected_event *to = &inject->events[i];
        struct perf_event event = {.name = from->name, .group_leader = i};
        if (from->recorded)
            event = *from->recorded;
        event.attr = to->attr = injected_attr(recording, from);
        to->id = event.ids.count ? event.ids.items[0] : free_id++;
        if (!event.ids.count) {
            event.ids.items = &to->id;
            event.ids.count = 1;
        }
        if (!perf_writer_add_event(inject->writer, &event, error))
            return false;
    }
    return true;
}

static bool write_bytes(struct inject *inject, struct error *error)
{
    struct buffer *bytes = &inject->bytes;
    bool ok = (!bytes->failed ||
               FAIL(error, ERROR_LIMIT,
                    "a sample does not fit a record of 64 KiB; ask for shallower stacks")) &&
              perf_writer_records(inject->writer, bytes->bytes, bytes->size, error);
    buffer_truncate(bytes, 0);
    return ok;
}

/* The round markers go too: the samples no longer lie between them. */
static bool is_kept(const struct inject *inject, uint32_t type)
{
    if (inject->strips &&
        (type == RECORD_SWITCH || type == RECORD_SWITCH_CPU_WIDE || type == RECORD_ITRACE_START))
        return false;
    if (type >= RECORD_HEADER_ATTR)
        return type == RECORD_ID_INDEX || type == RECORD_TIME_CONV;
    return type != RECORD_SAMPLE && type != RECORD_AUX && perf_record_name(type);
}

static bool copy_sideband(void *context, const struct perf_record *record, uint32_t stream,
                          uint64_t position, struct error *error)
{
    (void)stream, (void)position;
    struct inject *inject = context;
    const struct event_attr *first = &inject->recording->file->events.items->attr;
    bool needs_id = record->type < RECORD_HEADER_ATTR && (first->flags & ATTR_SAMPLE_ID_ALL) &&
                    !(first->sample_type & PERF_SAMPLE_IDENTIFIER);
    if (!is_kept(inject, record->type) || record->size > UINT16_MAX - 8)
        return true;
    struct perf_event_header header = {record->type, record->misc,
                                       (uint16_t)(record->size + (needs_id ? 8 : 0))};
    buffer_append(&inject->bytes, &header, sizeof header);
    buffer_append(&inject->bytes, record->bytes + sizeof header, record->size - sizeof header);
    if (needs_id)
        buffer_u64(&inject->bytes, inject->events[0].id);
    return write_bytes(inject, error);
}

/* perf acts on a sample without time at once, so it must have acted on all the mappings by then. */
static bool release_sideband_if_timeless(struct inject *inject, struct error *error)
{
    bool timeless = false;
    VEC_EACH (event, &inject->recording->events)
        timeless |= !event->recorded && !(event->attr.sample_type & PERF_SAMPLE_TIME);
    for (int rounds = timeless ? 2 : 0; rounds; rounds--)
        if (!perf_writer_user_record(inject->writer, RECORD_FINISHED_ROUND, NULL, 0, error))
            return false;
    return true;
}

static void encode_recorded(struct inject *inject, const struct sample *sample)
{
    const struct injected_event *event = &inject->events[sample->event];
    const struct perf_event *recorded = inject->recording->events.items[sample->event].recorded;
    struct perf_sample fields;
    if (!sample_parse_record(inject->recording, sample, &fields))
        return;
    if (!fields.id || !recorded->ids.count || inject->recording->file->events.count == 1)
        fields.id = recorded->attr.sample_type & PERF_SAMPLE_READ ? fields.id : event->id;
    if (sample->detail && sample->detail->callchain.count)
        fields.callchain = sample->detail->callchain;
    if (sample->detail && sample->detail->branches.count)
        fields.branches = sample->detail->branches;
    perf_sample_encode(&event->attr, load_u16(sample->record + 4), &fields, &inject->bytes);
}

static void encode_synthesised(struct inject *inject, const struct sample *sample)
{
    const struct injected_event *event = &inject->events[sample->event];
    struct perf_sample fields = {
        .ip = sample->ip,
        .time = sample->time,
        .address = sample->address,
        .id = event->id,
        .stream_id = event->id,
        .period = sample->period,
        .pid = sample->pid,
        .tid = sample->tid,
        .cpu = sample->cpu,
        .weight = sample->latency,
        .data_source = sample->data_source,
        .physical = sample->physical,
    };
    if (sample->detail) {
        fields.callchain = sample->detail->callchain;
        fields.branches = sample->detail->branches;
        fields.interrupt_registers = sample->detail->registers;
        fields.raw = sample->detail->raw;
    }
    uint16_t misc = sample->flags & SAMPLE_KERNEL ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
    if (sample->flags & SAMPLE_EXACT)
        misc |= PERF_RECORD_MISC_EXACT_IP;
    perf_sample_encode(&event->attr, misc, &fields, &inject->bytes);
    inject->made++;
}

static bool write_samples(struct sample_sink *sink, const struct sample *samples, size_t count,
                          struct error *error)
{
    struct inject *inject = (struct inject *)sink;
    for (const struct sample *sample = samples; sample < samples + count; sample++) {
        if (!(sample->flags & SAMPLE_RECORDED) || !sample->record ||
            !inject->recording->events.items[sample->event].recorded)
            encode_synthesised(inject, sample);
        else if (!inject->strips)
            encode_recorded(inject, sample);
    }
    return write_bytes(inject, error);
}

static bool copy_parts(struct inject *inject, struct error *error)
{
    const struct perf_file *file = inject->recording->file;
    bool ok = true;
    for (size_t i = 0; ok && i < file->own_parts.count; i++) {
        const struct own_part *part = &file->own_parts.items[i];
        uint8_t *bytes = malloc(part->size + 1);
        ok = (bytes || FAIL_MEMORY(error)) &&
             perf_file_read_part(file, part, 0, bytes, part->size, error) &&
             perf_writer_add_part(inject->writer, part->tag, part->version, bytes, part->size,
                                  error);
        free(bytes);
    }
    return ok;
}

static bool makes_samples(const struct recording *recording)
{
    return recording->file->aux_kind || (recording->events.count > recording->file->events.count &&
                                         (recording_listed_kinds(recording) & BIT(SAMPLE_MEMORY)));
}

bool inject_write(struct recording *recording, const char *path, bool strips, uint64_t *samples,
                  struct error *error)
{
    if (strips && !makes_samples(recording))
        return FAIL(error, ERROR_USAGE,
                    "%s: --strip would leave no sample, since none is synthesised here; leave it "
                    "out, or choose some with --itrace",
                    recording->file->path);
    struct inject inject = {
        .sink = {.kinds = recording_listed_kinds(recording) & ~(uint32_t)BIT(SAMPLE_ERROR),
                 .deliver = write_samples},
        .recording = recording,
        .strips = strips,
        .writer = perf_writer_create(path, NULL, error),
    };
    bool ok = inject.writer && add_events(&inject, error) &&
              perf_writer_announce(inject.writer, &recording->file->features, error) &&
              perf_file_visit(recording->file, copy_sideband, &inject, error) &&
              release_sideband_if_timeless(&inject, error) &&
              recording_replay(recording, &inject.sink, error) && copy_parts(&inject, error) &&
              perf_writer_finish(inject.writer, &recording->file->features, error);
    if (ok)
        recording_warn_of_losses(recording, &inject.sink.counts);
    *samples = inject.made;
    perf_writer_destroy(inject.writer);
    buffer_free(&inject.bytes);
    free(inject.events);
    return ok;
}
