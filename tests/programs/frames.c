/*
 * Spends its time in known functions. Built without frame pointers on x86-64, one of them points
 * the frame register at a list of callbacks, which the kernel takes for a chain of callers.
 */
#include <time.h>

#define FUNCTION __attribute__((noinline)) void

static volatile long sink;

struct callback {
    const struct callback *next;
    void (*run)(void);
};

FUNCTION never_called(void)
{
    sink = 1;
}

FUNCTION spin(void)
{
    for (int i = 0; i < 20000; i++)
        sink += sink % 7;
}

FUNCTION often(void)
{
#ifdef MISLEADS
    static const struct callback second = {0, never_called}, first = {&second, never_called};
    __asm__ volatile("mov %0, %%rbp" : : "r"(&first) : "rbp");
#endif
    spin();
    spin();
    sink++;
}

FUNCTION seldom(void)
{
    spin();
    sink++;
}

int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 4) {
        often();
        seldom();
    }
    return 0;
}
