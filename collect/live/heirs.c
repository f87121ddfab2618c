#include "collect/live/heirs.h"

#include "base/hash.h"
#include "base/table.h"
#include "collect/events/kernel_records.h"

struct described_process {
    uint32_t pid, parent;
    uint64_t first_mapping; /* its program's */
    bool is_heir;
};

struct owned_mapping {
    uint64_t pid, mapping;
};

struct inheritance {
    const struct event_plan *plan;
    struct table processes, mappings;
};

static bool parse_description(const struct inheritance *all, const struct perf_record *record,
                              struct sideband_record *parsed)
{
    return kernel_sideband(all->plan, record, parsed) && !parsed->time &&
           parsed->pid == parsed->tid;
}

static uint64_t hash_mapping(const struct mmap_record *mapping)
{
    const uint64_t words[] = {mapping->start,      mapping->length, mapping->file_offset,
                              mapping->inode,      mapping->major,  mapping->minor,
                              mapping->protection, mapping->flags,  hash_string(mapping->path)};
    return hash_bytes(words, sizeof words);
}

/* A child that has called exec has another program, or the same one at another address. */
static bool note(struct inheritance *all, const struct sideband_record *record)
{
    struct described_process *process = table_insert(&all->processes, &record->pid, NULL);
    if (process && record->type == RECORD_FORK)
        process->parent = record->task.parent_pid;
    if (!process || record->type != RECORD_MMAP)
        return process;
    uint64_t mapping = hash_mapping(&record->mmap);
    if (!process->first_mapping) {
        const struct described_process *parent = table_find(&all->processes, &process->parent);
        process->is_heir = parent && parent->first_mapping == mapping;
        process->first_mapping = mapping;
    }
    return table_insert(&all->mappings, &(struct owned_mapping){record->pid, mapping}, NULL);
}

static void copy_record(const struct inheritance *all, const struct perf_record *record,
                        struct buffer *out)
{
    struct sideband_record parsed;
    const struct described_process *process =
        parse_description(all, record, &parsed) ? table_find(&all->processes, &parsed.pid) : NULL;
    bool is_heir = process && process->is_heir;
    if (is_heir && parsed.type == RECORD_MMAP &&
        table_find(&all->mappings,
                   &(struct owned_mapping){process->parent, hash_mapping(&parsed.mmap)}))
        return;
    struct perf_event_header header = {record->type, record->misc, record->size};
    if (is_heir && parsed.type == RECORD_FORK)
        header.misc &= (uint16_t)~PERF_RECORD_MISC_FORK_EXEC;
    buffer_append(out, &header, sizeof header);
    buffer_append(out, record->bytes + sizeof header, record->size - sizeof header);
}

bool describe_heirs_as_forks(const struct event_plan *plan, struct buffer *records)
{
    struct inheritance all = {plan, TABLE_OF(struct described_process, uint32_t),
                              TABLE_OF(struct owned_mapping, struct owned_mapping)};
    const struct cursor start = cursor_over(buffer_text(records), records->size);
    struct perf_record record;
    struct sideband_record parsed;
    bool ok = true;
    for (struct cursor rest = start; ok && perf_record_next(&rest, &record);)
        ok = !parse_description(&all, &record, &parsed) || note(&all, &parsed);
    if (ok && all.processes.count) {
        struct buffer shorter = {0};
        for (struct cursor rest = start; perf_record_next(&rest, &record);)
            copy_record(&all, &record, &shorter);
        buffer_free(records);
        *records = shorter;
    }
    table_free(&all.processes);
    table_free(&all.mappings);
    return ok && !records->failed;
}
