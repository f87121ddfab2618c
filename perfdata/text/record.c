#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/text.h"
#include "perfdata/perf_text.h"
#include "perfdata/text/text.h"

void put_file_text(struct buffer *out, const uint8_t *text, size_t size)
{
    char *copy = text ? strndup((const char *)text, size) : NULL;
    out->failed |= text && !copy;
    if (copy)
        text_append_printable(out, copy, false);
    free(copy);
}

static void take_subject(struct cursor *in, struct record_subject *subject)
{
    subject->pid = cursor_u32(in);
    subject->name_from = subject->tid = cursor_u32(in);
}

static void put_file_identity(struct cursor *in, uint16_t misc, struct buffer *out)
{
    if (misc & MISC_MMAP_BUILD_ID) {
        const uint8_t *id = cursor_take(in, 24);
        buffer_puts(out, " <");
        for (size_t i = 0; id && i < min_u64(id[0], 20); i++)
            buffer_printf(out, "%02x", id[4 + i]);
        buffer_puts(out, ">");
        return;
    }
    uint32_t major = cursor_u32(in), minor = cursor_u32(in);
    uint64_t inode = cursor_u64(in), generation = cursor_u64(in);
    buffer_printf(out, " %02x:%02x %" PRIu64 " %" PRIu64, major, minor, inode, generation);
}

static void put_mapping(const struct perf_record *record, struct cursor *in, struct buffer *out,
                        struct record_subject *subject)
{
    take_subject(in, subject);
    uint64_t start = cursor_u64(in), length = cursor_u64(in), offset = cursor_u64(in);
    buffer_printf(out, " %d/%d: [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64, (int)subject->pid,
                  (int)subject->tid, start, length, offset);
    if (record->type == RECORD_MMAP) {
        buffer_puts(out, record->misc & PERF_RECORD_MISC_MMAP_DATA ? "]: r " : "]: x ");
    } else {
        put_file_identity(in, record->misc, out);
        uint32_t rights = cursor_u32(in), flags = cursor_u32(in);
        buffer_printf(out, "]: %c%c%c%c ", rights & PROT_READ ? 'r' : '-',
                      rights & PROT_WRITE ? 'w' : '-', rights & PROT_EXEC ? 'x' : '-',
                      flags & MAP_SHARED ? 's' : 'p');
    }
    put_file_text(out, in->at, cursor_left(in));
}

static void put_comm(uint16_t misc, struct cursor *in, struct buffer *out,
                     struct record_subject *subject)
{
    take_subject(in, subject);
    size_t size = min_u64(cursor_left(in), sizeof subject->new_name - 1);
    snprintf(subject->new_name, sizeof subject->new_name, "%.*s", (int)size, in->at);
    buffer_puts(out, misc & PERF_RECORD_MISC_COMM_EXEC ? " exec: " : ": ");
    put_file_text(out, in->at, cursor_left(in));
    buffer_printf(out, ":%d/%d", (int)subject->pid, (int)subject->tid);
}

static void put_fork_or_exit(uint32_t type, struct cursor *in, struct buffer *out,
                             struct record_subject *subject)
{
    uint32_t pid = cursor_u32(in), parent_pid = cursor_u32(in);
    uint32_t tid = cursor_u32(in), parent_tid = cursor_u32(in);
    *subject = (struct record_subject){pid, tid, type == RECORD_FORK ? parent_tid : tid, ""};
    buffer_printf(out, "(%d:%d):(%d:%d)", (int)pid, (int)tid, (int)parent_pid, (int)parent_tid);
}

static void put_switch(const struct perf_record *record, struct cursor *in, struct buffer *out)
{
    bool is_out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
    buffer_printf(out, " %-11s",
                  !is_out                              ? "IN"
                  : record->misc & MISC_SWITCH_PREEMPT ? "OUT preempt"
                                                       : "OUT");
    if (record->type == RECORD_SWITCH)
        return;
    uint32_t pid = cursor_u32(in), tid = cursor_u32(in);
    buffer_printf(out, "  %s pid/tid: %5d/%-5d", is_out ? "next" : "prev", (int)pid, (int)tid);
}

static void put_namespaces(struct cursor *in, struct buffer *out, struct record_subject *subject)
{
    static const char *const names[] = {"net", "uts", "ipc", "pid", "user", "mnt", "cgroup"};
    take_subject(in, subject);
    uint64_t count = cursor_u64(in);
    buffer_printf(out, " %d/%d - nr_namespaces: %" PRIu64 "\n\t\t[", (int)subject->pid,
                  (int)subject->tid, count);
    for (uint64_t i = 0; i < count && !in->failed; i++) {
        uint64_t device = cursor_u64(in), inode = cursor_u64(in);
        buffer_printf(out, "%s%" PRIu64 "/%s: %" PRIu64 "/%#" PRIx64 "%s",
                      i && i % 4 == 0 ? "\n\t\t " : "", i,
                      i < COUNT_OF(names) ? names[i] : "UNKNOWN", device, inode,
                      i + 1 < count ? ", " : "]");
    }
}

bool perf_text_record(const struct perf_record *record, struct buffer *out,
                      struct record_subject *subject)
{
    struct cursor in = cursor_over(record->bytes, record->size);
    cursor_take(&in, RECORD_HEADER_SIZE);
    if (!perf_record_name(record->type))
        return false;
    buffer_printf(out, "PERF_RECORD_%s", perf_record_name(record->type));
    switch (record->type) {
    case RECORD_MMAP:
    case RECORD_MMAP2:
        put_mapping(record, &in, out, subject);
        break;
    case RECORD_COMM:
        put_comm(record->misc, &in, out, subject);
        break;
    case RECORD_FORK:
    case RECORD_EXIT:
        put_fork_or_exit(record->type, &in, out, subject);
        break;
    case RECORD_SWITCH:
    case RECORD_SWITCH_CPU_WIDE:
        put_switch(record, &in, out);
        break;
    case RECORD_LOST:
        cursor_u64(&in);
        buffer_printf(out, " lost %" PRIu64, cursor_u64(&in));
        break;
    case RECORD_NAMESPACES:
        put_namespaces(&in, out, subject);
        break;
    case RECORD_CGROUP:
        buffer_printf(out, " cgroup: %" PRIu64 " ", cursor_u64(&in));
        put_file_text(out, in.at, cursor_left(&in));
        break;
    default:
        return false;
    }
    return !in.failed;
}
