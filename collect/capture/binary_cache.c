#include "collect/capture/binary_cache.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "collect/capture/cache_stamps.h"
#include "collect/target/process_files.h"
#include "symbols/binary/elf_file.h"

#define MOST_COPIED_BYTES (UINT64_C(4) << 30)
#define LARGEST_SPARE_COPY (UINT64_C(256) << 20)
/* Smaller files are copied: a link does not outlast `cp`, which overwrites in place. */
#define SMALLEST_LINKED (UINT64_C(8) << 20)
#define PRINT_PATH(path, ...) ((size_t)snprintf(path, PATH_MAX, __VA_ARGS__) < PATH_MAX)

static int open_build(int root, const char *path, const struct build_id *wanted)
{
    struct build_id id;
    int fd = file_open_in_root(root, path);
    if (fd < 0 || (build_id_of_fd(fd, &id) && build_id_equal(&id, wanted)))
        return fd;
    close(fd);
    return -1;
}

static int open_installed_debug_file(int root, const struct build_id *id)
{
    char path[PATH_MAX];
    struct build_id_text text = build_id_text(id);
    snprintf(path, sizeof path, "/usr/lib/debug/.build-id/%.2s/%s.debug", text.whole,
             text.whole + 2);
    return open_build(root, path, id);
}

static int open_linked_debug_file(const struct held_binary *held, int root)
{
    static const char *const places[][2] = {{"", ""}, {"", ".debug/"}, {"/usr/lib/debug", ""}};
    Elf *elf = elf_begin(held->fd, ELF_C_READ, NULL);
    GElf_Word checksum;
    const char *name = elf ? dwelf_elf_gnu_debuglink(elf, &checksum) : NULL;
    const char *own_name = text_base_name(held->path);
    int fd = -1;
    /* A link may repeat the binary's own name, and then does not mean the file beside it. */
    for (size_t i = name && strcmp(name, own_name) == 0; name && fd < 0 && i < COUNT_OF(places);
         i++) {
        char path[PATH_MAX];
        if (PRINT_PATH(path, "%s%.*s%s%s", places[i][0], (int)(own_name - held->path), held->path,
                       places[i][1], name))
            fd = open_build(root, path, &held->id);
    }
    elf_end(elf);
    return fd;
}

/* .gnu_debugaltlink holds a path, a NUL and a build-id. */
static void open_alternate(struct held_binary *held, int root)
{
    Elf *elf = elf_begin(held->debug_fd >= 0 ? held->debug_fd : held->fd, ELF_C_READ, NULL);
    GElf_Shdr header;
    Elf_Scn *section = elf ? elf_section_named(elf, ".gnu_debugaltlink", &header) : NULL;
    const Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    size_t length = data && data->d_buf ? strnlen(data->d_buf, data->d_size) + 1 : SIZE_MAX;
    if (data && length < data->d_size) {
        const char *link = data->d_buf;
        held->alternate_id = build_id_from(link + length, data->d_size - length);
        held->alternate_fd = open_build(root, link, &held->alternate_id);
        if (held->alternate_fd < 0)
            held->alternate_fd = open_installed_debug_file(root, &held->alternate_id);
    }
    elf_end(elf);
}

void held_binary_init(struct held_binary *held, const char *path, int fd, int root)
{
    *held = (struct held_binary){.path = path, .fd = fd, .debug_fd = -1, .alternate_fd = -1};
    struct stat status;
    if (fstat(fd, &status) == 0) {
        held->size = (uint64_t)status.st_size;
        held->written = status.st_mtim;
    }
    if (!build_id_of_fd(fd, &held->id) || root < 0)
        return;
    held->debug_fd = open_installed_debug_file(root, &held->id);
    if (held->debug_fd < 0)
        held->debug_fd = open_linked_debug_file(held, root);
    open_alternate(held, root);
}

void held_binary_close(struct held_binary *held)
{
    int *fds[] = {&held->fd, &held->debug_fd, &held->alternate_fd};
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        if (*fds[i] >= 0)
            close(*fds[i]);
        *fds[i] = -1;
    }
}

bool held_binary_has_changed(const struct held_binary *held)
{
    struct stat status;
    if (fstat(held->fd, &status) != 0 ||
        ((uint64_t)status.st_size == held->size && status.st_mtime == held->written.tv_sec &&
         status.st_mtim.tv_nsec == held->written.tv_nsec))
        return false;
    /* It may only have been touched. */
    struct build_id id;
    if (held->id.size)
        return (uint64_t)status.st_size != held->size || !build_id_of_fd(held->fd, &id) ||
               !build_id_equal(&id, &held->id);
    return true;
}

void binary_cache_init(struct binary_cache *cache, const char *folder, struct warnings *warnings)
{
    *cache = (struct binary_cache){.warnings = warnings, .began = time(NULL) - 1};
    const char *home = getenv("HOME");
    if (!(folder ? PRINT_PATH(cache->folder, "%s", folder)
                 : home && PRINT_PATH(cache->folder, "%s/.debug", home)))
        cache->folder[0] = '\0';
}

static bool make_parents(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        bool made = mkdir(path, 0700) == 0 || errno == EEXIST;
        *slash = '/';
        if (!made)
            return false;
    }
    return true;
}

/* One file on its way into the cache. */
struct cache_entry {
    const struct held_binary *held;
    int fd; /* the binary's, or a debug file's */
    bool is_spare;
};

/* The copy gets its name only once it is whole. These functions fail with errno set. */
static bool copy_to(struct binary_cache *cache, const struct cache_entry *entry, off_t size,
                    const char *path)
{
    char partial[PATH_MAX];
    errno = EFBIG;
    if (cache->copied_bytes + (uint64_t)size > MOST_COPIED_BYTES / (entry->is_spare ? 4 : 1) ||
        (entry->is_spare && (uint64_t)size > LARGEST_SPARE_COPY))
        return false;
    errno = ENAMETOOLONG;
    int out = PRINT_PATH(partial, "%s.XXXXXX", path) ? mkostemp(partial, O_CLOEXEC) : -1;
    if (out < 0)
        return false;
    off_t done = 0;
    while (done < size && sendfile(out, entry->fd, &done, (size_t)(size - done)) > 0)
        ;
    bool ok = close(out) == 0 && done == size && !held_binary_has_changed(entry->held) &&
              rename(partial, path) == 0;
    int number = errno;
    if (ok)
        cache->copied_bytes += (uint64_t)done;
    else
        unlink(partial);
    errno = number;
    return ok;
}

/* A spare that is a link holds whatever has since been written over the original. */
static bool is_sound(const struct held_binary *held, const char *path)
{
    struct build_id id;
    return !held->id.size || (build_id_of_file(path, &id) && build_id_equal(&id, &held->id));
}

static bool put_at(struct binary_cache *cache, const struct cache_entry *entry, char *path)
{
    struct stat status;
    if (cache_stamp_renew(path) && !is_sound(entry->held, path))
        unlink(path);
    if (!entry->is_spare)
        cache_stamp_remove(path);
    if (access(path, R_OK) == 0)
        return true;
    if (fstat(entry->fd, &status) != 0 || !make_parents(path))
        return false;
    /* A link would keep a set-user-id program usable after its upgrade. */
    bool is_linked =
        entry->is_spare && entry->held->id.size && (uint64_t)status.st_size > SMALLEST_LINKED &&
        !(status.st_mode & (S_ISUID | S_ISGID)) &&
        linkat(AT_FDCWD, descriptor_path_of(entry->fd).text, AT_FDCWD, path, AT_SYMLINK_FOLLOW) ==
            0;
    if (!is_linked && !copy_to(cache, entry, status.st_size, path))
        return false;
    if (entry->is_spare)
        cache_stamp_add(path);
    cache->has_new_spares |= entry->is_spare;
    return true;
}

/* FOLDER/.build-id/xx/rest is a link to FOLDER/RECORDED_PATH/xxrest, which holds the files. */
static bool keep_by_id(struct binary_cache *cache, const char *recorded_path,
                       const struct build_id *id, const char *member, struct cache_entry entry)
{
    struct build_id_text text = build_id_text(id);
    char link[PATH_MAX], target[PATH_MAX], path[PATH_MAX];
    if (strstr(recorded_path, "/."))
        recorded_path = "/[hidden]";
    errno = ENAMETOOLONG;
    if (!PRINT_PATH(link, "%s/.build-id/%.2s/%s", cache->folder, text.hex, text.hex + 2) ||
        !PRINT_PATH(target, "../..%s/%s", recorded_path, text.hex))
        return false;
    struct stat status;
    if (stat(link, &status) == 0) /* in old caches it leads to the binary itself */
        return !S_ISDIR(status.st_mode) ||
               (PRINT_PATH(path, "%s/%s", link, member) && put_at(cache, &entry, path));
    if (!PRINT_PATH(path, "%s%s/%s/%s", cache->folder, recorded_path, text.hex, member) ||
        !put_at(cache, &entry, path) || !make_parents(link))
        return false;
    if (lstat(link, &status) == 0 && S_ISLNK(status.st_mode))
        unlink(link); /* it dangles */
    return symlink(target, link) == 0 || errno == EEXIST;
}

static bool keep_binary(struct binary_cache *cache, const struct held_binary *held, bool is_spare)
{
    char path[PATH_MAX];
    struct cache_entry entry = {held, held->fd, is_spare};
    if (held->id.size)
        return keep_by_id(cache, held->path, &held->id, "elf", entry);
    return PRINT_PATH(path, "%s/.content/%016" PRIx64, cache->folder, held->content_hash) &&
           put_at(cache, &entry, path);
}

static bool keep_debug_files(struct binary_cache *cache, const struct held_binary *held)
{
    return (held->debug_fd < 0 || keep_by_id(cache, held->path, &held->id, "debug",
                                             (struct cache_entry){held, held->debug_fd, false})) &&
           (held->alternate_fd < 0 ||
            keep_by_id(cache, "/[dwz]", &held->alternate_id, "debug",
                       (struct cache_entry){held, held->alternate_fd, false}));
}

static bool is_at_its_path(const struct held_binary *held)
{
    int fd = file_open_regular(held->path);
    if (fd < 0)
        return false;
    struct build_id id;
    struct stat there, own;
    bool same = (fstat(fd, &there) == 0 && fstat(held->fd, &own) == 0 &&
                 there.st_dev == own.st_dev && there.st_ino == own.st_ino) ||
                (held->id.size ? build_id_of_fd(fd, &id) && build_id_equal(&id, &held->id)
                               : content_hash_of_fd(fd) == held->content_hash);
    close(fd);
    return same;
}

static bool is_intact(const struct held_binary *held)
{
    return held->fd >= 0 && held->content_hash != CONTENT_UNKNOWN && !held_binary_has_changed(held);
}

void binary_cache_keep_if_lost(struct binary_cache *cache, const struct held_binary *held)
{
    if (!is_intact(held))
        return;
    bool with_binary = !is_at_its_path(held);
    if (!with_binary && held->debug_fd < 0 && held->alternate_fd < 0)
        return;
    char cause[128];
    errno = ENOENT;
    if ((cache->folder[0] && (!with_binary || keep_binary(cache, held, false)) &&
         keep_debug_files(cache, held)) ||
        cache->has_warned)
        return;
    cache->has_warned = true;
    warnings_add(cache->warnings,
                 "%s is deleted or in a container, and could not be kept in %s: %s. Choose another "
                 "folder with --buildid-dir, or report with --symfs.",
                 held->path, cache->folder[0] ? cache->folder : "~/.debug",
                 strerror_r(errno, cause, sizeof cause));
}

void binary_cache_keep_spare(struct binary_cache *cache, const struct held_binary *held)
{
    if (cache->folder[0] && is_intact(held))
        keep_binary(cache, held, true);
}

void binary_cache_trim(const struct binary_cache *cache)
{
    if (cache->has_new_spares)
        cache_evict(cache->folder, cache->began);
}
