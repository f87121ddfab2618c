/*
 * Two processes that bump adjacent counters for argv[2] seconds, in memory that came about in the
 * way that argv[1] names. Only with `stale` and `forked` do they have a copy each.
 *   moved   a shared segment that mremap moved, before the fork      late  the same, after it
 *   stale   private memory that mremap moved to where a shared file was
 *   cloned  one address space                                        forked  two
 */
#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    SIZE = 1 << 20
};

struct tally {
    long even, odd;
} __attribute__((aligned(128))) tally, *counters = &tally;

static const char *way;
static double duration;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void *map(int flags)
{
    return mmap(NULL, SIZE, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);
}

static void *move_over(void *memory, int flags)
{
    void *place = map(flags);
    munmap(place, SIZE);
    return mremap(memory, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, place);
}

static int work(void *turn)
{
    cpu_set_t allowed, one;
    sched_getaffinity(0, sizeof allowed, &allowed);
    CPU_ZERO(&one);
    for (long cpu = 0, skip = (long)turn; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && skip-- == 0)
            CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
    if (turn)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (strcmp(way, "late") == 0) {
        usleep(100000);
        counters = move_over(counters, MAP_PRIVATE);
    }
    long *counter = turn ? &counters->odd : &counters->even;
    for (double end = now() + duration; now() < end;)
        for (int i = 0; i < 10000; i++)
            __atomic_fetch_add(counter, 1, __ATOMIC_SEQ_CST);
    return 0;
}

int main(int count, char **words)
{
    if (count != 3)
        return 2;
    way = words[1];
    duration = strtod(words[2], NULL);
    if (strcmp(way, "moved") == 0)
        counters = move_over(map(MAP_SHARED), MAP_PRIVATE);
    if (strcmp(way, "late") == 0)
        counters = map(MAP_SHARED);
    if (strcmp(way, "stale") == 0)
        counters = move_over(map(MAP_PRIVATE), MAP_SHARED);
    int flags = SIGCHLD | (strcmp(way, "cloned") == 0 ? CLONE_VM : 0);
    if (clone(work, (char *)map(MAP_PRIVATE) + SIZE, flags, (void *)1) < 0)
        return 1;
    work(NULL);
    wait(NULL);
    return 0;
}
