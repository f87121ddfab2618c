#include "collect/capture/runtimes/remote.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>

#include "collect/target/procfs.h"

enum {
    SMALLEST_PAGE = 4096,
};

void allowance_pay(struct allowance *allowance, uint64_t now, uint32_t per_second, int64_t most)
{
    if (now <= allowance->paid_at)
        return;
    uint64_t microseconds = min_u64((now - allowance->paid_at) / 1000, BIT(30));
    int64_t credit = allowance->credit + (int64_t)(microseconds * per_second / 1000000);
    *allowance = (struct allowance){credit < most ? credit : most, now};
}

bool remote_read(struct remote *remote, uint64_t address, void *bytes, size_t size)
{
    memset(bytes, 0, size);
    struct iovec here = {bytes, size}, there = {(void *)address, size};
    if (remote->is_gone || address < SMALLEST_PAGE)
        return false;
    remote->credit -= 1 + (int64_t)(size / SMALLEST_PAGE);
    ssize_t got = process_vm_readv((pid_t)remote->tid, &here, 1, &there, 1, 0);
    /* The main thread may have exited, and so may the one that was sampled. */
    if (got < 0 && errno == ESRCH) {
        remote->tid = procfs_live_thread(remote->system, remote->pid);
        got = process_vm_readv((pid_t)remote->tid, &here, 1, &there, 1, 0);
    }
    remote->is_gone = got < 0 && errno == ESRCH;
    remote->was_refused |= got < 0 && (errno == EPERM || errno == ENOSYS);
    return got == (ssize_t)size;
}

uint64_t remote_number(struct remote *remote, uint64_t address, size_t size)
{
    union {
        uint8_t u8;
        uint16_t u16;
        uint32_t u32;
        uint64_t u64;
    } value = {.u64 = 0};
    if (!remote_read(remote, address, &value, size))
        return 0;
    return size == 1 ? value.u8 : size == 2 ? value.u16 : size == 4 ? value.u32 : value.u64;
}

bool remote_bytes(struct remote *remote, uint64_t address, size_t size, struct buffer *out)
{
    buffer_truncate(out, 0);
    void *bytes = buffer_extend(out, size);
    return bytes && remote_read(remote, address, bytes, size);
}

const char *remote_string(struct remote *remote, uint64_t address, char *text, size_t size)
{
    /* The page after a string's end need not exist. */
    size_t first = min_u64(size - 1, SMALLEST_PAGE - address % SMALLEST_PAGE);
    text[size - 1] = '\0';
    if (!remote_read(remote, address, text, first) ||
        (first < size - 1 && !memchr(text, 0, first) &&
         !remote_read(remote, address + first, text + first, size - 1 - first)))
        text[0] = '\0';
    return text;
}
