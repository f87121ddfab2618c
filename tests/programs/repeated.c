/*
 * repeated [MODE]: two threads count side by side in one line, for a fifth of a second of CPU time.
 * Each run adds a line to the file $RUNS: its first word of input, the CPUs that it could use at
 * the start, and the CPUs that its threads could use at the end, after each had pinned itself.
 *
 * So that no test depends on what a transfer costs, a run's length follows from its layout:
 *   gains   sleeps unless the counters are on different lines; its first run keeps to one CPU.
 *           It also counts in a second pair, and sleeps if those are on different lines
 *   loses   sleeps if the counters are
 *   stalls  never ends on one CPU
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct counters {
    atomic_long sent;
    atomic_long received;
};

struct spares {
    atomic_long left;
    atomic_long right;
};

static _Alignas(128) struct counters counters;
static _Alignas(128) struct spares spares;
static cpu_set_t allowed, used[2];
static int is_crowded, has_spares;

static void pin(int me)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    for (int cpu = 0, seen = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && seen++ == me)
            CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
}

static void *count(void *is_second)
{
    int me = is_second != NULL;
    pin(me && !is_crowded);
    for (int both = has_spares; clock() < CLOCKS_PER_SEC / 5;)
        for (int i = 0; i < 50000; i++) {
            atomic_fetch_add(me ? &counters.received : &counters.sent, 1);
            if (both)
                atomic_fetch_add(me ? &spares.right : &spares.left, 1);
        }
    sched_getaffinity(0, sizeof used[me], &used[me]);
    return NULL;
}

int main(int words, char **arguments)
{
    const char *mode = words > 1 ? arguments[1] : "";
    char input[16] = "nothing";
    pthread_t second;
    has_spares = !strcmp(mode, "gains");
    is_crowded = has_spares && access(getenv("RUNS"), F_OK) != 0;
    sched_getaffinity(0, sizeof allowed, &allowed);
    if (scanf("%15s", input) == 0 || pthread_create(&second, NULL, count, &second))
        return 1;
    count(NULL);
    pthread_join(second, NULL);
    CPU_OR(&used[0], &used[0], &used[1]);
    FILE *runs = fopen(getenv("RUNS"), "a");
    fprintf(runs, "%s %d %d\n", input, CPU_COUNT(&allowed), CPU_COUNT(&used[0]));
    fclose(runs);
    int is_apart = (char *)&counters.received - (char *)&counters.sent >= 64;
    if (!strcmp(mode, is_apart ? "loses" : "gains"))
        usleep(250000);
    if (has_spares && (char *)&spares.right - (char *)&spares.left >= 64)
        usleep(100000);
    if (!strcmp(mode, "stalls") && CPU_COUNT(&used[0]) == 1)
        pause();
    puts("done");
    return 0;
}
