/* The tasks to open events on: a launched program, running processes, a cgroup or whole CPUs. */
#pragma once

#include "base/error.h"
#include "collect/request.h"
#include "collect/system.h"

struct target_task {
    uint32_t pid, tid; /* UNKNOWN_ID for everything that runs on a CPU */
    bool is_attached;
    bool is_descendant; /* not named by the user; these come last */
};

struct target {
    VEC(struct target_task) tasks;
    int cgroup_fd; /* or -1 */
    char *cgroup_folder;
    bool only_threads;
};

#define TARGET_EMPTY ((struct target){.cgroup_fd = -1})

/* `program` is the pid of the launched program, if the request has one. */
bool target_find(struct target *target, const struct system *system,
                 const struct record_request *request, uint32_t program, struct error *error);
/* The processes that are in the target now. */
bool target_processes(const struct target *target, const struct system *system, id_list *pids);
/* Whether `later` has a thread that `earlier` lacks. */
bool target_has_grown(const struct target *earlier, const struct target *later);
/* How many of the sampled CPUs the target's threads are allowed on. */
size_t target_allowed_cpus(const struct target *target, const struct system *system,
                           const struct record_request *request);
void target_free(struct target *target);
