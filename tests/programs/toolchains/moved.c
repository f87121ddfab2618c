/* Copies its code to anonymous memory in the same place, as loaders for huge pages do. */
#define _GNU_SOURCE
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum {
    PAGE = 4096
};

static volatile long turns;

__attribute__((section("hot"), aligned(PAGE), noinline)) static void spin(void)
{
    for (int i = 0; i < 1000000; i++)
        turns++;
}

int run(void)
{
    void *code = (void *)spin;
    void *copy = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, code, PAGE);
    if (mprotect(copy, PAGE, PROT_READ | PROT_EXEC) != 0 ||
        mremap(copy, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, code) != code)
        return 1;
    while (clock() < CLOCKS_PER_SEC / 3)
        spin();
    return 0;
}
