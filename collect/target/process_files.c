#include "collect/target/process_files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "collect/target/procfs.h"

int process_root_open(const struct system *system, uint32_t pid)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%u/root", system->procfs, pid);
    int root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root >= 0 || errno != ENOENT)
        return root;
    snprintf(path, sizeof path, "%s/%u/root", system->procfs, procfs_live_thread(system, pid));
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static int open_in_root(int root, const char *path, int flags)
{
    if (root < 0)
        return -1;
    struct open_how how = {.flags = (unsigned)flags | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
    /* Before Linux 5.6, and under older seccomp filters, there is only the plain call. */
    if (fd < 0 && (errno == ENOSYS || errno == EPERM))
        fd = openat(root, path + (*path == '/'), flags | O_CLOEXEC | O_NOFOLLOW);
    return fd;
}

int folder_open_in_root(int root, const char *path)
{
    return open_in_root(root, path, O_PATH | O_DIRECTORY);
}

int file_open_in_root(int root, const char *path)
{
    /* Merely opening a device can have effects, so look at a handle that opens nothing. */
    int handle = open_in_root(root, path, O_PATH);
    if (handle < 0)
        return -1;
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", handle);
    int fd = file_open_regular(link);
    close(handle);
    return fd;
}

static int keep_if(bool wanted, int fd)
{
    if (fd >= 0 && !wanted)
        close(fd);
    return wanted ? fd : -1;
}

int keep_if_mapped(int fd, const struct mmap_record *mapping)
{
    /* Devices are not compared: on btrfs and overlayfs, stat gives one of its own. */
    struct stat status;
    return keep_if(fd >= 0 && fstat(fd, &status) == 0 && status.st_ino == mapping->inode, fd);
}

/* Where the mapping's inode number is missing or is another file system's, the path must do. */
static int keep_if_incomparable(int fd, const struct mmap_record *mapping)
{
    struct stat status;
    return keep_if(fd >= 0 && fstat(fd, &status) == 0 &&
                       status.st_dev != makedev(mapping->major, mapping->minor),
                   fd);
}

int mapped_file_open(const struct system *system, uint32_t pid, const struct mmap_record *mapping)
{
    char link[PATH_MAX];
    int root = process_root_open(system, pid);
    int fd = keep_if_mapped(file_open_in_root(root, mapping->path), mapping);
    if (fd < 0) {
        pid = procfs_live_thread(system, pid);
        snprintf(link, sizeof link, "%s/%u/map_files/%" PRIx64 "-%" PRIx64, system->procfs, pid,
                 mapping->start, mapping->start + mapping->length);
        fd = keep_if_mapped(file_open_regular(link), mapping);
    }
    if (fd < 0) {
        /* Unlike map_files, this needs no privilege. */
        snprintf(link, sizeof link, "%s/%u/exe", system->procfs, pid);
        fd = keep_if_mapped(file_open_regular(link), mapping);
    }
    if (fd < 0)
        fd = keep_if_mapped(file_open_regular(mapping->path), mapping);
    if (fd < 0)
        fd = keep_if_incomparable(file_open_in_root(root, mapping->path), mapping);
    if (root >= 0)
        close(root);
    return fd;
}
