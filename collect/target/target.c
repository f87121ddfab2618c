#include "collect/target/target.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/limits.h"
#include "base/search.h"
#include "collect/target/cgroup.h"
#include "collect/target/procfs.h"

struct kinship {
    uint32_t parent, child;
};

typedef VEC(struct kinship) family;

static int by_parent(const void *a, const void *b)
{
    return compare_u64(((const struct kinship *)a)->parent, ((const struct kinship *)b)->parent);
}

static bool read_family(const struct system *system, family *all)
{
    id_list pids = {0};
    bool ok = read_numbered_entries(&pids, "", "%s", system->procfs);
    VEC_EACH (pid, &pids) {
        struct task_status status;
        if (ok && *pid != (uint32_t)getpid() && procfs_task_status(system, *pid, *pid, &status))
            ok = VEC_PUSH(all, (struct kinship){status.parent, *pid});
    }
    VEC_FREE(&pids);
    VEC_SORT(all, by_parent);
    return ok;
}

static size_t first_child(const family *all, uint32_t parent)
{
    size_t low = 0;
    SEARCH_PAST(low, all->count, all->items[low].parent < parent);
    return low;
}

/* Appends to `pids`, out of order, the descendants that are not in it yet. */
static bool add_descendants(const struct system *system, id_list *pids)
{
    family all = {0};
    size_t named = pids->count;
    bool ok = read_family(system, &all);
    for (size_t next = 0; ok && next < pids->count; next++) {
        uint32_t parent = pids->items[next];
        for (size_t at = first_child(&all, parent);
             ok && at < all.count && all.items[at].parent == parent; at++)
            if (!ids_contain(pids->items, named, all.items[at].child))
                ok = VEC_PUSH(pids, all.items[at].child);
    }
    VEC_FREE(&all);
    return ok;
}

static bool add_threads(struct target *target, const struct system *system, uint32_t pid,
                        bool is_descendant)
{
    id_list tids = {0};
    bool ok = true;
    read_numbered_entries(&tids, "", "%s/%u/task", system->procfs, pid);
    VEC_EACH (tid, &tids)
        ok = ok && VEC_PUSH(&target->tasks, (struct target_task){pid, *tid, true, is_descendant});
    VEC_FREE(&tids);
    return ok;
}

static bool resolve_pids(const struct system *system, const id_list *named, id_list *pids,
                         struct error *error)
{
    VEC_EACH (pid, named) {
        struct task_status status;
        if (!procfs_task_status(system, *pid, *pid, &status))
            return FAIL(error, ERROR_USAGE,
                        "-p: there is no process %u; give the pid as `ps` shows it here", *pid);
        if (!VEC_PUSH(pids, status.pid))
            return FAIL_MEMORY(error);
    }
    id_list_normalise(pids);
    return true;
}

static bool find_processes(struct target *target, const struct system *system, const id_list *named,
                           struct error *error)
{
    id_list pids = {0};
    bool ok = resolve_pids(system, named, &pids, error);
    size_t named_count = pids.count;
    ok = ok && (add_descendants(system, &pids) || FAIL_MEMORY(error));
    for (size_t i = 0; ok && i < pids.count; i++)
        ok = add_threads(target, system, pids.items[i], i >= named_count) || FAIL_MEMORY(error);
    VEC_FREE(&pids);
    return ok && (target->tasks.count ||
                  FAIL(error, ERROR_USAGE, "-p: the process has exited; choose a running one"));
}

static bool find_threads(struct target *target, const struct system *system, const id_list *tids,
                         struct error *error)
{
    VEC_EACH (tid, tids) {
        struct task_status status;
        if (!procfs_task_status(system, *tid, *tid, &status))
            return FAIL(error, ERROR_USAGE,
                        "-t: there is no thread %u; give its id as `ps -eL` shows it here", *tid);
        if (!VEC_PUSH(&target->tasks, (struct target_task){status.pid, *tid, true, false}))
            return FAIL_MEMORY(error);
    }
    return true;
}

bool target_find(struct target *target, const struct system *system,
                 const struct record_request *request, uint32_t program, struct error *error)
{
    *target = TARGET_EMPTY;
    target->only_threads = request->only_threads;
    if (request->only_threads)
        return find_threads(target, system, &request->pids, error);
    if (request->pids.count)
        return find_processes(target, system, &request->pids, error);
    if (request->cgroup) {
        target->cgroup_folder = cgroup_find(system, request->cgroup, error);
        if (!target->cgroup_folder)
            return false;
        target->cgroup_fd = open(target->cgroup_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (target->cgroup_fd < 0)
            return FAIL_ERRNO(error, "--cgroup: cannot open %s", target->cgroup_folder);
    }
    uint32_t pid = request_records_program(request) ? program : UNKNOWN_ID;
    return VEC_PUSH(&target->tasks, (struct target_task){.pid = pid, .tid = pid}) ||
           FAIL_MEMORY(error);
}

bool target_processes(const struct target *target, const struct system *system, id_list *pids)
{
    if (target->cgroup_folder)
        return cgroup_processes(target->cgroup_folder, pids);
    if (target->tasks.items[0].pid == UNKNOWN_ID)
        return read_numbered_entries(pids, "", "%s", system->procfs);
    VEC_EACH (task, &target->tasks)
        if (!VEC_PUSH(pids, task->pid))
            return false;
    id_list_normalise(pids);
    bool ok = target->only_threads || add_descendants(system, pids);
    id_list_normalise(pids);
    return ok;
}

bool target_has_grown(const struct target *earlier, const struct target *later)
{
    id_list known = {0};
    bool listed = true, grown = false;
    VEC_EACH (task, &earlier->tasks)
        listed = listed && VEC_PUSH(&known, task->tid);
    id_list_normalise(&known);
    VEC_EACH (task, &later->tasks)
        grown |= listed && !ids_contain(known.items, known.count, task->tid);
    VEC_FREE(&known);
    return grown;
}

static void add_allowed_cpus(const struct system *system, const struct target_task *task,
                             id_list *cpus)
{
    struct buffer text = {0};
    read_text(&text, "%s/%u/task/%u/status", system->procfs, task->pid, task->tid);
    const char *field = find_field(buffer_text(&text), "Cpus_allowed_list");
    if (field) {
        buffer_truncate(&text, (size_t)(field - text.bytes) + strcspn(field, "\n"));
        id_list_parse(cpus, field, LIMIT_CPUS);
    }
    buffer_free(&text);
}

size_t target_allowed_cpus(const struct target *target, const struct system *system,
                           const struct record_request *request)
{
    id_list online = {0}, allowed = {0};
    system_online_cpus(system, &online);
    const id_list *sampled = request->cpus.count ? &request->cpus : &online;
    if (target->cgroup_folder)
        read_cpu_list(&allowed, "%s/cpuset.cpus.effective", target->cgroup_folder);
    VEC_EACH (task, &target->tasks)
        if (task->pid != UNKNOWN_ID && allowed.count < online.count)
            add_allowed_cpus(system, task, &allowed);
    size_t count = 0;
    VEC_EACH (cpu, sampled)
        count += !allowed.count || ids_contain(allowed.items, allowed.count, *cpu);
    VEC_FREE(&online);
    VEC_FREE(&allowed);
    return count;
}

void target_free(struct target *target)
{
    if (target->cgroup_fd >= 0)
        close(target->cgroup_fd);
    free(target->cgroup_folder);
    VEC_FREE(&target->tasks);
    *target = TARGET_EMPTY;
}
