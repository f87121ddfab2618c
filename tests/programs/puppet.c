/*
 * Starts busy workers when told to, so that a test decides what exists when. Each letter, from the
 * argument and then from stdin, is an order: t starts a thread and f a process, whose id is
 * printed; i starts an idle thread; s sleeps 0.3 s; q, like the end of stdin, quits. Workers bump
 * adjacent counters.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#ifndef TALLY
#define TALLY tally
#endif

struct {
    long even, odd;
} TALLY __attribute__((aligned(128)));

/* The scheduler can take longer than a test to spread threads out. */
static void move_to_cpu(long turn)
{
    cpu_set_t allowed, one;
    sched_getaffinity(0, sizeof allowed, &allowed);
    turn %= CPU_COUNT(&allowed);
    CPU_ZERO(&one);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && turn-- == 0)
            CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
}

static void *work(void *argument)
{
    long turn = (long)argument;
    move_to_cpu(turn);
    dprintf(STDOUT_FILENO, "%d\n", gettid());
    for (long *counter = turn % 2 ? &TALLY.odd : &TALLY.even;;)
        __atomic_fetch_add(counter, 1, __ATOMIC_SEQ_CST);
    return NULL;
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

int main(int count, char **words)
{
    const char *script = count > 1 ? words[1] : "";
    for (long turn = 0;;) {
        int order = *script ? *script++ : getchar();
        pthread_t thread;
        if (order == EOF || order == 'q')
            return 0;
        if (order == 's')
            usleep(300000);
        if (order == 'i')
            pthread_create(&thread, NULL, idle, NULL);
        if (order == 't')
            pthread_create(&thread, NULL, work, (void *)turn++);
        if (order == 'f' && fork() == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            work((void *)turn);
        }
    }
}
