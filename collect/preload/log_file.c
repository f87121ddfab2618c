/* System calls are made directly: libc's wrappers are ours to intercept, or may cancel a thread. */
#include "log_file.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "clock.h"
#include "environment.h"

#define DISTANCE_FROM_PROGRAM (UINT64_C(64) << 30)

enum {
    HIGH_DESCRIPTOR = 700, /* out of the way of the numbers that programs count on getting */
    MAPPING_ALIGNMENT = 1 << 16,
};

struct log_file log_file;

/* The program's mappings grow down from its libraries. Ours lie far off, so as not to part them. */
static void *map(uint64_t size, int flags, int fd, uint64_t offset)
{
    static _Atomic uint64_t used;
    uint64_t room = size + MAPPING_ALIGNMENT;
    uint64_t distance = DISTANCE_FROM_PROGRAM + atomic_fetch_add(&used, room) + room;
    uintptr_t own = (uintptr_t)&log_file;
    uintptr_t wish =
        own > distance ? (uintptr_t)(own - distance) & -(uintptr_t)MAPPING_ALIGNMENT : 0;
    long address = syscall(SYS_mmap, wish, size, PROT_READ | PROT_WRITE, flags, fd, offset);
    return address == -1 ? NULL : (void *)address;
}

void *map_private(uint64_t size)
{
    return map(size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

static bool is_open_on(int fd, const struct handed_file *file)
{
    return file->fd && is_handed_file(fd, "", file);
}

bool is_handed_over(int fd)
{
    return is_open_on(fd, &log_file.handover.log) || is_open_on(fd, &log_file.handover.library);
}

/* The program may have closed our descriptor by a bare system call, or put another in its place. */
static int descriptor(void)
{
    const struct heap_handover *handover = &log_file.handover;
    int fd = log_file.fd;
    if (is_open_on(fd, &handover->log))
        return fd;
    struct proc_path path = proc_path_of(handover->recorder, handover->log.fd);
    if (!is_handed_file(AT_FDCWD, path.text, &handover->log))
        return -1;
    fd = (int)syscall(SYS_openat, AT_FDCWD, path.text, O_RDWR | O_CLOEXEC);
    int high = fd < 0 ? -1 : (int)syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
    if (high >= 0)
        syscall(SYS_close, fd);
    fd = high >= 0 ? high : fd;
    log_file.fd = fd;
    return fd;
}

bool log_file_open(void)
{
    if (getauxval(AT_SECURE) || !environment_read_handover(&log_file.handover))
        return false;
    log_file.fd = (int)log_file.handover.log.fd;
    log_file.slot_size = heap_slot_size(getauxval(AT_PAGESZ));
    int fd = descriptor();
    struct heap_log_control *control = fd < 0 ? NULL : map(sizeof *control, MAP_SHARED, fd, 0);
    if (control && control->version == HEAP_LOG_VERSION)
        log_file.control = control;
    return log_file.control;
}

void log_file_stop(void)
{
    uint64_t running = 0;
    atomic_compare_exchange_strong(&log_file.control->stopped_at, &running, monotonic_time());
}

/* A program that outlives a killed recorder must not go on filling the disk. */
static bool has_recorder(int fd)
{
    struct flock lock = {.l_type = F_WRLCK};
    if (!log_file.control->is_locked || syscall(SYS_fcntl, fd, F_OFD_GETLK, &lock) != 0 ||
        lock.l_type != F_UNLCK)
        return true;
    log_file_stop();
    syscall(SYS_fallocate, fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
            (uint64_t)log_file.slot_size, (uint64_t)log_file.control->size);
    return false;
}

static bool write_at(int fd, const void *bytes, uint64_t size, uint64_t offset)
{
    return syscall(SYS_pwrite64, fd, bytes, size, offset) == (long)size;
}

/* To write past the process's own limit on a file's size would send it SIGXFSZ. */
static bool reserve_slot(int fd, uint64_t *offset)
{
    *offset = atomic_fetch_add(&log_file.control->size, log_file.slot_size);
    uint64_t limits[2] = {UINT64_MAX}, end = *offset + log_file.slot_size;
    syscall(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, limits);
    return end <= log_file.control->size_limit && end <= limits[0] && has_recorder(fd);
}

struct heap_chunk *log_file_map_slot(uint64_t *offset)
{
    static char zeros[16384];
    int fd = descriptor();
    bool ok = reserve_slot(fd, offset);
    /* Writing first meets a full disk here, as an error, and not later as SIGBUS. */
    for (uint64_t done = 0; ok && done < log_file.slot_size; done += sizeof zeros)
        ok = write_at(fd, zeros, sizeof zeros, *offset + done);
    struct heap_chunk *chunk = ok ? map(log_file.slot_size, MAP_SHARED, fd, *offset) : NULL;
    if (!chunk)
        log_file_stop();
    return chunk;
}

bool log_file_append(const struct heap_chunk *chunk)
{
    uint64_t offset;
    int fd = descriptor();
    bool ok = reserve_slot(fd, &offset) && write_at(fd, chunk, log_file.slot_size, offset);
    if (!ok)
        log_file_stop();
    return ok;
}
