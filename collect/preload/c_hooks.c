/* The C library's ways to get and return memory. Each passes the call on to the one it hides. */
#undef _FILE_OFFSET_BITS /* which would rename mmap */
#include <malloc.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tracker.h"

static size_t product(size_t count, size_t size)
{
    size_t total;
    return __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total;
}

EXPORTED void *malloc(size_t size)
{
    struct tracked_thread *thread = track_enter();
    return track_allocated(thread, NEXT(malloc)(size), size);
}

EXPORTED void *calloc(size_t count, size_t size)
{
    struct tracked_thread *thread = track_enter();
    return track_allocated(thread, NEXT(calloc)(count, size), product(count, size));
}

EXPORTED void free(void *block)
{
    track_freeing(block);
}

/* Without a new block the old one lives on, unless it was shrunk to nothing. */
ALWAYS_INLINE void *reallocated(struct tracked_thread *thread, uint64_t moment, const void *old,
                                void *block, size_t size)
{
    if (block || !size)
        track_end(thread, moment, HEAP_FREE, old, 0);
    return track_allocated(thread, block, size);
}

EXPORTED void *realloc(void *block, size_t size)
{
    struct tracked_thread *thread = track_enter();
    uint64_t moment = block ? track_moment(thread, HEAP_FREE) : 0;
    return reallocated(thread, moment, block, NEXT(realloc)(block, size), size);
}

EXPORTED void *reallocarray(void *block, size_t count, size_t size)
{
    struct tracked_thread *thread = track_enter();
    uint64_t moment = block ? track_moment(thread, HEAP_FREE) : 0;
    return reallocated(thread, moment, block, NEXT(reallocarray)(block, count, size),
                       product(count, size));
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size)
{
    struct tracked_thread *thread = track_enter();
    int status = NEXT(posix_memalign)(block, alignment, size);
    track_allocated(thread, status == 0 ? *block : NULL, size);
    return status;
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    struct tracked_thread *thread = track_enter();
    return track_allocated(thread, NEXT(aligned_alloc)(alignment, size), size);
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    struct tracked_thread *thread = track_enter();
    return track_allocated(thread, NEXT(memalign)(alignment, size), size);
}

EXPORTED void *valloc(size_t size)
{
    struct tracked_thread *thread = track_enter();
    return track_allocated(thread, NEXT(valloc)(size), size);
}

EXPORTED void *pvalloc(size_t size)
{
    struct tracked_thread *thread = track_enter();
    return track_allocated(thread, NEXT(pvalloc)(size), size);
}

ALWAYS_INLINE void *mapped(struct tracked_thread *thread, void *address, size_t size)
{
    if (thread && address != MAP_FAILED)
        track_mapping(thread, address, size, __builtin_return_address(0));
    track_leave(thread);
    return address;
}

EXPORTED void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    struct tracked_thread *thread = track_enter();
    return mapped(thread, NEXT(mmap)(address, size, protection, flags, fd, offset), size);
}

EXPORTED void *mmap64(void *address, size_t size, int protection, int flags, int fd, off64_t offset)
{
    struct tracked_thread *thread = track_enter();
    return mapped(thread, NEXT(mmap64)(address, size, protection, flags, fd, offset), size);
}

EXPORTED int munmap(void *address, size_t size)
{
    struct tracked_thread *thread = track_enter();
    uint64_t moment = track_moment(thread, HEAP_UNMAP);
    int status = NEXT(munmap)(address, size);
    if (status == 0)
        track_end(thread, moment, HEAP_UNMAP, address, size);
    track_leave(thread);
    return status;
}

EXPORTED void *mremap(void *address, size_t old_size, size_t size, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    void *target = flags & ~MREMAP_MAYMOVE ? va_arg(arguments, void *) : NULL;
    va_end(arguments);
    struct tracked_thread *thread = track_enter();
    uint64_t moment = track_moment(thread, HEAP_UNMAP);
    void *moved = NEXT(mremap)(address, old_size, size, flags, target);
    if (moved != MAP_FAILED)
        track_end(thread, moment, HEAP_UNMAP, address, old_size);
    return mapped(thread, moved, size);
}

/* What the child inherits depends on which entries come after the fork, so the next needs a time.
 */
EXPORTED pid_t fork(void)
{
    pid_t pid = NEXT(fork)();
    struct tracked_thread *thread = pid > 0 ? this_thread() : NULL;
    if (thread)
        thread->unread = 0;
    return pid;
}
