#include "perfdata/write/encode.h"

static void put_pair(struct buffer *out, uint32_t first, uint32_t second)
{
    buffer_u32(out, first);
    buffer_u32(out, second);
}

static void put_text(struct buffer *out, const char *text)
{
    buffer_puts(out, text ? text : "");
    buffer_u8(out, 0);
}

static void put_mapping(struct buffer *out, const struct mmap_record *mapping)
{
    buffer_u64(out, mapping->start);
    buffer_u64(out, mapping->length);
    buffer_u64(out, mapping->file_offset);
    if (mapping->build_id.size) {
        buffer_u32(out, mapping->build_id.size);
        buffer_append(out, mapping->build_id.bytes, sizeof mapping->build_id.bytes);
    } else {
        put_pair(out, mapping->major, mapping->minor);
        buffer_u64(out, mapping->inode);
        buffer_u64(out, mapping->generation);
    }
    put_pair(out, mapping->protection, mapping->flags);
    put_text(out, mapping->path);
}

static void put_namespaces(struct buffer *out, const struct sideband_record *record)
{
    uint64_t inodes[NR_NAMESPACES] = {
        [IPC_NS_INDEX] = record->namespaces.ipc,
        [PID_NS_INDEX] = record->namespaces.pid,
        [MNT_NS_INDEX] = record->namespaces.mount,
    };
    buffer_u64(out, COUNT_OF(inodes));
    for (size_t i = 0; i < COUNT_OF(inodes); i++) {
        buffer_u64(out, 0);
        buffer_u64(out, inodes[i]);
    }
}

static bool put_body(struct buffer *out, const struct perf_event *event,
                     const struct sideband_record *record)
{
    switch (record->type) {
    case RECORD_MMAP:
    case RECORD_MMAP2:
        put_pair(out, record->pid, record->tid);
        put_mapping(out, &record->mmap);
        return true;
    case RECORD_COMM:
        put_pair(out, record->pid, record->tid);
        put_text(out, record->comm);
        return true;
    case RECORD_FORK:
    case RECORD_EXIT:
        put_pair(out, record->pid, record->task.parent_pid);
        put_pair(out, record->tid, record->task.parent_tid);
        buffer_u64(out, record->time);
        return true;
    case RECORD_LOST:
        buffer_u64(out, event->ids.count ? event->ids.items[0] : 0);
        buffer_u64(out, record->lost);
        return true;
    case RECORD_AUX:
        buffer_u64(out, record->aux.offset);
        buffer_u64(out, record->aux.size);
        buffer_u64(out, record->aux.flags);
        return true;
    case RECORD_ITRACE_START:
        put_pair(out, record->pid, record->tid);
        return true;
    case RECORD_SWITCH:
        return true;
    case RECORD_SWITCH_CPU_WIDE:
        put_pair(out, record->task.parent_pid, record->task.parent_tid);
        return true;
    case RECORD_AUX_OUTPUT_HW_ID:
        buffer_u64(out, record->hardware_id.id);
        return true;
    case RECORD_KSYMBOL:
        buffer_u64(out, record->ksymbol.address);
        buffer_u32(out, record->ksymbol.length);
        buffer_u16(out, PERF_RECORD_KSYMBOL_TYPE_BPF);
        buffer_u16(out, record->ksymbol.removed);
        put_text(out, record->ksymbol.name);
        return true;
    case RECORD_TEXT_POKE:
        buffer_u64(out, record->text_poke.address);
        buffer_u16(out, record->text_poke.old_size);
        buffer_u16(out, record->text_poke.new_size);
        buffer_append(out, record->text_poke.old_bytes, record->text_poke.old_size);
        buffer_append(out, record->text_poke.new_bytes, record->text_poke.new_size);
        return true;
    case RECORD_CGROUP:
        buffer_u64(out, record->cgroup.id);
        put_text(out, record->cgroup.path);
        return true;
    case RECORD_NAMESPACES:
        put_pair(out, record->pid, record->tid);
        put_namespaces(out, record);
        return true;
    default:
        return false;
    }
}

static void put_trailer(struct buffer *out, const struct perf_event *event,
                        const struct sideband_record *record)
{
    uint64_t type = event->attr.sample_type, id = event->ids.count ? event->ids.items[0] : 0;
    if (type & PERF_SAMPLE_TID)
        put_pair(out, record->pid, record->tid);
    if (type & PERF_SAMPLE_TIME)
        buffer_u64(out, record->time);
    if (type & PERF_SAMPLE_ID)
        buffer_u64(out, id);
    if (type & PERF_SAMPLE_STREAM_ID)
        buffer_u64(out, id);
    if (type & PERF_SAMPLE_CPU)
        put_pair(out, record->cpu, 0);
    if (type & PERF_SAMPLE_IDENTIFIER)
        buffer_u64(out, id);
}

bool encode_sideband(const struct perf_event *event, const struct sideband_record *record,
                     struct buffer *out)
{
    uint32_t type = record->type == RECORD_MMAP ? RECORD_MMAP2 : record->type;
    uint16_t misc = record->misc;
    if (type == RECORD_MMAP2) {
        misc &= (uint16_t)~MISC_MMAP_BUILD_ID;
        if (record->mmap.build_id.size)
            misc |= MISC_MMAP_BUILD_ID;
        /* perf ignores a mapping that belongs to no mode. */
        if (!(misc & PERF_RECORD_MISC_CPUMODE_MASK))
            misc |= record->pid == UNKNOWN_ID ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
    }
    size_t start = record_begin(out, type, misc);
    if (!put_body(out, event, record)) {
        buffer_truncate(out, start);
        return false;
    }
    buffer_extend(out, (start - out->size) % 8);
    if (event->attr.flags & ATTR_SAMPLE_ID_ALL)
        put_trailer(out, event, record);
    record_end(out, start);
    return true;
}
