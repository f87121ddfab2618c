/* Preloaded with SHRINK="N PATH", cuts that file in half just before the Nth read of it. */
#define _GNU_SOURCE
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static void before_read(int fd)
{
    static atomic_long reads;
    char *rest;
    long nth = strtol(getenv("SHRINK"), &rest, 10);
    struct stat victim, opened;
    if (stat(rest + 1, &victim) == 0 && fstat(fd, &opened) == 0 && victim.st_ino == opened.st_ino &&
        victim.st_dev == opened.st_dev && ++reads == nth && truncate(rest + 1, victim.st_size / 2))
        abort();
}

ssize_t pread64(int fd, void *buf, size_t nbytes, off64_t offset)
{
    before_read(fd);
    return syscall(SYS_pread64, fd, buf, nbytes, offset);
}

ssize_t pread(int fd, void *buf, size_t nbytes, off_t offset)
{
    return pread64(fd, buf, nbytes, offset);
}

ssize_t read(int fd, void *buf, size_t nbytes)
{
    before_read(fd);
    return syscall(SYS_read, fd, buf, nbytes);
}
