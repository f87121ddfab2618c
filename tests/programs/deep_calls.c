/* Spends its time below three large frames, for as many milliseconds of CPU time as asked. */
#include <stdlib.h>
#include <time.h>

volatile long total;

#define CALLS(name, callee)                                                                        \
    __attribute__((noinline)) void name(void)                                                      \
    {                                                                                              \
        volatile char frame[600];                                                                  \
        frame[0] = 1;                                                                              \
        callee();                                                                                  \
        total += frame[0];                                                                         \
    }

__attribute__((noinline)) void count(void)
{
    for (int i = 0; i < 1000000; i++)
        total++;
}

CALLS(inner, count)
CALLS(middle, inner)
CALLS(outer, middle)

int main(int words, char **word)
{
    while (words > 1 && clock() < strtol(word[1], NULL, 10) * (CLOCKS_PER_SEC / 1000))
        outer();
    return 0;
}
