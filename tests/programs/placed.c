/* Something in each segment, for tests that look things up by address. */
#include <stdlib.h>

#ifndef FIELD
#define FIELD received
#endif

struct tally {
    long sent, FIELD;
};

const char constant[32] = "read only";
_Alignas(64) struct tally tally = {1, 2};
char zeroed[1 << 20];

__attribute__((noinline)) static long bump(long by)
{
    return tally.FIELD += by + constant[by] + zeroed[by];
}

int main(int argc, char **argv)
{
    for (long i = argc > 1 ? strtol(argv[1], NULL, 10) : 0; i > 0; i--)
        bump(argc);
    return 0;
}
