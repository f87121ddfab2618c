// With PLUGIN, a library that has an operator new of its own; without, a C program that loads it.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef PLUGIN
static int calls;

void *operator new(size_t size)
{
    calls++;
    return aligned_alloc(64, (size + 63) / 64 * 64);
}

void operator delete(void *block) noexcept
{
    free(block);
}

extern "C" void work()
{
    long *volatile one = new long, *volatile many = new long[3];
    printf("%d calls, at %zu and %zu\n", calls, (size_t)one % 64, (size_t)many % 64);
}
#else
int main(int count, char **arguments)
{
    ((void (*)(void))dlsym(dlopen(arguments[count - 1], RTLD_LAZY), "work"))();
}
#endif
