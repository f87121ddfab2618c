/*
 * Two threads count side by side, for step_pt. The argument says where: "globals" in neighbouring
 * globals, "padded" in globals a line apart, "heap" in one allocation, announced with PTWRITE.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    ROUNDS = 600,
};

/* Compile with -fno-toplevel-reorder. */
_Alignas(64) volatile long apples = 1;
volatile long pears = 1;
_Alignas(64) volatile long plums = 1;
_Alignas(64) volatile int arrivals = 1;

static void meet(void)
{
    __atomic_add_fetch(&arrivals, 1, __ATOMIC_RELAXED);
    while (arrivals < 3)
        continue;
}

static void *count_apples(void *unused)
{
    meet();
    for (int i = 0; i < ROUNDS; i++)
        apples++;
    return unused;
}

static void *count_pears(void *unused)
{
    meet();
    for (int i = 0; i < ROUNDS; i++)
        pears++;
    return unused;
}

static void *count_plums(void *unused)
{
    meet();
    for (int i = 0; i < ROUNDS; i++)
        plums++;
    return unused;
}

static void *count_announced(void *counter)
{
    meet();
    for (int i = 0; i < ROUNDS; i++)
        __asm__ volatile("ptwrite %0; lock incq (%0)" : : "a"(counter) : "memory");
    return NULL;
}

int main(int count, char **arguments)
{
    const char *mode = count > 1 ? arguments[1] : "globals";
    int on_heap = strcmp(mode, "heap") == 0, is_padded = strcmp(mode, "padded") == 0;
    long *counters = aligned_alloc(64, 64);
    pthread_t other;
    __asm__ volatile("int3");
    pthread_create(&other, NULL, on_heap ? count_announced : count_apples, counters);
    (on_heap ? count_announced : is_padded ? count_plums : count_pears)(counters + 1);
    pthread_join(other, NULL);
    _exit(0);
}
