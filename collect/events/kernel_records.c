#include "collect/events/kernel_records.h"

#include <sys/mman.h>

static struct cursor body_of(const struct perf_record *record)
{
    return cursor_over(record->bytes + sizeof(struct perf_event_header),
                       record->size - sizeof(struct perf_event_header));
}

bool kernel_sample_origin(const struct event_plan *plan, const struct perf_record *record,
                          struct sample_origin *origin)
{
    struct cursor body = body_of(record);
    if (plan->events.items[0].attr.sample_type & PERF_SAMPLE_IDENTIFIER)
        cursor_u64(&body);
    origin->ip = cursor_u64(&body);
    origin->pid = cursor_u32(&body);
    origin->tid = cursor_u32(&body);
    origin->time = cursor_u64(&body);
    return !body.failed;
}

uint64_t kernel_record_time(const struct event_plan *plan, const struct perf_record *record)
{
    const uint64_t from_time_on = PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                                  PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
    VEC_EACH (event, &plan->events) {
        size_t back = 8 * (size_t)__builtin_popcountll(event->attr.sample_type & from_time_on);
        if (event->tracks && (event->attr.flags & ATTR_SAMPLE_ID_ALL) && back < record->size)
            return load_u64(record->bytes + record->size - back);
    }
    return 0;
}

static const char *take_string(struct cursor *body)
{
    body->failed |= !memchr(body->at, 0, cursor_left(body));
    return (const char *)body->at;
}

static void take_mapping(const struct perf_record *record, struct cursor *body,
                         struct mmap_record *mapping)
{
    mapping->start = cursor_u64(body);
    mapping->length = cursor_u64(body);
    mapping->file_offset = cursor_u64(body);
    if (record->type == RECORD_MMAP2) {
        mapping->major = cursor_u32(body);
        mapping->minor = cursor_u32(body);
        mapping->inode = cursor_u64(body);
        mapping->generation = cursor_u64(body);
        mapping->protection = cursor_u32(body);
        mapping->flags = cursor_u32(body);
    } else if (!(record->misc & PERF_RECORD_MISC_MMAP_DATA)) {
        mapping->protection = PROT_READ | PROT_EXEC;
    }
    mapping->path = take_string(body);
}

bool kernel_sideband(const struct event_plan *plan, const struct perf_record *record,
                     struct sideband_record *out)
{
    uint32_t type = record->type == RECORD_MMAP2 ? RECORD_MMAP : record->type;
    if (type != RECORD_MMAP && type != RECORD_COMM && type != RECORD_FORK && type != RECORD_EXIT &&
        type != RECORD_NAMESPACES)
        return false;
    struct cursor body = body_of(record);
    *out = (struct sideband_record){
        .type = (uint16_t)type, .misc = record->misc, .time = kernel_record_time(plan, record)};
    out->pid = cursor_u32(&body);
    bool is_task = type == RECORD_FORK || type == RECORD_EXIT;
    if (is_task)
        out->task.parent_pid = cursor_u32(&body);
    out->tid = cursor_u32(&body);
    if (is_task)
        out->task.parent_tid = cursor_u32(&body);
    if (type == RECORD_MMAP)
        take_mapping(record, &body, &out->mmap);
    else if (type == RECORD_COMM)
        out->comm = take_string(&body);
    return !body.failed;
}

size_t trim_user_ticks(const struct event_plan *plan, uint8_t *records, size_t size)
{
    const struct event_attr *attr = &plan->events.items[0].attr;
    if (!(attr->sample_type & PERF_SAMPLE_REGS_INTR))
        return size;
    size_t set = 8 * (size_t)__builtin_popcountll(attr->sample_regs_intr);
    const uint64_t later = PERF_SAMPLE_PHYS_ADDR | SAMPLE_FIELD_CGROUP |
                           SAMPLE_FIELD_DATA_PAGE_SIZE | SAMPLE_FIELD_CODE_PAGE_SIZE;
    size_t tail = 8 * (size_t)__builtin_popcountll(attr->sample_type & later), kept = 0;
    struct cursor rest = cursor_over(records, size);
    for (struct perf_record record; perf_record_next(&rest, &record);) {
        bool repeats = record.type == RECORD_SAMPLE && record.size >= 16 + set + tail &&
                       (record.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
        uint16_t length = (uint16_t)(record.size - (repeats ? set : 0));
        uint8_t *copy = memmove(records + kept, record.bytes, length);
        kept += length;
        if (!repeats)
            continue;
        memmove(copy + length - tail, record.bytes + record.size - tail, tail);
        memset(copy + length - tail - 8, 0, 8); /* PERF_SAMPLE_REGS_ABI_NONE */
        memcpy(copy + offsetof(struct perf_event_header, size), &length, sizeof length);
    }
    return kept;
}
