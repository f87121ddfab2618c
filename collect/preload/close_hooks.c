/*
 * Daemons and process spawners close every descriptor that they do not know. Ours stay open, since
 * the log has no name to be opened by, and to the program they look as if they had never been.
 */
#include <errno.h>
#include <limits.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "linkage.h"
#include "log_file.h"

/* Older C libraries declare neither. */
EXPORTED int close_range(unsigned first, unsigned last, int flags);
EXPORTED void closefrom(int first);

/* The lowest of our descriptors in the range, or 0. */
static unsigned first_of_ours(unsigned first, unsigned last)
{
    const unsigned ours[] = {(unsigned)log_file.fd, (unsigned)log_file.handover.library.fd};
    unsigned lowest = 0;
    for (size_t i = 0; i < sizeof ours / sizeof *ours; i++)
        if (ours[i] && ours[i] >= first && ours[i] <= last && (!lowest || ours[i] < lowest)) {
            int saved = errno;
            lowest = log_file.control && is_handed_over((int)ours[i]) ? ours[i] : lowest;
            errno = saved;
        }
    return lowest;
}

EXPORTED int close(int fd)
{
    return NEXT(close)(first_of_ours((unsigned)fd, (unsigned)fd) ? -1 : fd);
}

int close_range(unsigned first, unsigned last, int flags)
{
    for (unsigned ours; (ours = first_of_ours(first, last)); first = ours + 1) {
        int status = ours > first ? NEXT(close_range)(first, ours - 1, flags) : 0;
        if (status != 0 || ours == last)
            return status;
    }
    return NEXT(close_range)(first, last, flags);
}

void closefrom(int first)
{
    int saved = errno;
    first = first < 0 ? 0 : first;
    for (int ours; (ours = (int)first_of_ours((unsigned)first, INT_MAX)); first++)
        for (; first < ours; first++)
            syscall(SYS_close, first);
    errno = saved;
    NEXT(closefrom)(first);
}
