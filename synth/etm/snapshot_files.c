#include "synth/etm/snapshot_files.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/limits.h"
#include "base/text.h"
#include "synth/etm/snapshot.h"

static bool is_inside(const char *folder, const char *path)
{
    size_t size = strlen(folder);
    return text_starts_with(path, folder) && (path[size] == '/' || folder[size - 1] == '/');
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
    /* Many snapshots are made on Windows. */
    for (char *at = path + strlen(snapshot->folder); (at = strchr(at, '\\'));)
        *at = '/';
    char *real = realpath(path, NULL);
    if (!real)
        return FAIL_ERRNO(error, "%s", path);
    bool is_allowed = is_inside(snapshot->real_folder, real);
    int fd = is_allowed ? file_open_regular(real) : -1;
    free(real);
    if (!is_allowed)
        return FAIL(error, ERROR_INPUT, "%s leads outside the snapshot; copy the file into it",
                    path);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0) {
        *file = (struct snapshot_file){path, fd, (uint64_t)status.st_size};
        return true;
    }
    if (fd >= 0)
        close(fd);
    return FAIL(error, ERROR_INPUT, "%s is not a regular file that can be opened", path);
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
    if (!is_known && VEC_PUSH(&snapshot->files, file))
        return true;
    close(file.fd);
    return is_known || FAIL_MEMORY(error);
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
    return file_read_at(file->fd, file->path, 0, text, file->size, error) &&
           (ini_parse(text, entries) || FAIL_MEMORY(error));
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
    const struct snapshot_file *opened = &snapshot->files.items[file];
    return file_read_at(opened->fd, opened->path, position, bytes, size, error);
}

size_t etm_snapshot_read_code(const struct etm_snapshot *snapshot, uint32_t cpu, uint64_t address,
                              uint8_t *bytes, size_t size)
{
    const struct memory_dump *found = NULL;
    VEC_EACH (dump, &snapshot->dumps) {
        if (address - dump->address >= dump->size || (found && dump->cpu != cpu))
            continue;
        found = dump;
        if (dump->cpu == cpu)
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
