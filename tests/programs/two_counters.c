/* Two threads count in neighbouring globals. Short enough to trace one instruction at a time. */
#include <pthread.h>

#ifndef ALIGNMENT
#define ALIGNMENT 8
#endif

#ifndef ROUNDS
#define ROUNDS 1500
#endif

_Alignas(64) volatile long produced = 1;
_Alignas(ALIGNMENT) volatile long consumed = 1;

__attribute__((noinline)) static void produce(void)
{
    produced++;
}

static void *producer(void *unused)
{
    for (int i = 0; i < ROUNDS; i++)
        produce();
    return unused;
}

static void *consumer(void *unused)
{
    for (int i = 0; i < 2 * ROUNDS; i++)
        consumed++;
    return unused;
}

int main(void)
{
    pthread_t thread;
    if (pthread_create(&thread, 0, consumer, 0) != 0)
        return 1;
    producer(0);
    return pthread_join(thread, 0);
}
