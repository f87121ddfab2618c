/*
 * Two threads share a line falsely, through a pointer on the stack. Meanwhile each holds a key on
 * its stack, in the registers that calls preserve, and where a frame pointer would lead.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

static _Alignas(64) struct {
    atomic_long left, right;
} tally;

static const char *secret;

__attribute__((noinline)) static void work(atomic_long *volatile counter)
{
    volatile uint64_t key[4];
    uint64_t words[4];
    memcpy(words, secret, sizeof words);
    for (int i = 0; i < 4; i++)
        key[i] = words[i];
#ifdef __x86_64__
    register volatile uint64_t *frame __asm__("rbp") = key;
#else
    volatile uint64_t *frame = key;
#endif
    sched_yield(); /* a function that calls none keeps its data below the stack pointer */
    uint64_t first = key[0], last = key[3];
    for (long i = 0; i < 15000000 && key[2] != (uint64_t)i; i++) {
        __asm__ volatile("" : "+r"(first), "+r"(last), "+r"(frame));
        atomic_fetch_add(counter, 1);
    }
}

static void *run(void *counter)
{
    cpu_set_t allowed, own;
    sched_getaffinity(0, sizeof allowed, &allowed);
    CPU_ZERO(&own);
    for (int cpu = 0, seen = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && seen++ == (counter == &tally.right))
            CPU_SET(cpu, &own);
    sched_setaffinity(0, sizeof own, &own);
    work(counter);
    return NULL;
}

int main(int argc, char **argv)
{
    secret = argv[argc - 1];
    pthread_t other;
    pthread_create(&other, NULL, run, &tally.right);
    run(&tally.left);
    pthread_join(other, NULL);
}
