/* One thread counts in a thread-local variable, which another keeps reading. "first": main counts.
 */
#include <pthread.h>
#include <string.h>

static _Thread_local volatile long own;
static _Alignas(64) volatile long *volatile published;
static volatile int is_done;

static void *count(void *unused)
{
    published = &own;
    while (!is_done)
        __atomic_fetch_add(&own, 1, __ATOMIC_SEQ_CST);
    return unused;
}

static void *watch(void *unused)
{
    while (!published)
        continue;
    volatile long *other = published;
    while (*other < 10000000)
        continue;
    is_done = 1;
    return unused;
}

int main(int argc, char **argv)
{
    int first_counts = argc > 1 && strcmp(argv[1], "first") == 0;
    pthread_t second;
    if (pthread_create(&second, NULL, first_counts ? watch : count, NULL) != 0)
        return 1;
    (first_counts ? count : watch)(NULL);
    return pthread_join(second, NULL);
}
