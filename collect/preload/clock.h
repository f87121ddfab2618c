/* CLOCK_MONOTONIC at a fraction of its price: read now and then, and carried on by the counter. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* One thread's. All zeros is a new one. */
struct quick_clock {
    uint64_t first_ticks, first_time;
    uint64_t ticks, time; /* at the last true reading */
    uint64_t reach;       /* how many ticks that reading is good for */
    uint64_t rate;        /* nanoseconds per 2^32 ticks */
};

static inline uint64_t counter_ticks(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#else
    return 0;
#endif
}

uint64_t monotonic_time(void);
uint64_t quick_clock_set(struct quick_clock *clock);

__attribute__((always_inline)) static inline uint64_t quick_clock_read(struct quick_clock *clock)
{
    uint64_t passed = counter_ticks() - clock->ticks;
    return passed < clock->reach ? clock->time + (passed * clock->rate >> 32)
                                 : quick_clock_set(clock);
}
