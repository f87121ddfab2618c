/* Each worker adds up in its own slot of one heap array, and the slots are smaller than a line. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    WORKERS = 2,
};

struct totals {
    long limit;
    volatile long odd;
    volatile long sum;
};

static void *add_up(void *slot)
{
    struct totals *totals = slot;
    for (long i = 0, limit = totals->limit; i < limit; i++) {
        totals->sum += i & 0xff;
        totals->odd += i & 1;
    }
    return NULL;
}

int main(int count, char **arguments)
{
    pthread_t workers[WORKERS];
    struct totals *all = aligned_alloc(64, (WORKERS * sizeof *all + 63) / 64 * 64);
    if (!all)
        return 1;
    memset(all, 0, WORKERS * sizeof *all);
    for (int i = 0; i < WORKERS; i++) {
        all[i].limit = count > 1 ? strtol(arguments[1], NULL, 10) : 400000000;
        if (pthread_create(&workers[i], NULL, add_up, &all[i]))
            return 1;
    }
    for (int i = 0; i < WORKERS; i++) {
        pthread_join(workers[i], NULL);
        fprintf(stderr, "worker %d: sum %ld, odd %ld\n", i, all[i].sum, all[i].odd);
    }
    free(all);
    return 0;
}
