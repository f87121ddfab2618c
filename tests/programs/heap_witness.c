/* Preloaded after the tracker, or without it: appends each call that reaches it to $WITNESS_LOG. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

/* libc's headers would declare the functions below with parameter names of their own. */
int sprintf(char *to, const char *format, ...);

static char text[1 << 26];
static size_t length;

static void *note(char call, size_t size, void *block)
{
    if (length < sizeof text - 64)
        length +=
            (size_t)sprintf(text + length, "%c %zu %zx\n", call, size, (uintptr_t)block % 4096);
    return block;
}

#define NEXT(name)                                                                                 \
    static __typeof__(&(name)) next;                                                               \
    next = next ? next : (__typeof__(&(name)))dlsym(RTLD_NEXT, #name)

void *malloc(size_t size)
{
    NEXT(malloc);
    return note('m', size, next(size));
}

void *calloc(size_t count, size_t size)
{
    NEXT(calloc);
    return note('c', count * size, next(count, size));
}

void *realloc(void *block, size_t size)
{
    NEXT(realloc);
    return note('r', size, next(block, size));
}

void free(void *block)
{
    NEXT(free);
    next(note('f', 0, block));
}

/* A random seed would make any two runs differ. */
void *fopen64(const char *path, const char *mode)
{
    NEXT(fopen64);
    return next(strcmp(path, "/dev/urandom") == 0 ? "/dev/zero" : path, mode);
}

__attribute__((destructor)) static void testify(void)
{
    /* A shell has a getenv of its own, which is gone by now. */
    for (char **entry = environ; *entry; entry++)
        if (strncmp(*entry, "WITNESS_LOG=", 12) == 0 &&
            write(open(*entry + 12, O_WRONLY | O_CREAT | O_APPEND, 0600), text, length) < 0)
            _exit(1);
}
