/* The cgroup hierarchy that perf events follow. */
#pragma once

#include "collect/target/procfs.h"

/* The folder of a cgroup given by its name or its folder; the caller frees it. Or NULL. */
char *cgroup_find(const struct system *system, const char *name, struct error *error);
/* The processes in a cgroup and in those below it. */
bool cgroup_processes(const char *folder, id_list *pids);
/* False in a version 1 hierarchy, which does not count them. */
bool cgroup_cpu_times(const char *folder, struct cpu_times *times);
/* A CGROUP record for each cgroup that exists now. */
bool cgroup_snapshot(const struct system *system, const struct sideband_sink *sink,
                     struct error *error);
