#include "collect/capture/jit_runtimes.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collect/target/process_files.h"
#include "collect/target/procfs.h"
#include "symbols/jit/jit_files.h"
#include "symbols/jit/jit_names.h"

enum {
    MOST_RUNTIMES = 4096,
    MOST_NAME_BYTES = 64 << 20,
};

struct jit_process {
    uint32_t pid, inner_pid, uid;
    uint64_t started;     /* as procfs_start_time gives it */
    int map_folder, dump; /* or -1 */
};

struct name_filter {
    const struct code_capture *code;
    struct buffer *out;
    size_t kept;
};

void jit_runtimes_init(struct jit_runtimes *runtimes, const struct system *system)
{
    *runtimes =
        (struct jit_runtimes){.system = system, .by_pid = TABLE_OF(struct jit_process, uint32_t)};
}

void jit_runtimes_free(struct jit_runtimes *runtimes)
{
    for (size_t i = 0; i < runtimes->by_pid.count; i++) {
        const struct jit_process *runtime = table_at(&runtimes->by_pid, i);
        if (runtime->map_folder >= 0)
            close(runtime->map_folder);
        if (runtime->dump >= 0)
            close(runtime->dump);
    }
    table_free(&runtimes->by_pid);
}

static struct jit_process *get_runtime(struct jit_runtimes *runtimes, uint32_t pid)
{
    bool added;
    struct jit_process *runtime = table_insert(&runtimes->by_pid, &pid, &added);
    if (!runtime || !added)
        return runtime;
    struct task_status status;
    procfs_task_status(runtimes->system, pid, pid, &status);
    runtime->inner_pid = status.inner_pid == UNKNOWN_ID ? pid : status.inner_pid;
    runtime->uid = status.uid;
    runtime->started = procfs_start_time(runtimes->system, pid);
    runtime->dump = -1;
    int root = process_root_open(runtimes->system, pid);
    runtime->map_folder = folder_open_in_root(root, "/tmp");
    if (root >= 0)
        close(root);
    return runtime;
}

bool jit_runtimes_add(struct jit_runtimes *runtimes, uint32_t pid)
{
    return runtimes->by_pid.count >= MOST_RUNTIMES || get_runtime(runtimes, pid);
}

bool jit_runtimes_see_dump(struct jit_runtimes *runtimes, uint32_t pid,
                           const struct mmap_record *mapping)
{
    if (runtimes->by_pid.count >= MOST_RUNTIMES)
        return true;
    struct jit_process *runtime = get_runtime(runtimes, pid);
    if (runtime && runtime->dump < 0)
        runtime->dump = mapped_file_open(runtimes->system, pid, mapping);
    return runtime != NULL;
}

static void keep_if_sampled(void *context, const struct jit_name *name)
{
    struct name_filter *filter = context;
    if (filter->out->size < MOST_NAME_BYTES &&
        code_capture_covers(filter->code, name->pid, name->start, name->size)) {
        jit_names_encode(filter->out, name);
        filter->kept++;
    }
}

/* /tmp is open to all, and may hold the map of an earlier process with the same pid. */
static bool is_own_map(const struct jit_process *runtime, int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && (status.st_uid == runtime->uid || status.st_uid == 0) &&
           status.st_mtime + 1 >= procfs_start_date(runtime->started);
}

static void read_map(const struct jit_process *runtime, struct name_filter *filter)
{
    char name[32];
    snprintf(name, sizeof name, "perf-%u.map", runtime->inner_pid);
    int fd = file_open_in_root(runtime->map_folder, name);
    if (fd < 0)
        return;
    if (is_own_map(runtime, fd))
        perf_map_read(fd, runtime->pid, keep_if_sampled, filter);
    close(fd);
}

bool jit_runtimes_write_names(const struct jit_runtimes *runtimes, const struct code_capture *code,
                              struct perf_writer *writer, struct error *error)
{
    struct buffer text = {0};
    for (size_t i = 0; i < runtimes->by_pid.count; i++) {
        const struct jit_process *runtime = table_at(&runtimes->by_pid, i);
        struct name_filter filter = {.code = code, .out = &text};
        /* A jitdump is the better of the two, as it says when each name began. */
        if (runtime->dump >= 0)
            jitdump_read(runtime->dump, runtime->pid, keep_if_sampled, &filter);
        if (!filter.kept)
            read_map(runtime, &filter);
    }
    bool ok = text.failed
                  ? FAIL_MEMORY(error)
                  : !text.size || perf_writer_add_part(writer, PART_JIT_NAMES, JIT_NAMES_VERSION,
                                                       text.bytes, text.size, error);
    buffer_free(&text);
    return ok;
}
