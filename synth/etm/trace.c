#include "synth/etm/trace.h"

#include "synth/etm/snapshot.h"

enum {
    BY_CPU = ETM_TRACE_IDS, /* in place of a trace id */
};

struct unit_key {
    uint32_t owner, trace_id;
};

struct unit_name {
    struct unit_key key;
    uint32_t unit;
};

static bool name_unit(struct etm_trace *trace, uint32_t owner, uint32_t trace_id, uint32_t unit)
{
    bool added;
    struct unit_name *name =
        table_insert(&trace->unit_names, &(struct unit_key){owner, trace_id}, &added);
    if (name && added)
        name->unit = unit;
    return name;
}

bool etm_index_units(struct etm_trace *trace)
{
    table_free(&trace->unit_names);
    trace->unit_names = TABLE_OF(struct unit_name, struct unit_key);
    for (uint32_t i = 0; i < trace->units.count; i++) {
        const struct etm_unit *unit = &trace->units.items[i];
        if (!name_unit(trace, unit->cpu, BY_CPU, i) ||
            !name_unit(trace, unit->sink, unit->trace_id, i) ||
            !name_unit(trace, UNKNOWN_ID, unit->trace_id, i))
            return false;
    }
    return true;
}

uint32_t etm_find_unit(const struct etm_trace *trace, uint32_t sink, uint8_t trace_id)
{
    const struct unit_name *name =
        table_find(&trace->unit_names, &(struct unit_key){sink, trace_id});
    return name ? name->unit : UNKNOWN_ID;
}

uint32_t etm_unit_of_cpu(const struct etm_trace *trace, uint32_t cpu)
{
    return etm_find_unit(trace, cpu, BY_CPU);
}

void etm_trace_free(struct etm_trace *trace)
{
    etm_snapshot_close(trace->snapshot);
    table_free(&trace->unit_names);
    VEC_FREE(&trace->units);
    VEC_FREE(&trace->extents);
    VEC_FREE(&trace->fragments);
    VEC_FREE(&trace->pieces);
    VEC_FREE(&trace->jobs);
}

void etm_reader_start(struct etm_reader *reader, const struct etm_trace *trace,
                      const struct etm_fragment *fragment, uint8_t trace_id)
{
    reader->trace = trace;
    reader->extent = trace->extents.items + fragment->first_extent;
    reader->last_extent = reader->extent + fragment->extent_count - 1;
    reader->offset = reader->taken = reader->filled = reader->size = 0;
    reader->frames = (struct etm_frames){.format = fragment->format, .wanted = trace_id};
}

bool etm_reader_has_more(const struct etm_reader *reader)
{
    return reader->taken < reader->filled || reader->extent < reader->last_extent ||
           reader->offset < reader->extent->size;
}

static bool fill(struct etm_reader *reader, struct error *error)
{
    if (reader->offset == reader->extent->size) {
        reader->extent++;
        reader->offset = 0;
    }
    const struct etm_trace *trace = reader->trace;
    const struct etm_extent *extent = reader->extent;
    uint64_t position = extent->position + reader->offset;
    reader->taken = 0;
    reader->filled = min_u64(extent->size - reader->offset, ETM_WINDOW);
    reader->offset += reader->filled;
    if (trace->snapshot)
        return etm_snapshot_read(trace->snapshot, extent->file, position, reader->window,
                                 reader->filled, error);
    return perf_file_read(trace->recording->file, extent->file, position, reader->window,
                          reader->filled, error);
}

bool etm_reader_next(struct etm_reader *reader, size_t most, struct error *error)
{
    if (reader->taken == reader->filled && !fill(reader, error))
        return false;
    reader->taken += etm_frames_take(&reader->frames, reader->window + reader->taken,
                                     min_u64(most, reader->filled - reader->taken), reader->bytes,
                                     &reader->size);
    return true;
}
