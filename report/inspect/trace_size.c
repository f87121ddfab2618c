#include <stdlib.h>

#include "perfdata/sample.h"
#include "report/inspect/info.h"

static void add_samples(const struct perf_file *file, struct cursor records,
                        struct trace_size *size)
{
    for (struct perf_record record; perf_record_next(&records, &record);) {
        const struct perf_event *event =
            record.type == RECORD_SAMPLE ? perf_sample_event(file, &record) : NULL;
        struct perf_sample sample;
        if (event && perf_sample_parse(event, &record, &sample) && sample.aux.size) {
            size->bytes += sample.aux.size;
            size->samples++;
        }
    }
}

bool trace_size_of(const struct perf_file *file, struct trace_size *size, struct error *error)
{
    *size = (struct trace_size){.buffers = file->aux_buffers.count};
    VEC_EACH (buffer, &file->aux_buffers)
        size->bytes += buffer->size;
    bool is_sampled = false;
    VEC_EACH (event, &file->events)
        is_sampled |= (event->attr.sample_type & PERF_SAMPLE_AUX) && event->sample_count;
    if (!is_sampled)
        return true;
    uint8_t *bytes = malloc(PERF_CHUNK_CAPACITY);
    bool ok = bytes || FAIL_MEMORY(error);
    for (size_t i = 0; ok && i < file->chunks.count; i++) {
        const struct perf_chunk *chunk = &file->chunks.items[i];
        ok = perf_file_read(file, chunk->stream, chunk->position, bytes, chunk->size, error);
        if (ok)
            add_samples(file, cursor_over(bytes, chunk->size), size);
    }
    free(bytes);
    return ok;
}
