/* heap_churn MILLIONS: allocates and frees that many blocks, and then contends for the next. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

static atomic_long *counters;

static void *count(void *side)
{
    cpu_set_t allowed, own;
    sched_getaffinity(0, sizeof allowed, &allowed);
    CPU_ZERO(&own);
    for (int cpu = 0, seen = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && seen++ == (side != NULL))
            CPU_SET(cpu, &own);
    sched_setaffinity(0, sizeof own, &own);
    for (long i = 0; i < 20000000; i++)
        counters[side != NULL]++;
    return NULL;
}

int main(int argc, char **argv)
{
    for (long i = strtol(argv[argc - 1], NULL, 10) * 1000000; i > 0; i--) {
        void *volatile block = malloc(2 * sizeof *counters);
        free(block);
    }
    counters = malloc(2 * sizeof *counters);
    pthread_t other;
    pthread_create(&other, NULL, count, &other);
    count(NULL);
    pthread_join(other, NULL);
}
