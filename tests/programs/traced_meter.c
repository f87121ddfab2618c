/*
 * Two threads count side by side in one heap block, through a pointer that a callee saves. Each
 * also reads a global, through the GOT if built with -fPIC, and counts in its own storage. With
 * an argument, each round stores the pointer and loads it again, so that no trace can follow it.
 */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    ROUNDS = 1000,
};

struct meter {
    volatile long in, out;
};

_Alignas(64) volatile long step = 1;
static __thread volatile long calls, rounds;
static pthread_barrier_t start;

__attribute__((noinline)) static void note_call(volatile long *count)
{
    ++*count;
#ifdef __x86_64__
    __asm__ volatile("xor %%ebx, %%ebx; xor %%ebp, %%ebp" : : : "rbx", "rbp", "cc");
#endif
}

static void *count_in(void *argument)
{
    struct meter *meter = argument;
    pthread_barrier_wait(&start);
    for (int i = 0; i < ROUNDS; i++, rounds++) {
        meter->in += step;
        note_call(&calls);
    }
    return NULL;
}

static void *count_out(void *argument)
{
    struct meter *meter = argument;
    pthread_barrier_wait(&start);
    for (int i = 0; i < ROUNDS; i++, rounds++) {
        meter->out += step;
        note_call(&calls);
    }
    return NULL;
}

static void *count_through_memory(void *argument)
{
    static __thread struct meter *volatile kept;
    static int arrivals;
    int is_first = __atomic_fetch_add(&arrivals, 1, __ATOMIC_RELAXED) == 0;
    pthread_barrier_wait(&start);
    for (int i = 0; i < ROUNDS; i++) {
        kept = argument;
        if (is_first)
            __atomic_fetch_add(&kept->in, 1, __ATOMIC_RELAXED);
        else
            __atomic_fetch_add(&kept->out, 1, __ATOMIC_RELAXED);
    }
    return NULL;
}

int main(int count, char **arguments)
{
    (void)arguments;
    struct meter *meter = aligned_alloc(64, 64);
    pthread_t in, out;
    pthread_barrier_init(&start, NULL, 2);
    pthread_create(&in, NULL, count > 1 ? count_through_memory : count_in, meter);
    pthread_create(&out, NULL, count > 1 ? count_through_memory : count_out, meter);
    pthread_join(in, NULL);
    pthread_join(out, NULL);
    _exit(0);
}
