#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "fuzz/fuzz.h"

enum {
    OUTPUT_BYTES = 128 * 1024,
};

static char root[PATH_MAX];
static char *own_folder;

void fuzz_require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "fuzz: expected %s\n", what);
    abort();
}

static void leave(void)
{
    temporary_folder_destroy(own_folder);
}

void sandbox_enter(const char *folder)
{
    struct error error;
    fuzz_require(realpath(folder, root), "a folder to work in");
    setenv("TMPDIR", root, 1);
    own_folder = temporary_folder_create(&error);
    fuzz_require(own_folder, "a writable folder");
    setenv("TMPDIR", own_folder, 1);
    setenv("HOME", own_folder, 1);
    unsetenv("DEBUGINFOD_URLS");
    atexit(leave);
}

static bool is_inside(const char *path)
{
    char real[PATH_MAX];
    if (realpath(path, real) && text_starts_with(real, root) && real[strlen(root)] == '/')
        return true;
    errno = ENOENT;
    return false;
}

/* The library opens the paths that it finds in its input through these two; see --wrap in ld(1). */
int real_open(const char *path) __asm__("__real_file_open_regular");
int confined_open(const char *path) __asm__("__wrap_file_open_regular");
bool real_slurp(const char *path, size_t limit, struct buffer *out,
                struct error *error) __asm__("__real_file_slurp");
bool confined_slurp(const char *path, size_t limit, struct buffer *out,
                    struct error *error) __asm__("__wrap_file_slurp");

int confined_open(const char *path)
{
    return is_inside(path) ? real_open(path) : -1;
}

bool confined_slurp(const char *path, size_t limit, struct buffer *out, struct error *error)
{
    return is_inside(path) ? real_slurp(path, limit, out, error) : FAIL_ERRNO(error, "%s", path);
}

const char *sandbox_path(const char *name)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", own_folder, name);
    return path;
}

const char *sandbox_write(const char *name, const void *bytes, size_t size)
{
    struct error error;
    const char *path = sandbox_path(name);
    unlink(path); /* truncating makes some file systems write to disk */
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    fuzz_require(fd >= 0 && file_write_all(fd, path, bytes, size, &error), "to write the input");
    close(fd);
    return path;
}

static ssize_t take_output(void *total, const char *bytes, size_t size)
{
    (void)bytes;
    if ((*(size_t *)total += size) <= OUTPUT_BYTES)
        return (ssize_t)size;
    errno = EPIPE;
    return 0;
}

static int close_output(void *total)
{
    free(total);
    return 0;
}

FILE *sandbox_output(void)
{
    size_t *total = calloc(1, sizeof *total);
    fuzz_require(total, "memory");
    FILE *out = fopencookie(total, "w",
                            (cookie_io_functions_t){.write = take_output, .close = close_output});
    fuzz_require(out, "memory");
    return out;
}
