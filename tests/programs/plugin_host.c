/*
 * Built with -DTALLY=name, a plug-in whose two threads bump adjacent counters of that name. Built
 * without, its host: each argument is a plug-in to load, run and unload, or !COMMAND.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>

#ifdef TALLY

struct {
    long even, odd;
} __attribute__((aligned(128))) TALLY;

void bump(long turn)
{
    long *counter = turn ? &TALLY.odd : &TALLY.even;
    for (int i = 0; i < 10000; i++)
        __atomic_fetch_add(counter, 1, __ATOMIC_SEQ_CST);
}

#else

static void (*bump)(long turn);

static void *work(void *turn)
{
    cpu_set_t allowed, one;
    sched_getaffinity(0, sizeof allowed, &allowed);
    CPU_ZERO(&one);
    for (long cpu = 0, skip = (long)turn; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && skip-- == 0)
            CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
    for (clock_t end = clock() + CLOCKS_PER_SEC / 4; clock() < end;)
        bump((long)turn);
    return NULL;
}

int main(int count, char **words)
{
    for (int i = 1; i < count; i++) {
        if (words[i][0] == '!') {
            if (system(words[i] + 1) != 0)
                return 1;
            continue;
        }
        void *plugin = dlopen(words[i], RTLD_NOW);
        if (!plugin)
            return 1;
        *(void **)&bump = dlsym(plugin, "bump");
        pthread_t threads[2];
        for (long turn = 0; turn < 2; turn++)
            pthread_create(&threads[turn], NULL, work, (void *)turn);
        for (long turn = 0; turn < 2; turn++)
            pthread_join(threads[turn], NULL);
        dlclose(plugin);
    }
    return 0;
}

#endif
