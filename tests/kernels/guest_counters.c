/* guest_counters shared|padded|heap SECONDS: two threads count, each on a CPU of its own. */
#define _GNU_SOURCE
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct pair {
    atomic_long left, right;
};

_Alignas(256) struct pair shared;
_Alignas(256) struct pair apart;

static void *count_left(void *argument)
{
    struct pair *pair = argument;
    for (long i = 0; i < LONG_MAX; i++)
        atomic_fetch_add_explicit(&pair->left, 1, memory_order_relaxed);
    return NULL;
}

static void *count_right(void *argument)
{
    struct pair *pair = argument;
    for (long i = 0; i < LONG_MAX; i++)
        atomic_fetch_add_explicit(&pair->right, 1, memory_order_relaxed);
    return NULL;
}

static void start(size_t cpu, void *(*work)(void *), struct pair *pair)
{
    pthread_t thread;
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    if (pthread_create(&thread, NULL, work, pair) != 0 ||
        pthread_setaffinity_np(thread, sizeof cpus, &cpus) != 0)
        exit(1);
}

int main(int argument_count, char **arguments)
{
    if (argument_count != 3)
        return 2;
    struct pair *block = calloc(1, sizeof *block);
    struct pair *pair = strcmp(arguments[1], "heap") == 0 ? block : &shared;
    start(0, count_left, pair);
    start(1, count_right, strcmp(arguments[1], "padded") == 0 ? &apart : pair);
    puts("counting");
    fflush(stdout);
    sleep((unsigned)strtoul(arguments[2], NULL, 10));
    puts("done");
    return 0;
}
