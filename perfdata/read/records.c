/* Parses the records that are not samples. */
#include <sys/mman.h>

#include "base/limits.h"
#include "perfdata/read/reader.h"
#include "perfdata/records.h"

static const char *take_rest_as_text(struct reader *reader, const struct cursor *in)
{
    return reader_text(reader, in->at, cursor_left(in));
}

static const uint8_t *take_copy(struct reader *reader, struct cursor *in, size_t size)
{
    const uint8_t *bytes = cursor_take(in, size);
    const uint8_t *copy = bytes ? intern_bytes(&reader->private->memory, bytes, size) : NULL;
    reader->out_of_memory |= bytes && !copy;
    return copy;
}

static void take_task(struct cursor *in, struct sideband_record *out)
{
    out->pid = cursor_u32(in);
    out->tid = cursor_u32(in);
}

/* Reads the id trailer and cuts it off `body`. */
static void take_trailer(struct cursor *body, const struct event_attr *attr,
                         struct sideband_record *out)
{
    size_t size = trailer_size(attr);
    body->failed |= size > cursor_left(body);
    if (!size || body->failed)
        return;
    body->end -= size;
    struct cursor in = cursor_over(body->end, size);
    if (attr->sample_type & PERF_SAMPLE_TID)
        take_task(&in, out);
    if (attr->sample_type & PERF_SAMPLE_TIME)
        out->time = cursor_u64(&in);
    if (attr->sample_type & PERF_SAMPLE_ID)
        cursor_u64(&in);
    if (attr->sample_type & PERF_SAMPLE_STREAM_ID)
        cursor_u64(&in);
    if (attr->sample_type & PERF_SAMPLE_CPU)
        out->cpu = cursor_u32(&in);
    if (out->time == UINT64_MAX)
        out->time = 0;
}

static void take_mapping(struct reader *reader, struct cursor *in, struct sideband_record *out)
{
    struct mmap_record *mapping = &out->mmap;
    take_task(in, out);
    mapping->start = cursor_u64(in);
    mapping->length = cursor_u64(in);
    mapping->file_offset = cursor_u64(in);
    if (out->type == RECORD_MMAP) {
        mapping->protection =
            PROT_READ | (out->misc & PERF_RECORD_MISC_MMAP_DATA ? PROT_WRITE : PROT_EXEC);
        mapping->flags = MAP_PRIVATE;
    } else if (out->misc & MISC_MMAP_BUILD_ID) {
        const uint8_t *id = cursor_take(in, 4 + sizeof mapping->build_id.bytes);
        if (id) {
            mapping->build_id.size = (uint8_t)min_u64(id[0], sizeof mapping->build_id.bytes);
            memcpy(mapping->build_id.bytes, id + 4, mapping->build_id.size);
        }
    } else {
        mapping->major = cursor_u32(in);
        mapping->minor = cursor_u32(in);
        mapping->inode = cursor_u64(in);
        mapping->generation = cursor_u64(in);
        if (mapping->generation & GENERATION_IS_TIME) {
            out->time = mapping->generation & ~GENERATION_IS_TIME;
            mapping->generation = 0;
        }
    }
    if (out->type == RECORD_MMAP2) {
        mapping->protection = cursor_u32(in);
        mapping->flags = cursor_u32(in);
    }
    mapping->path = take_rest_as_text(reader, in);
    out->type = RECORD_MMAP;
}

static void take_fork_or_exit(struct cursor *in, struct sideband_record *out)
{
    out->pid = cursor_u32(in);
    out->task.parent_pid = cursor_u32(in);
    out->tid = cursor_u32(in);
    out->task.parent_tid = cursor_u32(in);
}

static void take_namespaces(struct cursor *in, struct sideband_record *out)
{
    take_task(in, out);
    uint64_t count = min_u64(cursor_u64(in), NR_NAMESPACES), inodes[NR_NAMESPACES] = {0};
    for (uint64_t i = 0; i < count; i++) {
        cursor_u64(in);
        inodes[i] = cursor_u64(in);
    }
    out->namespaces.ipc = inodes[IPC_NS_INDEX];
    out->namespaces.pid = inodes[PID_NS_INDEX];
    out->namespaces.mount = inodes[MNT_NS_INDEX];
}

/* False for a type that is not kept as sideband. */
static bool take_sideband(struct reader *reader, struct cursor *in, struct sideband_record *out)
{
    switch (out->type) {
    case RECORD_MMAP:
    case RECORD_MMAP2:
        take_mapping(reader, in, out);
        return true;
    case RECORD_COMM:
        take_task(in, out);
        out->comm = take_rest_as_text(reader, in);
        return true;
    case RECORD_FORK:
    case RECORD_EXIT:
        take_fork_or_exit(in, out);
        return true;
    case RECORD_AUX:
        out->aux.offset = cursor_u64(in);
        out->aux.size = cursor_u64(in);
        out->aux.flags = cursor_u64(in);
        return true;
    case RECORD_ITRACE_START:
        take_task(in, out);
        return true;
    case RECORD_AUX_OUTPUT_HW_ID:
        out->hardware_id.id = cursor_u64(in);
        return true;
    case RECORD_KSYMBOL:
        out->ksymbol.address = cursor_u64(in);
        out->ksymbol.length = cursor_u32(in);
        cursor_u16(in);
        out->ksymbol.removed = cursor_u16(in) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
        out->ksymbol.name = take_rest_as_text(reader, in);
        return true;
    case RECORD_TEXT_POKE:
        out->text_poke.address = cursor_u64(in);
        out->text_poke.old_size = cursor_u16(in);
        out->text_poke.new_size = cursor_u16(in);
        out->text_poke.old_bytes = take_copy(reader, in, out->text_poke.old_size);
        out->text_poke.new_bytes = take_copy(reader, in, out->text_poke.new_size);
        return true;
    case RECORD_CGROUP:
        out->cgroup.id = cursor_u64(in);
        out->cgroup.path = take_rest_as_text(reader, in);
        return true;
    case RECORD_NAMESPACES:
        take_namespaces(in, out);
        return true;
    default:
        return false;
    }
}

static void add_switch(struct reader *reader, struct cursor *in, struct sideband_record record)
{
    if (record.type != RECORD_ITRACE_START && (record.misc & PERF_RECORD_MISC_SWITCH_OUT)) {
        record.pid = record.tid = UNKNOWN_ID;
        if (record.type == RECORD_SWITCH_CPU_WIDE)
            take_task(in, &record);
    }
    struct switch_record entry = {record.time, record.cpu, record.pid, record.tid};
    if (!in->failed)
        reader->out_of_memory |= !VEC_PUSH(&reader->file->switches, entry);
}

static void count_loss(struct reader *reader, struct cursor *in,
                       const struct sideband_record *record)
{
    uint64_t *sum = &reader->lost_in_rings;
    if (record->type == RECORD_LOST)
        cursor_u64(in);
    else if (record->misc & MISC_LOST_BY_FILTER)
        return;
    else /* When it ends, perf repeats the rings' losses in records that have no time. */
        sum = record->time ? &reader->lost_in_hardware : &reader->lost_at_end;
    *sum = add_saturating(*sum, cursor_u64(in));
}

/* Counting goes on without memory: more of it would not help a file that is past the limit. */
static void keep_sideband(struct reader *reader, const struct sideband_record *record)
{
    struct perf_file *file = reader->file;
    bool has_all = file->sideband.count == reader->sideband_seen++;
    if (has_all && reader->sideband_seen <= LIMIT_MAPPINGS && !VEC_PUSH(&file->sideband, *record))
        VEC_FREE(&file->sideband);
}

static void index_kernel_record(struct reader *reader, const struct perf_record *record,
                                struct cursor *in)
{
    struct perf_file *file = reader->file;
    struct sideband_record out = {.type = (uint16_t)record->type, .misc = record->misc};
    out.pid = out.tid = out.cpu = UNKNOWN_ID;
    const struct perf_event *event = event_of_trailer(reader->private, record, false);
    if (event)
        take_trailer(in, &event->attr, &out);
    if (event && out.type == RECORD_AUX_OUTPUT_HW_ID)
        out.hardware_id.event = (uint32_t)(event - file->events.items);
    if (take_sideband(reader, in, &out) && !in->failed)
        keep_sideband(reader, &out);
    if (out.type == RECORD_SWITCH || out.type == RECORD_SWITCH_CPU_WIDE ||
        out.type == RECORD_ITRACE_START)
        add_switch(reader, in, out);
    else if (out.type == RECORD_LOST || out.type == RECORD_LOST_SAMPLES)
        count_loss(reader, in, &out);
}

static void add_aux_buffer(struct reader *reader, struct cursor *in, uint32_t stream,
                           uint64_t after)
{
    struct aux_buffer buffer = {.stream = stream, .position = after};
    /* Of a file that was cut short, the part of the trace that is there can still be decoded. */
    buffer.size = min_u64(cursor_u64(in), reader->private->streams.items[stream].size - after);
    buffer.offset = cursor_u64(in);
    buffer.reference = cursor_u64(in);
    buffer.queue = cursor_u32(in);
    buffer.tid = cursor_u32(in);
    buffer.cpu = cursor_u32(in);
    if (!in->failed)
        reader->out_of_memory |= !VEC_PUSH(&reader->file->aux_buffers, buffer);
}

static void set_aux_info(struct reader *reader, struct cursor *in)
{
    struct perf_file *file = reader->file;
    uint32_t kind = cursor_u32(in);
    cursor_u32(in);
    if (in->failed || file->aux_kind)
        return;
    file->aux_kind = kind;
    file->aux_info.count = cursor_left(in);
    file->aux_info.items = (uint8_t *)take_copy(reader, in, cursor_left(in));
}

static void set_time_conversion(struct reader *reader, struct cursor *in)
{
    struct time_conversion conversion = {.valid = true};
    conversion.shift = cursor_u64(in);
    conversion.multiplier = cursor_u64(in);
    conversion.zero = cursor_u64(in);
    if (cursor_left(in) >= 18) {
        conversion.cycles = cursor_u64(in);
        conversion.mask = cursor_u64(in);
        conversion.valid = cursor_u8(in);
        conversion.wraps = cursor_u8(in);
    }
    in->failed |= conversion.shift >= 64;
    if (!in->failed)
        reader->file->time_conversion = conversion;
}

static void update_event(struct reader *reader, struct cursor *in)
{
    const uint64_t name_update = 2;
    uint64_t kind = cursor_u64(in);
    uint32_t event = event_with_id(&reader->private->index, cursor_u64(in));
    if (reader->file->events.count == 1)
        event = 0;
    if (!in->failed && kind == name_update && event < reader->file->events.count)
        reader->file->events.items[event].name = take_rest_as_text(reader, in);
}

static void add_simpleperf_ids(struct reader *reader, struct cursor *in)
{
    for (uint64_t left = cursor_u64(in); left && !in->failed; left--) {
        uint64_t event = cursor_u64(in), id = cursor_u64(in);
        if (!in->failed && event < reader->file->events.count)
            add_event_id(reader, (uint32_t)event, id);
    }
}

bool index_record(struct reader *reader, const struct perf_record *record, uint32_t stream,
                  uint64_t position, struct error *error)
{
    struct perf_file *file = reader->file;
    struct cursor in = cursor_over(record->bytes, record->size);
    uint64_t after = position + record->size;
    bool known = perf_record_name(record->type), ok = true;
    if (known)
        file->record_counts[record->type]++;
    else
        file->unknown_records++;
    if (record->type != RECORD_HEADER_BUILD_ID)
        cursor_take(&in, RECORD_HEADER_SIZE);
    switch (record->type) {
    case RECORD_HEADER_ATTR:
        /* Foreign ones were taken in while spooling. */
        ok = file->is_foreign_order || add_piped_event(reader, in, error);
        break;
    case RECORD_HEADER_FEATURE: {
        uint64_t feature = cursor_u64(&in);
        struct region section = {stream, position + 16, after};
        notice_feature(reader, feature, section);
        ok = in.failed || read_feature(reader, feature, section, error);
        break;
    }
    case RECORD_NOTE:
        ok = read_note(reader, record, stream, position, error);
        break;
    case RECORD_HEADER_BUILD_ID:
        parse_build_ids(reader, &in);
        break;
    case RECORD_AUXTRACE_INFO:
        set_aux_info(reader, &in);
        break;
    case RECORD_AUXTRACE:
        add_aux_buffer(reader, &in, stream, after);
        break;
    case RECORD_TIME_CONV:
        set_time_conversion(reader, &in);
        break;
    case RECORD_EVENT_UPDATE:
        update_event(reader, &in);
        break;
    case RECORD_SIMPLEPERF_EVENT_IDS:
        add_simpleperf_ids(reader, &in);
        break;
    default:
        if (known && record->type < RECORD_HEADER_ATTR)
            index_kernel_record(reader, record, &in);
    }
    file->damaged_records += in.failed;
    if (reader->sideband_seen > LIMIT_MAPPINGS)
        return FAIL(error, ERROR_LIMIT, "%s: more than %u mappings and tasks; record for less time",
                    file->path, LIMIT_MAPPINGS);
    return ok;
}

const struct perf_event *perf_record_event(const struct perf_file *file,
                                           const struct perf_record *record)
{
    return event_of_trailer(file->private, record, false);
}

struct sideband_record perf_record_stamp(const struct perf_file *file,
                                         const struct perf_record *record)
{
    struct sideband_record stamp = {.pid = UNKNOWN_ID, .tid = UNKNOWN_ID, .cpu = UNKNOWN_ID};
    struct cursor body =
        cursor_over(record->bytes + RECORD_HEADER_SIZE, record->size - (size_t)RECORD_HEADER_SIZE);
    const struct perf_event *event = perf_record_event(file, record);
    if (event && record->type < RECORD_HEADER_ATTR)
        take_trailer(&body, &event->attr, &stamp);
    return stamp;
}
