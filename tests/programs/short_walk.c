/* A few hundred instructions on two threads, with every kind of branch: a seed for the fuzzers. */
#include <pthread.h>

struct {
    volatile long left, right;
} tally;

__attribute__((noinline)) static void count_left(long i)
{
    tally.left += i;
}

__attribute__((noinline)) static void count_right(long i)
{
    __atomic_fetch_add(&tally.right, i, __ATOMIC_RELAXED);
}

static void (*volatile counters[])(long) = {count_left, count_right};

static void *walk(void *side)
{
    for (long i = 0; i < 40; i++) {
        counters[side != NULL](i);
#ifdef STEPPED
        if (i % 8 == 0)
            __asm__ volatile("ptwrite %0" : : "a"(&tally));
#endif
    }
    return NULL;
}

int main(void)
{
    pthread_t other;
#ifdef STEPPED
    __asm__ volatile("int3");
#endif
    pthread_create(&other, NULL, walk, &other);
    walk(NULL);
    return pthread_join(other, NULL);
}
