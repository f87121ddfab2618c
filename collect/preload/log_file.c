/* System calls are made directly: libc's wrappers are ours to intercept, or may cancel a thread. */
#include "log_file.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "clock.h"

enum {
    HIGH_DESCRIPTOR = 700, /* out of the way of the numbers that programs count on getting */
};

static struct {
    pthread_once_t once;
    struct heap_log_control *control;
    char path[PATH_MAX];
    atomic_int fd;
    struct stat identity;
} file = {.once = PTHREAD_ONCE_INIT};

static void *map(uint64_t size, int flags, int fd, uint64_t offset)
{
    long address = syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE, flags, fd, offset);
    return address == -1 ? NULL : (void *)address;
}

void *map_private(uint64_t size)
{
    return map(size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

static int open_out_of_the_way(void)
{
    int fd = (int)syscall(SYS_openat, AT_FDCWD, file.path, O_RDWR | O_CLOEXEC);
    int high = fd < 0 ? -1 : (int)syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
    if (high < 0)
        return fd;
    syscall(SYS_close, fd);
    return high;
}

static void open_once(void)
{
    const char *path = secure_getenv(HEAP_LOG_VARIABLE);
    if (!path || strlen(path) >= sizeof file.path)
        return;
    memcpy(file.path, path, strlen(path));
    file.fd = open_out_of_the_way();
    if (file.fd < 0 || fstat(file.fd, &file.identity) != 0 ||
        file.identity.st_size < (off_t)sizeof *file.control)
        return;
    struct heap_log_control *control = map(sizeof *control, MAP_SHARED, file.fd, 0);
    if (control && control->version == HEAP_LOG_VERSION)
        file.control = control;
}

struct heap_log_control *log_file_open(void)
{
    pthread_once(&file.once, open_once);
    return file.control;
}

void log_file_stop(void)
{
    uint64_t running = 0;
    atomic_compare_exchange_strong(&file.control->stopped_at, &running, monotonic_time());
}

static bool is_the_log(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_ino == file.identity.st_ino &&
           status.st_dev == file.identity.st_dev;
}

/* The program may have closed our descriptor, and opened a file of its own under that number. */
static int descriptor(void)
{
    int fd = file.fd;
    if (is_the_log(fd))
        return fd;
    file.fd = fd = open_out_of_the_way();
    return is_the_log(fd) ? fd : -1;
}

static bool write_at(int fd, const void *bytes, uint64_t size, uint64_t offset)
{
    return syscall(SYS_pwrite64, fd, bytes, size, offset) == (long)size;
}

static bool reserve_slot(uint64_t *offset)
{
    *offset = atomic_fetch_add(&file.control->size, file.control->slot_size);
    return *offset + file.control->slot_size <= file.control->size_limit;
}

struct heap_chunk *log_file_map_slot(uint64_t *offset)
{
    static char zeros[16384];
    int fd = descriptor();
    bool ok = reserve_slot(offset);
    /* Writing first meets a full disk here, as an error, and not later as SIGBUS. */
    for (uint64_t done = 0; ok && done < file.control->slot_size; done += sizeof zeros)
        ok = write_at(fd, zeros, sizeof zeros, *offset + done);
    struct heap_chunk *chunk = ok ? map(file.control->slot_size, MAP_SHARED, fd, *offset) : NULL;
    if (!chunk)
        log_file_stop();
    return chunk;
}

void log_file_unmap_slot(struct heap_chunk *chunk)
{
    syscall(SYS_munmap, chunk, (size_t)file.control->slot_size);
}

bool log_file_append(const struct heap_chunk *chunk)
{
    uint64_t offset;
    bool ok =
        reserve_slot(&offset) && write_at(descriptor(), chunk, file.control->slot_size, offset);
    if (!ok)
        log_file_stop();
    return ok;
}
