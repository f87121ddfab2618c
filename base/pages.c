#include "base/pages.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    HUGE_PAGE = 2 << 20,
};

/*
 * calloc's pages fault twice when they are read before they are written, and the second fault
 * interrupts every other worker.
 */
void *pages_zeroed(size_t size)
{
    void *pages;
    if (posix_memalign(&pages, size < HUGE_PAGE ? sizeof pages : HUGE_PAGE, size))
        return NULL;
    if (size >= HUGE_PAGE)
        (void)madvise(pages, size, MADV_HUGEPAGE);
    return memset(pages, 0, size);
}
