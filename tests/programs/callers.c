/* callers CASE: two threads fight inside a helper or the C library, reached from several places. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Keeps a function whole, and its last call from becoming a jump. */
#define FUNCTION __attribute__((noinline)) static void
#define AND_RETURN() __asm__ volatile("")

static _Alignas(128) long total;
static _Alignas(128) pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Alignas(128) long *counts[2];
static _Alignas(128) void (*step)(long me);
static FILE *sink;

FUNCTION helper(long me)
{
    __atomic_fetch_add(&total, me + 1, __ATOMIC_SEQ_CST);
}

FUNCTION locked(long me)
{
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    __asm__ volatile("" : : "r"(me));
}

FUNCTION dice(long me)
{
    __asm__ volatile("" : : "r"(rand() + me));
}

FUNCTION logged(long me)
{
    fputs(me ? "one" : "other", sink);
    AND_RETURN();
}

FUNCTION blocks(long me)
{
    __atomic_fetch_add(counts[me], 1, __ATOMIC_SEQ_CST);
}

FUNCTION often(long me)
{
    for (int i = 0; i < 9000; i++)
        step(me);
    AND_RETURN();
}

FUNCTION seldom(long me)
{
    for (int i = 0; i < 3000; i++)
        step(me);
    AND_RETURN();
}

static void *serve(void *me)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 2; clock() < end;) {
        often((long)me);
        seldom((long)me);
    }
    return NULL;
}

__attribute__((noinline)) static void *zeroed(size_t size)
{
    void *block = calloc(1, size);
    if (!block)
        abort();
    return block;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*step)(long me);
    } cases[] = {
        {"helper", helper}, {"locked", locked}, {"dice", dice},
        {"logged", logged}, {"blocks", blocks},
    };
    for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; i++)
        step = strcmp(argv[1], cases[i].name) == 0 ? cases[i].step : step;
    for (int i = 0; i < 8 && (i < 2 || (size_t)counts[0] / 64 != (size_t)counts[1] / 64); i++)
        counts[i % 2] = zeroed(sizeof(long)); /* the site */
    pthread_t other;
    sink = fopen("/dev/null", "w");
    if (!step || !sink || pthread_create(&other, NULL, serve, (void *)1))
        return 2;
    serve(NULL);
    return pthread_join(other, NULL);
}
