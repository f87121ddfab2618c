/* Partial sums, which the compiler moves into a function of its own. */
#include <omp.h>
#include <stdlib.h>

#include "expect.h"

APART void scenarios(double *sums, int count)
{
#pragma omp parallel num_threads(1)
    for (int i = 0; i < count; i++) {
        sums[omp_get_thread_num() + 1] += i;
        __asm__ volatile("" ::: "memory");
    }
}

int main(int argc, char **argv)
{
    double *sums = calloc(4, sizeof *sums);
    (void)argv;
    scenarios(sums, 1);
    EXPECT(sums[1], "sums[]");
    start_stepping();
    scenarios(sums, argc + 1);
    return 0;
}
