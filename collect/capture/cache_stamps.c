#include "collect/capture/cache_stamps.h"

#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "collect/system.h"

#define STAMP ".auxc2c"
#define MOST_SPARE_BYTES (UINT64_C(2) << 30)

enum {
    MOST_SPARE_FILES = 1000,
};

struct stamp_name {
    char text[PATH_MAX + sizeof STAMP];
};

struct spare_copy {
    char *path;
    uint64_t size;
    time_t used;
};

static struct stamp_name stamp_of(const char *path)
{
    struct stamp_name stamp;
    snprintf(stamp.text, sizeof stamp.text, "%s" STAMP, path);
    return stamp;
}

/* The stamp holds the copy's inode, so it does not cover a file that has taken the copy's place. */
static bool is_stamped(const char *path, struct stat *status)
{
    return lstat(path, status) == 0 &&
           read_number(-1, "%s", stamp_of(path).text) == (int64_t)(status->st_ino & INT64_MAX);
}

void cache_stamp_add(const char *path)
{
    struct stat status;
    int fd = open(stamp_of(path).text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd < 0)
        return;
    if (lstat(path, &status) == 0)
        dprintf(fd, "%lld\n", (long long)(status.st_ino & INT64_MAX));
    close(fd);
}

bool cache_stamp_renew(const char *path)
{
    struct stat status;
    return is_stamped(path, &status) && utimensat(AT_FDCWD, stamp_of(path).text, NULL, 0) == 0;
}

void cache_stamp_remove(const char *path)
{
    unlink(stamp_of(path).text);
}

/* When perf caches a binary that is already there, it leaves the file and adds this one. */
static bool is_adopted(const char *path)
{
    char probes[PATH_MAX + 8];
    snprintf(probes, sizeof probes, "%.*sprobes", (int)(text_base_name(path) - path), path);
    return access(probes, F_OK) == 0;
}

/* `path` leads through the link in .build-id, which goes too if its folder is left empty. */
static void remove_copy(char *path, const char *cache)
{
    cache_stamp_remove(path);
    unlink(path);
    const char *link = dirname(path);
    char *folder = realpath(link, NULL), *top = realpath(cache, NULL);
    bool is_empty = false;
    while (folder && top && strlen(folder) > strlen(top) && text_starts_with(folder, top) &&
           rmdir(folder) == 0) {
        is_empty = true;
        *strrchr(folder, '/') = '\0';
    }
    if (is_empty)
        unlink(link);
    free(folder);
    free(top);
}

static int newest_first(const void *a, const void *b)
{
    time_t first = ((const struct spare_copy *)a)->used,
           second = ((const struct spare_copy *)b)->used;
    return (first < second) - (first > second);
}

static void find_stamps(const char *folder, glob_t *found)
{
    struct buffer pattern = {0};
    for (const char *at = folder; *at; at++)
        buffer_printf(&pattern, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
    size_t length = pattern.size;
    buffer_puts(&pattern, "/.build-id/*/*/*" STAMP);
    if (!pattern.failed)
        glob(pattern.bytes, GLOB_NOSORT, NULL, found);
    buffer_truncate(&pattern, length);
    buffer_puts(&pattern, "/.content/*" STAMP);
    if (!pattern.failed)
        glob(pattern.bytes, GLOB_NOSORT | GLOB_APPEND, NULL, found);
    buffer_free(&pattern);
}

void cache_evict(const char *folder, time_t since)
{
    glob_t found = {0};
    find_stamps(folder, &found);
    VEC(struct spare_copy) copies = {0};
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char *path = found.gl_pathv[i];
        struct stat stamp, copy;
        if (stat(path, &stamp) != 0)
            continue;
        path[strlen(path) - strlen(STAMP)] = '\0';
        if (lstat(path, &copy) == 0 &&
            !VEC_PUSH(&copies, (struct spare_copy){path, (uint64_t)copy.st_size, stamp.st_mtime}))
            break;
    }
    VEC_SORT(&copies, newest_first);
    uint64_t bytes = 0, files = 0;
    VEC_EACH (copy, &copies) {
        struct stat status;
        bytes += copy->size;
        if ((++files <= MOST_SPARE_FILES && bytes <= MOST_SPARE_BYTES) || copy->used >= since)
            continue;
        if (is_stamped(copy->path, &status) && !is_adopted(copy->path))
            remove_copy(copy->path, folder);
        else
            cache_stamp_remove(copy->path);
    }
    VEC_FREE(&copies);
    globfree(&found);
}
