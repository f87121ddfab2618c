/*
 * A program says what each address should be called, then runs scenarios(), in which
 * name_accesses steps through every instruction. "a|b" allows either name.
 */
#pragma once

#include <signal.h>
#include <stdio.h>

#define EXPECT(lvalue, name)                                                                       \
    printf("expect\t%p\t%zu\t%s\n", (void *)&(lvalue), sizeof(lvalue), name)

/* Keeps a function whole, and its callers ignorant of what it does. */
#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif

static inline void start_stepping(void)
{
    char line[4096];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (maps && fgets(line, sizeof line, maps))
        printf("map\t%s", line);
    fflush(stdout);
    raise(SIGWINCH);
}
