/*
 * The functions that the tracker's own hide. They are read from the symbol tables of what is
 * loaded, because dlsym may allocate, and discards the message that dlerror holds for the program.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define ALWAYS_INLINE __attribute__((always_inline)) static inline
#define EXPORTED __attribute__((visibility("default")))

/* clang-format off */
#define C_HOOKS(X) \
    X(malloc) X(calloc) X(free) X(realloc) X(reallocarray) X(posix_memalign) X(aligned_alloc) \
    X(memalign) X(valloc) X(pvalloc) X(mmap) X(mmap64) X(munmap) X(mremap) X(fork) \
    X(close) X(close_range) X(closefrom) \
    X(execve) X(execv) X(execvp) X(execvpe) X(execl) X(execle) X(execlp) X(fexecve) X(execveat) \
    X(posix_spawn) X(posix_spawnp) X(system) X(popen) X(__asan_default_options)
#define NEW_HOOKS(X) \
    X(_Znwm) X(_Znam) X(_ZnwmRKSt9nothrow_t) X(_ZnamRKSt9nothrow_t) \
    X(_ZnwmSt11align_val_t) X(_ZnamSt11align_val_t) \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t) X(_ZnamSt11align_val_tRKSt9nothrow_t)
#define DELETE_HOOKS(X) \
    X(_ZdlPv) X(_ZdaPv) X(_ZdlPvm) X(_ZdaPvm) X(_ZdlPvRKSt9nothrow_t) X(_ZdaPvRKSt9nothrow_t) \
    X(_ZdlPvSt11align_val_t) X(_ZdaPvSt11align_val_t) \
    X(_ZdlPvmSt11align_val_t) X(_ZdaPvmSt11align_val_t) \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t) X(_ZdaPvSt11align_val_tRKSt9nothrow_t)

#define HOOK_NUMBER(name) HOOK_##name,
enum hook {
    C_HOOKS(HOOK_NUMBER) NEW_HOOKS(HOOK_NUMBER) DELETE_HOOKS(HOOK_NUMBER)
    HOOK_clock_gettime, /* not hidden, but a library's stand-in for it would give false times */
    HOOK_COUNT,
};
/* clang-format on */

struct hook_targets {
    void *_Atomic next[HOOK_COUNT]; /* what a call would have reached */
    void *in_libc[HOOK_COUNT];
    /* The size of `next`, if it is a C++ library's operator whose work the hooks on malloc see. */
    uintptr_t standard_size[HOOK_COUNT];
    /* Nothing replaces any operator, so a plain new is a malloc and each delete a free. */
    bool operators_are_standard;
    const char *own_path;
    bool has_sanitizer;
    atomic_bool is_known;
};

extern struct hook_targets linkage __attribute__((visibility("hidden")));

/* Fills `linkage` if need be, and gives the function, or NULL. Keeps errno. */
void *linkage_find(enum hook hook);
/* Whether the address is in one of the standard operators new. */
bool linkage_is_in_standard_new(uintptr_t address);

ALWAYS_INLINE void *next_function(enum hook hook)
{
    void *function = atomic_load_explicit(&linkage.next[hook], memory_order_acquire);
    return __builtin_expect(function != 0, 1) ? function : linkage_find(hook);
}

#define NEXT(name) ((__typeof__(&(name)))next_function(HOOK_##name))
#define IN_LIBC(name) ((__typeof__(&(name)))linkage.in_libc[HOOK_##name])
