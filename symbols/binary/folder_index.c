#include "symbols/binary/folder_index.h"

#include <dirent.h>
#include <elf.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/files.h"
#include "symbols/binary/build_id.h"

enum {
    DEEPEST_FOLDER = 64,
};

static bool add_file(struct folder_index *index, const char *path)
{
    int fd = file_open_regular(path);
    if (fd < 0)
        return true;
    char magic[SELFMAG];
    bool ok = true;
    if (pread(fd, magic, sizeof magic, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0) {
        struct indexed_file file = {.path = arena_strdup(&index->arena, path)};
        build_id_of_fd(fd, &file.id);
        ok = file.path && VEC_PUSH(&index->files, file);
    }
    close(fd);
    return ok;
}

/* A live root has these below it, and reading their files can have effects. */
static bool is_kernel_folder(const char *path)
{
    struct statfs status;
    return statfs(path, &status) == 0 &&
           (status.f_type == PROC_SUPER_MAGIC || status.f_type == SYSFS_MAGIC);
}

static bool add_folder(struct folder_index *index, struct buffer *path, unsigned depth)
{
    struct dirent **entries = NULL;
    if (depth > DEEPEST_FOLDER || is_kernel_folder(buffer_text(path)))
        return true;
    int count = scandir(buffer_text(path), &entries, NULL, alphasort);
    size_t length = path->size;
    bool ok = true;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        buffer_printf(path, "/%s", name);
        struct stat status;
        ok = ok && !path->failed;
        if (ok && strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
            lstat(path->bytes, &status) == 0)
            ok = S_ISDIR(status.st_mode) ? add_folder(index, path, depth + 1)
                                         : add_file(index, path->bytes);
        buffer_truncate(path, length);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

void folder_index_build(struct folder_index *index, const char *folder)
{
    struct buffer path = {0};
    buffer_puts(&path, folder);
    add_folder(index, &path, 0);
    buffer_free(&path);
}

void folder_index_free(struct folder_index *index)
{
    VEC_FREE(&index->files);
    arena_free(&index->arena);
}
