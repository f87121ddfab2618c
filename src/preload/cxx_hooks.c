/*
 * C++'s operator new and delete, by their mangled names. The standard library's call malloc and
 * free, but those of jemalloc, tcmalloc and their like do not. An exception may pass through the
 * call to the hidden operator, so the thread is not marked busy during it.
 */
#include <dlfcn.h>
#include <stdlib.h>

#include "tracker.h"

enum form {
    PLAIN = 0,
    ALIGNED = 1, /* the second argument is the alignment */
    NOTHROW = 2,
};

/* No form has more than three arguments, and each travels in a register of its own. */
typedef void *new_function(size_t size, size_t second, size_t third);
typedef void delete_function(void *block, size_t second, size_t third);

/* A C program that loads C++ code privately has no operator that we could find by its place. */
__attribute__((noinline)) static void *new_from_malloc(const char *name, enum form form,
                                                       size_t size, size_t second, size_t third)
{
    static const char *const libraries[] = {"libstdc++.so.6", "libc++.so.1"};
    void *block = NULL;
    size_t least = size ? size : 1;
    if (!(form & ALIGNED))
        block = malloc(least);
    else if (posix_memalign(&block, second < sizeof block ? sizeof block : second, least) != 0)
        block = NULL;
    if (block)
        return block;
    /* Only the real one can run the new-handler and throw. */
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++) {
        void *library = dlopen(libraries[i], RTLD_LAZY | RTLD_NOLOAD);
        new_function *real = library ? (new_function *)dlsym(library, name) : NULL;
        if (real)
            return real(size, second, third);
    }
    if (!(form & NOTHROW))
        abort();
    return NULL;
}

static inline void *run_new(void *_Atomic *cache, const char *name, enum form form, size_t size,
                            size_t second, size_t third)
{
    new_function *next = (new_function *)hidden_function(cache, name);
    this_thread.last_allocated = NULL;
    void *block =
        next ? next(size, second, third) : new_from_malloc(name, form, size, second, third);
    if (block && block != this_thread.last_allocated && track_enter()) {
        track(HEAP_ALLOCATE, block, size);
        this_thread.last_allocated = block;
        track_leave(true);
    }
    return block;
}

static inline void run_delete(void *_Atomic *cache, const char *name, void *block, size_t second,
                              size_t third)
{
    delete_function *next = (delete_function *)hidden_function(cache, name);
    if (block && block != this_thread.being_deleted && track_enter()) {
        track(HEAP_FREE, block, 0);
        track_leave(true);
    }
    this_thread.being_deleted = block;
    if (next)
        next(block, second, third);
    else
        free(block);
    this_thread.being_deleted = NULL;
}

#define NEW(name, form)                                                                            \
    EXPORTED new_function name;                                                                    \
    void *name(size_t size, size_t second, size_t third)                                           \
    {                                                                                              \
        static void *_Atomic cache;                                                                \
        return run_new(&cache, #name, form, size, second, third);                                  \
    }

#define DELETE(name)                                                                               \
    EXPORTED delete_function name;                                                                 \
    void name(void *block, size_t second, size_t third)                                            \
    {                                                                                              \
        static void *_Atomic cache;                                                                \
        run_delete(&cache, #name, block, second, third);                                           \
    }

NEW(_Znwm, PLAIN)
NEW(_Znam, PLAIN)
NEW(_ZnwmRKSt9nothrow_t, NOTHROW)
NEW(_ZnamRKSt9nothrow_t, NOTHROW)
NEW(_ZnwmSt11align_val_t, ALIGNED)
NEW(_ZnamSt11align_val_t, ALIGNED)
NEW(_ZnwmSt11align_val_tRKSt9nothrow_t, ALIGNED | NOTHROW)
NEW(_ZnamSt11align_val_tRKSt9nothrow_t, ALIGNED | NOTHROW)

DELETE(_ZdlPv)
DELETE(_ZdaPv)
DELETE(_ZdlPvm)
DELETE(_ZdaPvm)
DELETE(_ZdlPvRKSt9nothrow_t)
DELETE(_ZdaPvRKSt9nothrow_t)
DELETE(_ZdlPvSt11align_val_t)
DELETE(_ZdaPvSt11align_val_t)
DELETE(_ZdlPvmSt11align_val_t)
DELETE(_ZdaPvmSt11align_val_t)
DELETE(_ZdlPvSt11align_val_tRKSt9nothrow_t)
DELETE(_ZdaPvSt11align_val_tRKSt9nothrow_t)
