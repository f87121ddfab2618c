/* The C library's ways to get and return memory. Each passes the call on to the one it hides. */
#undef _FILE_OFFSET_BITS /* which would rename mmap */
#include <errno.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tracker.h"

/* Declares `next` as the hidden definition of `name`. */
#define FIND_NEXT(name)                                                                            \
    static void *_Atomic cache;                                                                    \
    __typeof__(&(name)) next = (__typeof__(&(name)))find_next(&cache, #name)

/* The lookup may itself allocate. It is then served from here, and that memory is never reused. */
static struct {
    _Alignas(max_align_t) char bytes[4096];
    atomic_size_t used;
} early;

static _Thread_local bool looking_up __attribute__((tls_model("initial-exec")));

__attribute__((noinline, cold)) static void *look_up(void *_Atomic *cache, const char *name)
{
    if (looking_up)
        return NULL;
    looking_up = true;
    void *function = hidden_function(name);
    looking_up = false;
    atomic_store(cache, function);
    return function;
}

ALWAYS_INLINE void *find_next(void *_Atomic *cache, const char *name)
{
    void *function = atomic_load_explicit(cache, memory_order_relaxed);
    return function ? function : look_up(cache, name);
}

static void *allocate_early(size_t size)
{
    if (size > sizeof early.bytes)
        return NULL;
    size_t rounded = (size / sizeof(max_align_t) + 1) * sizeof(max_align_t);
    size_t start = atomic_fetch_add(&early.used, rounded);
    return start + rounded <= sizeof early.bytes ? early.bytes + start : NULL;
}

static bool is_early(const void *block)
{
    return (uintptr_t)block - (uintptr_t)early.bytes < sizeof early.bytes;
}

EXPORTED void *malloc(size_t size)
{
    FIND_NEXT(malloc);
    if (!next)
        return allocate_early(size);
    if (!track_enter())
        return next(size); /* cppcheck-suppress CastIntegerToAddressAtReturn */
    return track_allocated(true, next(size), size);
}

EXPORTED void *calloc(size_t count, size_t size)
{
    FIND_NEXT(calloc);
    size_t total;
    if (__builtin_mul_overflow(count, size, &total))
        total = SIZE_MAX;
    if (!next)
        return allocate_early(total);
    bool outermost = track_enter();
    return track_allocated(outermost, next(count, size), total);
}

EXPORTED void free(void *block)
{
    FIND_NEXT(free);
    if (!next || !block || is_early(block))
        return;
    bool outermost = track_enter();
    if (outermost && block != this_thread.being_deleted)
        track_free(block);
    next(block);
    track_leave(outermost);
}

EXPORTED void *realloc(void *block, size_t size)
{
    FIND_NEXT(realloc);
    if (is_early(block) || !next) {
        void *moved = !block || is_early(block) ? malloc(size) : NULL;
        size_t left = block ? (size_t)(early.bytes + sizeof early.bytes - (char *)block) : 0;
        return moved && block ? memmove(moved, block, size < left ? size : left) : moved;
    }
    bool outermost = track_enter();
    /* Should the call fail, the block goes unnamed; logged afterwards, it could end another's. */
    if (outermost && block)
        track_free(block);
    return track_allocated(outermost, next(block, size), size);
}

EXPORTED void *reallocarray(void *block, size_t count, size_t size)
{
    size_t total;
    if (!__builtin_mul_overflow(count, size, &total))
        return realloc(block, total);
    errno = ENOMEM;
    return NULL;
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size)
{
    FIND_NEXT(posix_memalign);
    bool outermost = track_enter();
    int status = next ? next(block, alignment, size) : ENOMEM;
    track_allocated(outermost, status == 0 ? *block : NULL, size);
    return status;
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    FIND_NEXT(aligned_alloc);
    bool outermost = track_enter();
    return track_allocated(outermost, next ? next(alignment, size) : NULL, size);
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    FIND_NEXT(memalign);
    bool outermost = track_enter();
    return track_allocated(outermost, next ? next(alignment, size) : NULL, size);
}

EXPORTED void *valloc(size_t size)
{
    FIND_NEXT(valloc);
    bool outermost = track_enter();
    return track_allocated(outermost, next ? next(size) : NULL, size);
}

EXPORTED void *pvalloc(size_t size)
{
    FIND_NEXT(pvalloc);
    bool outermost = track_enter();
    return track_allocated(outermost, next ? next(size) : NULL, size);
}

static void *mapped(bool outermost, void *address, size_t size)
{
    if (outermost && address != MAP_FAILED)
        track_mapping(HEAP_MAP, address, size);
    track_leave(outermost);
    return address;
}

/*
 * Another allocator maps memory while it holds its locks, and from outside any call of ours. So
 * these look nothing up, which could allocate, and go straight to the kernel as libc's do.
 */
EXPORTED void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    bool outermost = track_enter();
    long result = syscall(SYS_mmap, address, size, protection, flags, fd, offset);
    return mapped(outermost, (void *)result, size);
}

EXPORTED void *mmap64(void *address, size_t size, int protection, int flags, int fd, off64_t offset)
    __attribute__((alias("mmap")));

EXPORTED int munmap(void *address, size_t size)
{
    bool outermost = track_enter();
    if (outermost)
        track_mapping(HEAP_UNMAP, address, size);
    track_leave(outermost);
    return (int)syscall(SYS_munmap, address, size);
}

EXPORTED void *mremap(void *address, size_t old_size, size_t size, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    void *target = flags & MREMAP_FIXED ? va_arg(arguments, void *) : NULL;
    va_end(arguments);
    bool outermost = track_enter();
    if (outermost)
        track_mapping(HEAP_UNMAP, address, old_size);
    long result = syscall(SYS_mremap, address, old_size, size, flags, target);
    return mapped(outermost, (void *)result, size);
}
