/*
 * For LD_PRELOAD: starts a program's threads on two CPUs in turn. The scheduler can leave all the
 * threads of a short run on the CPU that made them, where they do not contend.
 * $HEAP_SKEW moves the heap by that many bytes, and with it the edges of lines within its blocks.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

static cpu_set_t cpus[2];
static void *volatile skew;

__attribute__((constructor)) static void skew_heap(void)
{
    const char *bytes = getenv("HEAP_SKEW");
    skew = bytes ? malloc(strtoul(bytes, NULL, 10)) : NULL;
}

__attribute__((constructor)) static void choose_cpus(void)
{
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (int cpu = 0, found = 0; cpu < CPU_SETSIZE && found < 2; cpu++)
        if (CPU_ISSET(cpu, &allowed))
            CPU_SET(cpu, &cpus[found++]);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *),
                   void *argument)
{
    static unsigned made;
    __typeof__(pthread_create) *create = dlsym(RTLD_NEXT, "pthread_create");
    sched_setaffinity(0, sizeof *cpus, &cpus[++made % 2]);
    int result = create(thread, attributes, start, argument);
    sched_setaffinity(0, sizeof *cpus, &cpus[0]);
    return result;
}
