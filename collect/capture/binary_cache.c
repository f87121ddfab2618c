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
#include "collect/target/process_files.h"
#include "symbols/binary/elf_file.h"

#define MOST_COPIED_BYTES (UINT64_C(4) << 30)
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

/* The copy gets its name only once it is whole. These functions fail with errno set. */
static bool copy_to(struct binary_cache *cache, int fd, char *path)
{
    char partial[PATH_MAX];
    struct stat status;
    if (access(path, R_OK) == 0)
        return true;
    if (fstat(fd, &status) != 0)
        return false;
    errno = EFBIG;
    if (cache->copied_bytes + (uint64_t)status.st_size > MOST_COPIED_BYTES)
        return false;
    errno = ENAMETOOLONG;
    int out = PRINT_PATH(partial, "%s.XXXXXX", path) && make_parents(path)
                  ? mkostemp(partial, O_CLOEXEC)
                  : -1;
    if (out < 0)
        return false;
    off_t done = 0;
    while (done < status.st_size && sendfile(out, fd, &done, (size_t)(status.st_size - done)) > 0)
        ;
    bool ok = close(out) == 0 && done == status.st_size && rename(partial, path) == 0;
    int number = errno;
    if (ok)
        cache->copied_bytes += (uint64_t)done;
    else
        unlink(partial);
    errno = number;
    return ok;
}

/* FOLDER/.build-id/xx/rest is a link to FOLDER/RECORDED_PATH/xxrest, which holds the files. */
static bool keep_by_id(struct binary_cache *cache, const char *folder, const char *recorded_path,
                       const struct build_id *id, const char *member, int fd)
{
    struct build_id_text text = build_id_text(id);
    char link[PATH_MAX], target[PATH_MAX], path[PATH_MAX];
    if (strstr(recorded_path, "/."))
        recorded_path = "/[hidden]";
    errno = ENAMETOOLONG;
    if (!PRINT_PATH(link, "%s/.build-id/%.2s/%s", folder, text.hex, text.hex + 2) ||
        !PRINT_PATH(target, "../..%s/%s", recorded_path, text.hex))
        return false;
    struct stat status;
    if (stat(link, &status) == 0) /* in old caches it leads to the binary itself */
        return !S_ISDIR(status.st_mode) ||
               (PRINT_PATH(path, "%s/%s", link, member) && copy_to(cache, fd, path));
    if (!PRINT_PATH(path, "%s%s/%s/%s", folder, recorded_path, text.hex, member) ||
        !copy_to(cache, fd, path) || !make_parents(link))
        return false;
    if (lstat(link, &status) == 0 && S_ISLNK(status.st_mode))
        unlink(link); /* it dangles */
    return symlink(target, link) == 0 || errno == EEXIST;
}

static bool is_at_its_path(const struct held_binary *held)
{
    int fd = file_open_regular(held->path);
    if (fd < 0)
        return false;
    struct build_id id;
    bool same = held->id.size ? build_id_of_fd(fd, &id) && build_id_equal(&id, &held->id)
                              : content_hash_of_fd(fd) == held->content_hash;
    close(fd);
    return same;
}

static bool keep_all(struct binary_cache *cache, const char *folder, const struct held_binary *held,
                     bool with_binary)
{
    char path[PATH_MAX];
    if (!held->id.size)
        return PRINT_PATH(path, "%s/.content/%016" PRIx64, folder, held->content_hash) &&
               copy_to(cache, held->fd, path);
    const char *name = held->path;
    return (!with_binary || keep_by_id(cache, folder, name, &held->id, "elf", held->fd)) &&
           (held->debug_fd < 0 ||
            keep_by_id(cache, folder, name, &held->id, "debug", held->debug_fd)) &&
           (held->alternate_fd < 0 ||
            keep_by_id(cache, folder, "/[dwz]", &held->alternate_id, "debug", held->alternate_fd));
}

void binary_cache_keep(struct binary_cache *cache, const struct held_binary *held)
{
    struct build_id id;
    build_id_of_fd(held->fd, &id);
    /* A file that was overwritten in place is lost even to those who hold it open. */
    if (held->fd < 0 || !build_id_equal(&id, &held->id))
        return;
    bool with_binary = !is_at_its_path(held);
    if (!with_binary && held->debug_fd < 0 && held->alternate_fd < 0)
        return;
    char folder[PATH_MAX], cause[128];
    const char *home = getenv("HOME");
    snprintf(folder, sizeof folder, "%s%s",
             cache->folder ? cache->folder
             : home        ? home
                           : "~",
             cache->folder ? "" : "/.debug");
    errno = ENOENT;
    if (((cache->folder || home) && keep_all(cache, folder, held, with_binary)) ||
        cache->has_warned)
        return;
    cache->has_warned = true;
    warnings_add(cache->warnings,
                 "%s is deleted or in a container, and could not be kept in %s: %s. Choose another "
                 "folder with --buildid-dir, or report with --symfs.",
                 held->path, folder, strerror_r(errno, cause, sizeof cause));
}
