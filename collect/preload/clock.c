#include "clock.h"

#include <time.h>

#include "linkage.h"

enum {
    LONGEST_REACH = 1 << 20,
    SLOWEST_READING = 2000, /* in ticks; a slower one was interrupted */
};

uint64_t monotonic_time(void)
{
    struct timespec now;
    IN_LIBC(clock_gettime)(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint64_t quick_clock_set(struct quick_clock *clock)
{
    uint64_t before = counter_ticks();
    clock->time = monotonic_time();
    uint64_t taken = counter_ticks() - before;
    clock->ticks = before + taken / 2;
    clock->reach = 0;
    if (taken > SLOWEST_READING)
        return clock->time;
    if (!clock->first_time || clock->ticks <= clock->first_ticks) {
        clock->first_ticks = clock->ticks;
        clock->first_time = clock->time;
        return clock->time;
    }
    /* Reaching only a part of the way measured keeps the error below that of one reading. */
    uint64_t measured = clock->ticks - clock->first_ticks;
    clock->rate = (uint64_t)((double)(clock->time - clock->first_time) * 0x1p32 / (double)measured);
    clock->reach = measured / 8 < LONGEST_REACH ? measured / 8 : LONGEST_REACH;
    return clock->time;
}
