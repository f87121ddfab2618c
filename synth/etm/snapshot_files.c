#include "synth/etm/snapshot_files.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/letter_case.h"
#include "base/limits.h"
#include "base/text.h"
#include "synth/etm/snapshot.h"

static bool is_inside(const char *folder, const char *path)
{
    size_t size = strlen(folder);
    return text_starts_with(path, folder) && (path[size] == '/' || folder[size - 1] == '/');
}

static int open_regular(const char *real_path, const char *name, struct stat *status,
                        struct error *error)
{
    errno = 0;
    int fd = file_open_regular(real_path);
    if (fd >= 0 && fstat(fd, status) == 0)
        return fd;
    if (errno)
        error_set_errno(error, "%s: cannot open", name);
    else
        error_set(error, ERROR_INPUT, "%s is not a regular file", name);
    if (fd >= 0)
        close(fd);
    return -1;
}

static bool open_inside(struct etm_snapshot *snapshot, const char *name, struct snapshot_file *file,
                        struct error *error)
{
    if (!*name)
        return FAIL(error, ERROR_INPUT, "an .ini file in %s has an empty file name; fill it in",
                    snapshot->folder);
    char *path = arena_printf(&snapshot->arena, "%s/%s", snapshot->folder, name);
    if (!path)
        return FAIL_MEMORY(error);
    /* Many snapshots are made on Windows, where the case of a name does not matter either. */
    for (char *at = path + strlen(snapshot->folder); (at = strchr(at, '\\'));)
        *at = '/';
    path_match_case(path, strlen(snapshot->folder) + 1);
    char *real = realpath(path, NULL);
    if (!real)
        return FAIL_ERRNO(error, "%s", path);
    const char *real_path = arena_strdup(&snapshot->arena, real);
    free(real);
    if (!real_path)
        return FAIL_MEMORY(error);
    if (!is_inside(snapshot->real_folder, real_path))
        return FAIL(error, ERROR_INPUT, "%s leads outside the snapshot; copy the file into it",
                    path);
    struct stat status;
    int fd = open_regular(real_path, path, &status, error);
    if (fd >= 0)
        *file = (struct snapshot_file){path,          real_path,    fd, (uint64_t)status.st_size,
                                       status.st_dev, status.st_ino};
    return fd >= 0;
}

/* A snapshot may have thousands of files, and most descriptors are left for other uses. */
static bool may_stay_open(int fd)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd < limit.rlim_cur / 4;
}

bool snapshot_open_file(struct etm_snapshot *snapshot, const char *name, uint32_t *index,
                        struct error *error)
{
    struct snapshot_file file;
    if (!open_inside(snapshot, name, &file, error))
        return false;
    for (*index = 0; *index < snapshot->files.count; ++*index)
        if (strcmp(snapshot->files.items[*index].path, file.path) == 0)
            break;
    bool is_known = *index < snapshot->files.count;
    if (is_known || !may_stay_open(file.fd)) {
        close(file.fd);
        file.fd = -1;
    }
    if (is_known || VEC_PUSH(&snapshot->files, file))
        return true;
    if (file.fd >= 0)
        close(file.fd);
    return FAIL_MEMORY(error);
}

static bool parse_file(struct etm_snapshot *snapshot, const struct snapshot_file *file,
                       ini_entries *entries, struct error *error)
{
    if (file->size > LIMIT_SNAPSHOT_INI_BYTES)
        return FAIL(error, ERROR_LIMIT, "%s is too large for an .ini file (over %u bytes)",
                    file->path, LIMIT_SNAPSHOT_INI_BYTES);
    /* One file may be listed for every device. */
    if ((snapshot->ini_bytes += file->size) > LIMIT_SNAPSHOT_ALL_INI_BYTES)
        return FAIL(error, ERROR_LIMIT, "%s has over %u bytes of .ini files; list fewer devices",
                    snapshot->folder, LIMIT_SNAPSHOT_ALL_INI_BYTES);
    char *text = arena_array(&snapshot->arena, file->size + 1, 1);
    if (!text)
        return FAIL_MEMORY(error);
    if (!file_read_at(file->fd, file->path, 0, text, file->size, error))
        return false;
    if (strlen(text) < min_u64(file->size, 4))
        return FAIL(error, ERROR_INPUT, "%s is UTF-16, or no text; save it as UTF-8", file->path);
    return ini_parse(text, entries) || FAIL_MEMORY(error);
}

bool snapshot_read_ini(struct etm_snapshot *snapshot, const char *name, ini_entries *entries,
                       struct error *error)
{
    struct snapshot_file file;
    if (!open_inside(snapshot, name, &file, error))
        return false;
    bool ok = parse_file(snapshot, &file, entries, error);
    close(file.fd);
    return ok;
}

void etm_snapshot_close(struct etm_snapshot *snapshot)
{
    if (!snapshot)
        return;
    VEC_EACH (file, &snapshot->files)
        if (file->fd >= 0)
            close(file->fd);
    VEC_FREE(&snapshot->files);
    VEC_FREE(&snapshot->dumps);
    arena_free(&snapshot->arena);
    free(snapshot->real_folder);
    free(snapshot);
}

bool etm_snapshot_read(const struct etm_snapshot *snapshot, uint32_t file, uint64_t position,
                       void *bytes, size_t size, struct error *error)
{
    const struct snapshot_file *known = &snapshot->files.items[file];
    if (known->fd >= 0)
        return file_read_at(known->fd, known->path, position, bytes, size, error);
    struct stat status;
    int fd = open_regular(known->real_path, known->path, &status, error);
    if (fd < 0)
        return false;
    bool ok =
        status.st_dev == known->device && status.st_ino == known->inode
            ? file_read_at(fd, known->path, position, bytes, size, error)
            : FAIL(error, ERROR_INPUT, "%s was replaced while it was read; try again", known->path);
    close(fd);
    return ok;
}

size_t etm_snapshot_read_code(const struct etm_snapshot *snapshot, uint32_t cpu, unsigned spaces,
                              uint64_t address, uint8_t *bytes, size_t size)
{
    const struct memory_dump *found = NULL;
    unsigned best = 0;
    VEC_EACH (dump, &snapshot->dumps) {
        if (address - dump->address >= dump->size)
            continue;
        unsigned fit = (dump->spaces & spaces ? 2u : 0) + (dump->cpu == cpu ? 1u : 0);
        if (!found || fit > best) {
            found = dump;
            best = fit;
        }
        if (fit == 3)
            break;
    }
    if (!found)
        return 0;
    uint64_t within = address - found->address;
    size = min_u64(size, found->size - within);
    struct error ignored; /* a file that has shrunk is missing code like any other */
    return etm_snapshot_read(snapshot, found->file, found->offset + within, bytes, size, &ignored)
               ? size
               : 0;
}
