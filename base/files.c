#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool file_read_at(int fd, const char *name, uint64_t offset, void *bytes, size_t size,
                  struct error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return FAIL_ERRNO(error, "%s: cannot read", name);
        if (got == 0)
            return FAIL(error, ERROR_INPUT,
                        "%s: the file ends early; if something is changing it, read a copy", name);
        done += (size_t)got;
    }
    return true;
}

bool file_write_all(int fd, const char *name, const void *bytes, size_t size, struct error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = write(fd, (const char *)bytes + done, size - done);
        if (put < 0 && errno == EINTR)
            continue;
        if (put < 0)
            return FAIL_ERRNO(error, "%s: cannot write", name);
        done += (size_t)put;
    }
    return true;
}

static bool slurp_open_file(int fd, const char *path, size_t limit, struct buffer *out,
                            struct error *error)
{
    char block[16384];
    for (size_t total = 0;;) {
        ssize_t got = read(fd, block, sizeof block);
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return FAIL_ERRNO(error, "%s: cannot read", path);
        total += (size_t)got;
        if (total > limit)
            return FAIL(error, ERROR_LIMIT, "%s: larger than %zu bytes; is it the right file?",
                        path, limit);
        buffer_append(out, block, (size_t)got);
        if (out->failed)
            return FAIL_MEMORY(error);
        if (got == 0)
            return true;
    }
}

bool file_slurp_as(const char *path, const char *name, size_t limit, struct buffer *out,
                   struct error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return FAIL_ERRNO(error, "%s: cannot open", name);
    bool ok = slurp_open_file(fd, name, limit, out, error);
    close(fd);
    return ok;
}

bool file_slurp(const char *path, size_t limit, struct buffer *out, struct error *error)
{
    return file_slurp_as(path, path, limit, out, error);
}

int file_open_regular(const char *path)
{
    /* Look first: merely opening a device can have effects. */
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

struct descriptor_path descriptor_path_of(int fd)
{
    struct descriptor_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

static char *temporary_pattern(const char *ending, struct error *error)
{
    const char *folder = getenv("TMPDIR");
    char *pattern;
    if (asprintf(&pattern, "%s/auxc2c-XXXXXX%s", folder && *folder ? folder : "/tmp", ending) >= 0)
        return pattern;
    error_set_memory(error);
    return NULL;
}

int temporary_file_create(struct error *error)
{
    return temporary_file_ending_in("", error);
}

int temporary_file_ending_in(const char *ending, struct error *error)
{
    char *path = temporary_pattern(ending, error);
    if (!path)
        return -1;
    int fd = mkostemps(path, (int)strlen(ending), O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    else
        error_set_errno(error, "%s: cannot create (TMPDIR chooses another folder)", path);
    free(path);
    return fd;
}

int memory_file_create(struct error *error)
{
    int fd = memfd_create("auxc2c", MFD_CLOEXEC);
    if (fd < 0)
        error_set_errno(error, "cannot create a file in memory");
    return fd;
}

char *temporary_folder_create(struct error *error)
{
    char *path = temporary_pattern("", error);
    if (!path || mkdtemp(path))
        return path;
    error_set_errno(error, "%s: cannot create (TMPDIR chooses another folder)", path);
    free(path);
    return NULL;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    remove(path);
    return 0;
}

void temporary_folder_destroy(char *path)
{
    if (path)
        nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    free(path);
}
