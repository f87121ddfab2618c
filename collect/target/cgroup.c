#include "collect/target/cgroup.h"

#include <fts.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

/* A version 1 mount of the perf_event controller takes it away from the unified hierarchy. */
static bool find_mount(const struct system *system, char mount[PATH_MAX])
{
    snprintf(mount, PATH_MAX, "%s/self/mounts", system->procfs);
    FILE *mounts = setmntent(mount, "re");
    if (!mounts)
        return false;
    bool found = false;
    struct mntent entry;
    char strings[2 * PATH_MAX];
    while (getmntent_r(mounts, &entry, strings, sizeof strings)) {
        bool dedicated = strcmp(entry.mnt_type, "cgroup") == 0 && hasmntopt(&entry, "perf_event");
        if (dedicated || (!found && strcmp(entry.mnt_type, "cgroup2") == 0)) {
            snprintf(mount, PATH_MAX, "%s", entry.mnt_dir);
            found = true;
        }
    }
    endmntent(mounts);
    return found;
}

static bool is_cgroup(const char *folder)
{
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/cgroup.procs", folder) < PATH_MAX &&
           access(path, F_OK) == 0;
}

char *cgroup_find(const struct system *system, const char *name, struct error *error)
{
    char mount[PATH_MAX];
    if (!find_mount(system, mount)) {
        error_set(error, ERROR_UNSUPPORTED,
                  "--cgroup: no cgroup hierarchy with perf events is mounted; choose the "
                  "processes with -p instead");
        return NULL;
    }
    struct buffer folder = {0};
    if (is_cgroup(name))
        buffer_puts(&folder, name);
    else
        buffer_printf(&folder, "%s/%s", mount, name + (*name == '/'));
    if (!folder.failed && is_cgroup(folder.bytes))
        return folder.bytes;
    error_set(error, ERROR_USAGE,
              "--cgroup: there is no cgroup '%s' under %s; /proc/PID/cgroup names a process's own",
              name, mount);
    buffer_free(&folder);
    return NULL;
}

static FTS *walk_open(const char *folder)
{
    char *const roots[] = {(char *)folder, NULL};
    return fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_XDEV, NULL);
}

static const FTSENT *next_folder(FTS *walk)
{
    const FTSENT *entry = NULL;
    while (walk && (entry = fts_read(walk)) && entry->fts_info != FTS_D)
        ;
    return entry;
}

bool cgroup_processes(const char *folder, id_list *pids)
{
    FTS *walk = walk_open(folder);
    struct buffer text = {0};
    bool ok = true;
    for (const FTSENT *entry; ok && (entry = next_folder(walk));) {
        if (!read_text(&text, "%s/cgroup.procs", entry->fts_path) || !text.size)
            continue;
        char *rest = text.bytes;
        uint64_t pid;
        for (const char *line; ok && (line = text_next_line(&rest));)
            if (text_to_u64(line, &pid) && pid)
                ok = VEC_PUSH(pids, (uint32_t)pid);
    }
    if (walk)
        fts_close(walk);
    buffer_free(&text);
    id_list_normalise(pids);
    return ok;
}

bool cgroup_cpu_times(const char *folder, struct cpu_times *times)
{
    struct buffer text = {0};
    read_text(&text, "%s/cpu.stat", folder);
    const char *user = strstr(buffer_text(&text), "user_usec ");
    const char *kernel = strstr(buffer_text(&text), "system_usec ");
    bool found = user && kernel;
    if (found)
        *times = (struct cpu_times){1000 * strtoull(user + strcspn(user, " "), NULL, 10),
                                    1000 * strtoull(kernel + strcspn(kernel, " "), NULL, 10)};
    buffer_free(&text);
    return found;
}

bool cgroup_snapshot(const struct system *system, const struct sideband_sink *sink,
                     struct error *error)
{
    char mount[PATH_MAX];
    if (!find_mount(system, mount))
        return true;
    FTS *walk = walk_open(mount);
    bool ok = true;
    for (const FTSENT *entry; ok && (entry = next_folder(walk));) {
        const char *path = entry->fts_path + strlen(mount);
        /* On 64-bit kernels a cgroup's id is the inode number of its folder. */
        struct sideband_record record = {
            .type = RECORD_CGROUP,
            .cgroup = {.id = entry->fts_statp->st_ino, .path = *path ? path : "/"}};
        ok = sink->take(sink->context, &record, error);
    }
    if (walk)
        fts_close(walk);
    return ok;
}
