/*
 * Control flow of every kind, for step_pt: recursion deeper than the CPU's return stack, indirect
 * calls, a jump table, longjmp, the vDSO, a library mapped midway, PTWRITE and transactions.
 * With an argument, only the computing part runs.
 */
#include <dlfcn.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static volatile uint64_t sink;
static jmp_buf escape;

static __attribute__((noinline)) uint64_t descend(unsigned depth)
{
    if (!depth)
        return sink;
    uint64_t below = descend(depth - 1);
    sink = below;
    return below + depth;
}

static __attribute__((noinline)) uint64_t choose(uint64_t value)
{
    switch (value % 7) {
    case 0:
        return value * 3 + sink;
    case 1:
        return descend(2);
    case 2:
        return sink ^ value;
    case 3:
        return sink++;
    case 4:
        return value / (sink | 1);
    case 5:
        return value << (sink & 7);
    default:
        return 1;
    }
}

static int ascending(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static __attribute__((noinline)) void compute(void)
{
    int values[30];
    uint64_t state = 1;
    for (int i = 0; i < 150; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        values[i % 30] = (int)(choose(state >> 33) % 1000);
    }
    qsort(values, 30, sizeof *values, ascending);
    sink = descend(80) + (uint64_t)values[7];
}

static __attribute__((noinline)) void leave(void)
{
    longjmp(escape, 1);
}

static __attribute__((noinline)) void use_rare_instructions(void)
{
    for (uint64_t i = 1; i < 20; i++)
        __asm__ volatile("ptwrite %0" : : "a"(i * 0x1010101));
    __asm__ volatile("xbegin 1f; nop; jmp 2f; 2: xend; 1: nop" : : : "rax");
    __asm__ volatile("xbegin 1f; nop; xabort $1; nop; 1: nop" : : : "rax");
}

int main(int count, char **arguments)
{
    (void)arguments;
    __asm__ volatile("int3");
    compute();
    if (count > 1)
        _exit(0);
    if (!setjmp(escape))
        leave();
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    use_rare_instructions();
    void *library = dlopen("libdl.so.2", RTLD_LAZY);
    compute();
    _exit(!library);
}
