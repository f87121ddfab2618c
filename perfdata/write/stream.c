#include "perfdata/write/stream.h"

enum {
    /* perf 6.1 reads this much of an attr, whatever size it claims. */
    LEAST_ATTR_SIZE = 128,
    LARGEST_RECORD = UINT16_MAX & ~7,
    END_OF_FEATURES = NAMED_FEATURES,
};

bool stream_put_start(const struct file_summary *summary, struct buffer *out)
{
    buffer_u64(out, FILE_MAGIC);
    buffer_u64(out, PIPE_HEADER_SIZE);
    for (size_t i = 0; i < summary->event_count; i++) {
        const struct perf_event *event = &summary->events[i];
        struct event_attr attr = event->attr;
        attr.size = (uint32_t)max_u64(summary->attr_size, LEAST_ATTR_SIZE);
        size_t room = (LARGEST_RECORD - RECORD_HEADER_SIZE - attr.size) / 8;
        /* Ids only tell events apart. */
        if (event->ids.count > room && summary->event_count > 1)
            return false;
        size_t begin = record_begin(out, RECORD_HEADER_ATTR, 0);
        buffer_append(out, &attr, attr.size);
        buffer_append(out, event->ids.items, 8 * min_u64(event->ids.count, room));
        record_end(out, begin);
    }
    return true;
}

static void put_feature_record(const struct file_summary *summary, unsigned feature,
                               struct buffer *out)
{
    size_t begin = record_begin(out, RECORD_HEADER_FEATURE, 0);
    buffer_u64(out, feature);
    bool is_present = feature == END_OF_FEATURES || encode_feature(summary, feature, out);
    /* perf would take the padding for the start of a list of dies, so it gets an empty one. */
    if (feature == FEATURE_CPU_TOPOLOGY)
        buffer_extend(out, 4 + 4 * (size_t)cpu_slots(summary->features));
    if (is_present && out->size - begin <= LARGEST_RECORD)
        record_end(out, begin);
    else
        buffer_truncate(out, begin);
}

/* In a pipe perf does not take the names from their section. */
static void put_event_name(const struct perf_event *event, struct buffer *out)
{
    const uint64_t name_update = 2;
    size_t begin = record_begin(out, RECORD_EVENT_UPDATE, 0);
    buffer_u64(out, name_update);
    buffer_u64(out, event->ids.items[0]);
    buffer_append(out, event->name, strnlen(event->name, LARGEST_RECORD / 2));
    buffer_u8(out, 0);
    record_end(out, begin);
}

void stream_put_features(const struct file_summary *summary, struct buffer *out)
{
    for (unsigned feature = FEATURE_HOSTNAME; feature <= END_OF_FEATURES; feature++)
        if (feature != FEATURE_AUXTRACE && feature != FEATURE_SAMPLE_TIME)
            put_feature_record(summary, feature, out);
    for (size_t i = 0; i < summary->event_count; i++)
        if (summary->events[i].ids.count)
            put_event_name(&summary->events[i], out);
}

/* The entries of the section are records already, but for their type. */
void stream_put_build_ids(const struct file_summary *summary, struct buffer *out)
{
    const uint32_t type = RECORD_HEADER_BUILD_ID;
    size_t at = out->size;
    encode_feature(summary, FEATURE_BUILD_ID, out);
    for (; at < out->size && !out->failed; at += load_u16(out->bytes + at + 6))
        memcpy(out->bytes + at, &type, sizeof type);
}
