#include "collect/target/procfs.h"

#include <limits.h>
#include <linux/kcmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"

static uint32_t first_id(const char *field)
{
    return field ? (uint32_t)strtoul(field, NULL, 10) : UNKNOWN_ID;
}

/* The last of a line of ids, one for each nested namespace; UNKNOWN_ID if there is only one. */
static uint32_t innermost_id(const char *field)
{
    const char *last = field ? memrchr(field, '\t', strcspn(field, "\n")) : NULL;
    return first_id(last);
}

bool procfs_task_status(const struct system *system, uint32_t pid, uint32_t tid,
                        struct task_status *status)
{
    struct buffer file = {0};
    bool ok = read_text(&file, "%s/%u/task/%u/status", system->procfs, pid, tid);
    const char *text = buffer_text(&file);
    const char *state = find_field(text, "State");
    *status = (struct task_status){
        .pid = first_id(find_field(text, "Tgid")),
        .parent = first_id(find_field(text, "PPid")),
        .inner_pid = innermost_id(find_field(text, "NStgid")),
        .inner_tid = innermost_id(find_field(text, "NSpid")),
        .uid = first_id(find_field(text, "Uid")),
        .has_exited = state && *state == 'Z' && first_id(find_field(text, "Threads")) <= 1,
    };
    buffer_free(&file);
    return ok && status->pid != UNKNOWN_ID;
}

static uint64_t namespace_inode(const struct system *system, uint32_t pid, const char *kind)
{
    char path[PATH_MAX];
    struct stat status;
    snprintf(path, sizeof path, "%s/%u/ns/%s", system->procfs, pid, kind);
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

bool procfs_namespaces(const struct system *system, uint32_t pid, struct sideband_record *record)
{
    *record = (struct sideband_record){.type = RECORD_NAMESPACES, .pid = pid, .tid = pid};
    record->namespaces.ipc = namespace_inode(system, pid, "ipc");
    record->namespaces.pid = namespace_inode(system, pid, "pid");
    record->namespaces.mount = namespace_inode(system, pid, "mnt");
    return record->namespaces.mount != 0;
}

/* Reads `count` fields of a stat file, from the one that proc(5) numbers `first`. */
static bool read_stat(const struct system *system, uint32_t pid, bool is_thread, int first,
                      uint64_t *values, size_t count)
{
    struct buffer text = {0};
    if (is_thread)
        read_text(&text, "%s/%u/task/%u/stat", system->procfs, pid, pid);
    else
        read_text(&text, "%s/%u/stat", system->procfs, pid);
    /* The name, which may hold anything, is the second field. */
    char *at = strrchr(buffer_text(&text), ')');
    for (int field = 2; at && field < first; field++)
        at = strchr(at + 1, ' ');
    bool found = at != NULL;
    for (size_t i = 0; found && i < count; i++)
        values[i] = strtoull(at, &at, 10);
    buffer_free(&text);
    return found;
}

uint64_t procfs_start_time(const struct system *system, uint32_t pid)
{
    uint64_t time;
    return read_stat(system, pid, false, 22, &time, 1) ? time : 0;
}

static uint64_t clock_tick_ns(void)
{
    return 1000000000 / (uint64_t)sysconf(_SC_CLK_TCK);
}

bool procfs_cpu_times(const struct system *system, uint32_t pid, struct cpu_times *times)
{
    uint64_t ticks[4]; /* user and kernel, its own and then its children's */
    if (!read_stat(system, pid, false, 14, ticks, COUNT_OF(ticks)))
        return false;
    *times = (struct cpu_times){(ticks[0] + ticks[2]) * clock_tick_ns(),
                                (ticks[1] + ticks[3]) * clock_tick_ns()};
    return true;
}

struct cpu_times procfs_thread_times(const struct system *system, uint32_t tid)
{
    uint64_t ticks[2] = {0};
    read_stat(system, tid, true, 14, ticks, COUNT_OF(ticks));
    return (struct cpu_times){ticks[0] * clock_tick_ns(), ticks[1] * clock_tick_ns()};
}

struct machine_times procfs_machine_times(const struct system *system, const id_list *cpus)
{
    enum {
        USER,
        NICE,
        SYSTEM,
        IDLE,
        WAITING,
        INTERRUPT,
        SOFT_INTERRUPT,
        STOLEN,
        COLUMNS
    };
    struct machine_times sum = {0};
    struct buffer text = {0};
    read_text(&text, "%s/stat", system->procfs);
    char *rest = text.bytes;
    for (char *at; rest && (at = text_next_line(&rest)) && text_starts_with(at, "cpu");) {
        at += strlen("cpu");
        bool is_wanted =
            *at == ' ' ? !cpus->count
                       : ids_contain(cpus->items, cpus->count, (uint32_t)strtoul(at, &at, 10));
        if (!is_wanted)
            continue;
        uint64_t times[COLUMNS];
        for (size_t i = 0; i < COLUMNS; i++)
            times[i] = strtoull(at, &at, 10) * clock_tick_ns();
        sum.busy.user += times[USER] + times[NICE];
        sum.busy.kernel += times[SYSTEM] + times[INTERRUPT] + times[SOFT_INTERRUPT];
        sum.stolen += times[STOLEN];
    }
    buffer_free(&text);
    return sum;
}

time_t procfs_start_date(uint64_t start_time)
{
    struct timespec uptime;
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    return time(NULL) - uptime.tv_sec + (time_t)start_time / sysconf(_SC_CLK_TCK) - 1;
}

/* Reads a number and the one character after it. */
static uint64_t take_number(char **at, int base)
{
    uint64_t value = strtoull(*at, at, base);
    *at += **at != '\0';
    return value;
}

/* "start-end rwxp offset major:minor inode path" */
static bool parse_mapping(char *line, struct mmap_record *mapping)
{
    *mapping = (struct mmap_record){.start = take_number(&line, 16)};
    mapping->length = take_number(&line, 16) - mapping->start;
    if (strnlen(line, 5) < 5)
        return false;
    mapping->protection = (line[0] == 'r' ? PROT_READ : 0u) | (line[1] == 'w' ? PROT_WRITE : 0u) |
                          (line[2] == 'x' ? PROT_EXEC : 0u);
    mapping->flags = line[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
    line += 5;
    mapping->file_offset = take_number(&line, 16);
    mapping->major = (uint32_t)take_number(&line, 16);
    mapping->minor = (uint32_t)take_number(&line, 16);
    mapping->inode = take_number(&line, 10);
    line += strspn(line, " ");
    mapping->path = *line && !text_starts_with(line, "[anon:") ? line : "//anon";
    return true;
}

static bool has_memory(const struct system *system, uint32_t tid)
{
    uint64_t size;
    return read_stat(system, tid, false, 23, &size, 1) && size;
}

uint32_t procfs_live_thread(const struct system *system, uint32_t pid)
{
    id_list tids = {0};
    uint32_t live = pid;
    if (!has_memory(system, pid))
        read_numbered_entries(&tids, "", "%s/%u/task", system->procfs, pid);
    VEC_EACH (tid, &tids)
        if (live == pid && *tid != pid && has_memory(system, *tid))
            live = *tid;
    VEC_FREE(&tids);
    return live;
}

bool procfs_shares_memory(const struct system *system, uint32_t pid, uint32_t other)
{
    /* Two that have exited are equal too, in having no memory. */
    return syscall(SYS_kcmp, pid, other, KCMP_VM, 0, 0) == 0 && has_memory(system, pid);
}

bool procfs_read_mappings(const struct system *system, uint32_t pid, struct buffer *text)
{
    const char *procfs = system->procfs;
    if (read_text(text, "%s/%u/task/%u/maps", procfs, pid, pid) && !text->size)
        read_text(text, "%s/%u/task/%u/maps", procfs, pid, procfs_live_thread(system, pid));
    return text->size && !text->failed;
}

bool procfs_next_mapping(char **rest, struct mmap_record *mapping)
{
    for (char *line; *rest && (line = text_next_line(rest));)
        if (parse_mapping(line, mapping))
            return true;
    return false;
}

struct sideband_record procfs_mapping_record(uint32_t pid, const struct mmap_record *mapping)
{
    return (struct sideband_record){
        .type = RECORD_MMAP,
        .misc = PERF_RECORD_MISC_USER |
                (mapping->protection & PROT_EXEC ? 0 : PERF_RECORD_MISC_MMAP_DATA),
        .pid = pid,
        .tid = pid,
        .mmap = *mapping};
}

static bool snapshot_mappings(const struct system *system, uint32_t pid,
                              const struct sideband_sink *sink, struct error *error)
{
    struct buffer text = {0};
    procfs_read_mappings(system, pid, &text);
    bool ok = true;
    char *rest = text.bytes;
    for (struct mmap_record mapping; ok && procfs_next_mapping(&rest, &mapping);) {
        struct sideband_record record = procfs_mapping_record(pid, &mapping);
        ok = sink->take(sink->context, &record, error);
    }
    buffer_free(&text);
    return ok;
}

static bool snapshot_thread(const struct system *system, uint32_t pid, uint32_t tid,
                            uint32_t parent, const struct sideband_sink *sink, struct error *error)
{
    /* The flag says that the mappings are not to be copied from the parent. */
    struct sideband_record fork = {.type = RECORD_FORK,
                                   .misc = PERF_RECORD_MISC_FORK_EXEC,
                                   .pid = pid,
                                   .tid = tid,
                                   .task = {parent, parent}};
    struct buffer name = {0};
    read_text(&name, "%s/%u/task/%u/comm", system->procfs, pid, tid);
    struct sideband_record comm = {
        .type = RECORD_COMM, .pid = pid, .tid = tid, .comm = buffer_text(&name)};
    bool ok = sink->take(sink->context, &fork, error) && sink->take(sink->context, &comm, error);
    buffer_free(&name);
    return ok;
}

bool procfs_snapshot(const struct system *system, uint32_t pid, const struct sideband_sink *sink,
                     struct error *error)
{
    struct task_status status;
    if (!procfs_task_status(system, pid, pid, &status))
        return true;
    struct sideband_record namespaces;
    id_list tids = {0};
    read_numbered_entries(&tids, "", "%s/%u/task", system->procfs, pid);
    bool ok = snapshot_thread(system, pid, pid, status.parent, sink, error) &&
              (!procfs_namespaces(system, pid, &namespaces) ||
               sink->take(sink->context, &namespaces, error));
    VEC_EACH (tid, &tids)
        ok = ok && (*tid == pid || snapshot_thread(system, pid, *tid, pid, sink, error));
    ok = ok && snapshot_mappings(system, pid, sink, error);
    VEC_FREE(&tids);
    return ok;
}
