#include "experiment/confine.h"

#include <dirent.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/files.h"
#include "collect/system.h"

enum {
    /* A shell and the command that it starts are both running for a moment. */
    LOOKS_TO_CROWD = 3,
    PAUSE_PER_LOOK = 4,
    LARGEST_STATUS = 1 << 20,
};

/* New threads inherit their CPUs, so looks get rarer while nothing strays. */
static const double LEAST_PAUSE = 0.001, MOST_PAUSE = 0.01, PAUSE_PER_IDLE_LOOK = 0.0001;

cpu_set_t cpus_of_distinct_cores(const cpu_set_t *allowed, const char *sysfs)
{
    cpu_set_t cpus = *allowed;
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        id_list siblings = {0};
        if (CPU_ISSET(cpu, &cpus))
            read_cpu_list(&siblings, "%s/devices/system/cpu/cpu%zu/topology/thread_siblings_list",
                          sysfs, cpu);
        VEC_EACH (sibling, &siblings)
            if (*sibling != cpu)
                CPU_CLR(*sibling, &cpus);
        VEC_FREE(&siblings);
    }
    return CPU_COUNT(&cpus) > 1 ? cpus : *allowed;
}

cpu_set_t cpu_in_turn(const cpu_set_t *cpus, size_t turn)
{
    cpu_set_t one = {0};
    turn %= (size_t)CPU_COUNT(cpus);
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, cpus) && turn-- == 0)
            CPU_SET(cpu, &one);
    return one;
}

/* The next entry that is a number, or 0. */
static pid_t next_task(DIR *folder)
{
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        long id = strtol(entry->d_name, NULL, 10);
        if (id > 0)
            return (pid_t)id;
    }
    return 0;
}

static void confine_threads(struct confinement *confinement, pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *threads = opendir(path);
    for (pid_t tid; (tid = next_task(threads));) {
        cpu_set_t now, kept;
        if (sched_getaffinity(tid, sizeof now, &now) != 0)
            continue;
        CPU_AND(&kept, &now, &confinement->cpus);
        if (!CPU_EQUAL(&kept, &now)) {
            sched_setaffinity(tid, sizeof kept, CPU_COUNT(&kept) ? &kept : &confinement->cpus);
            confinement->idle_looks = 0;
        }
    }
    if (threads)
        closedir(threads);
}

/* Returns whether the process is running. */
static bool look_at(struct confinement *confinement, pid_t pid)
{
    char path[32];
    struct buffer status = {0};
    struct error gone;
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    bool is_there = file_slurp(path, LARGEST_STATUS, &status, &gone);
    bool is_running = strstr(buffer_text(&status), "\nState:\tR");
    bool has_threads = !strstr(buffer_text(&status), "\nThreads:\t1\n");
    if (is_there && (has_threads || (is_running && confinement->crowded_looks >= LOOKS_TO_CROWD)))
        confine_threads(confinement, pid);
    buffer_free(&status);
    return is_running;
}

double confinement_enforce(struct confinement *confinement)
{
    struct timespec start, end;
    unsigned running = 0;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    DIR *processes = opendir("/proc");
    for (pid_t pid; (pid = next_task(processes));)
        if (pid != confinement->group && getpgid(pid) == confinement->group)
            running += look_at(confinement, pid);
    if (processes)
        closedir(processes);
    confinement->crowded_looks = running > 1 ? confinement->crowded_looks + 1 : 0;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    double spent =
        (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) / 1e9;
    double pause = LEAST_PAUSE + PAUSE_PER_IDLE_LOOK * confinement->idle_looks++;
    return fmax(fmin(pause, MOST_PAUSE), PAUSE_PER_LOOK * spent);
}
