/*
 * C++'s operator new and delete, by their mangled names. The standard library's call malloc and
 * free, but those of jemalloc, tcmalloc and their like do not. An exception may pass through the
 * call to the hidden operator, so the thread is not marked busy during it.
 */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "tracker.h"

enum form {
    PLAIN = 0,
    ALIGNED = 1, /* the second argument is the alignment */
    NOTHROW = 2,
};

/* No form has more than three arguments, and each travels in a register of its own. */
typedef void *new_function(size_t size, size_t second, size_t third);
typedef void delete_function(void *block, size_t second, size_t third);

static const char *const standard_libraries[] = {"libstdc++.so.6", "libc++.so.1", "libc++abi.so.1"};

static bool lies_in(const void *function, const char *library)
{
    Dl_info info;
    return dladdr(function, &info) && info.dli_fname && strstr(info.dli_fname, library);
}

/* The standard library's operators call these, which a program may have replaced. */
static bool program_replaces_operators(void)
{
    static const char *const names[] = {"malloc",
                                        "free",
                                        "_Znwm",
                                        "_Znam",
                                        "_ZdlPv",
                                        "_ZdaPv",
                                        "_ZnwmSt11align_val_t",
                                        "_ZnamSt11align_val_t",
                                        "_ZdlPvSt11align_val_t",
                                        "_ZdaPvSt11align_val_t"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (!lies_in(dlsym(RTLD_DEFAULT, names[i]), "libauxc2c-heap"))
            return true;
    return false;
}

/* Leaves in `cache` the operator to call, or the cache's own address if malloc and free will do. */
__attribute__((noinline)) static void *choose_operator(void *_Atomic *cache, const char *name)
{
    bool outermost = track_enter();
    void *next = hidden_function(name);
    for (size_t i = 0; next && i < sizeof standard_libraries / sizeof *standard_libraries; i++)
        if (lies_in(next, standard_libraries[i]) && !program_replaces_operators())
            next = NULL;
    track_leave(outermost);
    next = next ? next : (void *)cache;
    atomic_store(cache, next);
    return next;
}

static inline void *operator_to_call(void *_Atomic *cache, const char *name)
{
    void *next = atomic_load_explicit(cache, memory_order_relaxed);
    next = next ? next : choose_operator(cache, name);
    return next == (void *)cache ? NULL : next;
}

/* Only the real operator can run the new-handler and throw. It may have been loaded privately. */
__attribute__((noinline)) static void *fail_new(const char *name, enum form form, size_t size,
                                                size_t second, size_t third)
{
    for (size_t i = 0; i < sizeof standard_libraries / sizeof *standard_libraries; i++) {
        void *library = dlopen(standard_libraries[i], RTLD_LAZY | RTLD_NOLOAD);
        new_function *real = library ? (new_function *)dlsym(library, name) : NULL;
        if (real)
            return real(size, second, third);
    }
    if (!(form & NOTHROW))
        abort();
    return NULL;
}

static inline void *allocate(enum form form, size_t size, size_t alignment)
{
    size = size ? size : 1;
    if (!(form & ALIGNED))
        return malloc(size);
    void *block;
    alignment = alignment < sizeof block ? sizeof block : alignment;
    return posix_memalign(&block, alignment, size) == 0 ? block : NULL;
}

ALWAYS_INLINE void *run_new(void *_Atomic *cache, const char *name, enum form form, size_t size,
                            size_t second, size_t third)
{
    new_function *next = (new_function *)operator_to_call(cache, name);
    void *block;
    bool outermost;
    if (next) {
        this_thread.last_allocated = NULL;
        block = next(size, second, third);
        if (!block || block == this_thread.last_allocated)
            return block;
        outermost = track_enter();
    } else {
        outermost = track_enter();
        block = allocate(form, size, second);
    }
    track_allocated(outermost, block, size);
    return block ? block : fail_new(name, form, size, second, third);
}

ALWAYS_INLINE void run_delete(void *_Atomic *cache, const char *name, void *block, size_t second,
                              size_t third)
{
    delete_function *next = (delete_function *)operator_to_call(cache, name);
    if (!next) {
        free(block);
        return;
    }
    if (block && block != this_thread.being_deleted && track_enter()) {
        track_free(block);
        track_leave(true);
    }
    this_thread.being_deleted = block;
    next(block, second, third);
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
