/*
 * Two threads that spend CPU time in a chosen way, for argv[2] seconds of it each. At the end the
 * program prints what the kernel charged it, in seconds.
 *   user    private work         kernel  reading /dev/zero
 *   brief   falsely shared work, in pairs of threads that live less than a tick each
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct {
    long even, odd;
} __attribute__((aligned(128))) tally;

static const char *way;
static double budget;

static double seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void *bump_briefly(void *counter)
{
    for (double end = seconds(CLOCK_MONOTONIC) + 150e-6; seconds(CLOCK_MONOTONIC) < end;)
        for (int i = 0; i < 200; i++)
            __atomic_fetch_add((long *)counter, 1, __ATOMIC_SEQ_CST);
    return NULL;
}

static void move_to_cpu(long turn)
{
    cpu_set_t allowed, one;
    sched_getaffinity(0, sizeof allowed, &allowed);
    CPU_ZERO(&one);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && turn-- == 0)
            CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
}

static void *spend(void *turn)
{
    char block[1 << 18];
    int zero = open("/dev/zero", O_RDONLY);
    move_to_cpu((long)turn);
    while (seconds(CLOCK_PROCESS_CPUTIME_ID) < 2 * budget) {
        pthread_t brief;
        if (strcmp(way, "user") == 0)
            for (volatile int i = 0; i < 1000000; i++)
                ;
        else if (strcmp(way, "kernel") == 0 && read(zero, block, sizeof block) < 0)
            exit(1);
        else if (strcmp(way, "brief") == 0 &&
                 pthread_create(&brief, NULL, bump_briefly, turn ? &tally.odd : &tally.even) == 0)
            pthread_join(brief, NULL);
    }
    return NULL;
}

int main(int count, char **words)
{
    if (count != 3)
        return 2;
    way = words[1];
    budget = strtod(words[2], NULL);
    pthread_t other;
    pthread_create(&other, NULL, spend, (void *)1);
    spend(NULL);
    pthread_join(other, NULL);
    printf("%f\n", seconds(CLOCK_PROCESS_CPUTIME_ID));
    return 0;
}
