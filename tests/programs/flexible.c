/* Two threads update neighbouring elements of a flexible array member. */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

struct ring {
    long head, tail;
    _Atomic long slots[];
};

static struct ring *shared;

__attribute__((noinline)) static void bump(struct ring *ring, size_t me)
{
    for (int i = 0; i < 100000; i++)
        ring->slots[me]++;
}

static void *work(void *is_second)
{
    while (clock() < CLOCKS_PER_SEC / 3)
        bump(shared, is_second != NULL);
    return NULL;
}

int main(void)
{
    pthread_t thread;
    shared = calloc(1, sizeof *shared + 6 * sizeof(long));
    if (!shared || pthread_create(&thread, NULL, work, &thread) != 0)
        return 1;
    work(NULL);
    return pthread_join(thread, NULL);
}
