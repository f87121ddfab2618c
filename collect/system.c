#include "collect/system.h"

#include <ctype.h>
#include <dirent.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/files.h"
#include "base/limits.h"
#include "base/text.h"

enum {
    LARGEST_TEXT = 256 << 20,
};

static int real_event_open(void *context, struct event_attr *attr, int pid, int cpu, int group_fd,
                           unsigned long flags)
{
    (void)context;
    return (int)syscall(SYS_perf_event_open, attr, pid, cpu, group_fd, flags);
}

static void *real_map(void *context, int fd, size_t size, uint64_t offset, bool writable)
{
    (void)context;
    int protection = PROT_READ | (writable ? PROT_WRITE : 0);
    void *address = mmap(NULL, size, protection, MAP_SHARED, fd, (off_t)offset);
    return address == MAP_FAILED ? NULL : address;
}

static void real_unmap(void *context, void *address, size_t size)
{
    (void)context;
    munmap(address, size);
}

static int real_control(void *context, int fd, unsigned long request, uintptr_t argument)
{
    (void)context;
    return ioctl(fd, request, argument);
}

static int real_poll(void *context, struct pollfd *fds, size_t count, int timeout_ms)
{
    (void)context;
    return poll(fds, count, timeout_ms);
}

static void real_close(void *context, int fd)
{
    (void)context;
    close(fd);
}

static ssize_t real_read(void *context, int fd, void *bytes, size_t size)
{
    (void)context;
    return read(fd, bytes, size);
}

/* Only Intel PT needs it, to complete its 56-bit timestamps. */
static uint64_t real_counter(void *context)
{
    (void)context;
#if defined(__x86_64__)
    __builtin_ia32_lfence();
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t count;
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(count) : : "memory");
    return count;
#else
    return 0;
#endif
}

const struct system real_system = {
    .sysfs = "/sys",
    .procfs = "/proc",
#if defined(__x86_64__)
    .arch = ARCH_X86_64,
#elif defined(__aarch64__)
    .arch = ARCH_AARCH64,
#endif
    .event_open = real_event_open,
    .map = real_map,
    .unmap = real_unmap,
    .control = real_control,
    .poll = real_poll,
    .read = real_read,
    .close = real_close,
    .counter = real_counter,
};

#define FORMAT_PATH(path, format)                                                                  \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        vsnprintf(path, sizeof(path), format, arguments);                                          \
        va_end(arguments);                                                                         \
    } while (0)

bool read_text(struct buffer *out, const char *path_format, ...)
{
    char path[PATH_MAX];
    FORMAT_PATH(path, path_format);
    struct error ignored;
    buffer_truncate(out, 0);
    if (!file_slurp(path, LARGEST_TEXT, out, &ignored))
        return false;
    size_t size = out->size;
    while (size && isspace((unsigned char)out->bytes[size - 1]))
        size--;
    buffer_truncate(out, size);
    return true;
}

int64_t read_number(int64_t otherwise, const char *path_format, ...)
{
    char path[PATH_MAX];
    FORMAT_PATH(path, path_format);
    struct buffer text = {0};
    int64_t value = otherwise;
    if (read_text(&text, "%s", path) && text.size) {
        char *end;
        long long parsed = strtoll(text.bytes, &end, 10);
        if (!*end)
            value = parsed;
    }
    buffer_free(&text);
    return value;
}

bool read_cpu_list(id_list *cpus, const char *path_format, ...)
{
    char path[PATH_MAX];
    FORMAT_PATH(path, path_format);
    struct buffer text = {0};
    bool ok = read_text(&text, "%s", path) &&
              (!text.size || id_list_parse(cpus, buffer_text(&text), LIMIT_CPUS));
    buffer_free(&text);
    return ok;
}

bool read_numbered_entries(id_list *ids, const char *prefix, const char *path_format, ...)
{
    char path[PATH_MAX];
    FORMAT_PATH(path, path_format);
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(folder));) {
        uint64_t id;
        if (text_starts_with(entry->d_name, prefix) &&
            text_to_u64(entry->d_name + strlen(prefix), &id) && id < UNKNOWN_ID)
            ok = VEC_PUSH(ids, (uint32_t)id);
    }
    closedir(folder);
    id_list_normalise(ids);
    return ok;
}

const char *find_field(const char *text, const char *key)
{
    size_t length = strlen(key);
    for (const char *line = text; *line;) {
        if (strncmp(line, key, length) == 0) {
            const char *colon = line + length + strspn(line + length, " \t");
            if (*colon == ':')
                return colon + 1 + strspn(colon + 1, " \t");
        }
        line += strcspn(line, "\n");
        line += *line != '\0';
    }
    return NULL;
}

int64_t system_setting(const struct system *system, const char *name, int64_t otherwise)
{
    return read_number(otherwise, "%s/sys/kernel/%s", system->procfs, name);
}

bool system_online_cpus(const struct system *system, id_list *cpus)
{
    if (read_cpu_list(cpus, "%s/devices/system/cpu/online", system->sysfs) && cpus->count)
        return true;
    /* A sandbox may have no sysfs. */
    long count = sysconf(_SC_NPROCESSORS_CONF);
    for (long cpu = 0; cpu < count; cpu++)
        if (!VEC_PUSH(cpus, (uint32_t)cpu))
            return false;
    return count > 0;
}

uint64_t monotonic_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}
