#include "base/output_file.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"

/* What is cut off here is too long for the kernel too. */
struct path_text {
    char text[PATH_MAX + 8];
};

static struct path_text old_name_of(const char *path)
{
    struct path_text old;
    snprintf(old.text, sizeof old.text, "%s.old", path);
    return old;
}

static struct path_text folder_of(const char *path)
{
    struct path_text copy, folder;
    snprintf(copy.text, sizeof copy.text, "%s", path);
    snprintf(folder.text, sizeof folder.text, "%s", dirname(copy.text));
    return folder;
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static bool names_descriptor(const char *path)
{
    return strcmp(path, "-") == 0 || text_starts_with(path, "/dev/std") ||
           text_starts_with(path, "/dev/fd/") || text_starts_with(path, "/proc/self/fd/");
}

static bool is_written_in_place(const char *path)
{
    struct stat status;
    return names_descriptor(path) ||
           (stat(path, &status) == 0 && (!S_ISREG(status.st_mode) || !status.st_size));
}

static bool is_program(const char *path)
{
    char magic[SELFMAG];
    int fd = file_open_regular(path);
    if (fd < 0)
        return false;
    bool has_magic = read(fd, magic, SELFMAG) == SELFMAG;
    close(fd);
    return has_magic && (memcmp(magic, ELFMAG, SELFMAG) == 0 || memcmp(magic, "#!", 2) == 0);
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* A nameless file in the folder of `path`, or -1. */
static int create_draft(const char *path, mode_t mode)
{
    struct path_text folder = folder_of(path);
    int fd = open(folder.text, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
    char *name;
    if (fd >= 0 || asprintf(&name, "%s/.auxc2c-XXXXXX", folder.text) < 0)
        return fd;
    /* NFS has no O_TMPFILE. Such a draft cannot get a name again, and is copied. */
    fd = mkostemp(name, O_CLOEXEC);
    if (fd >= 0)
        unlink(name);
    free(name);
    return fd;
}

/* In a folder like /tmp, only its owner may rename or replace a file. */
static bool is_held_by_another_user(const char *path)
{
    struct stat file, folder;
    uid_t user = geteuid();
    return user && lstat(path, &file) == 0 && file.st_uid != user &&
           stat(folder_of(path).text, &folder) == 0 && (folder.st_mode & S_ISVTX) &&
           folder.st_uid != user;
}

bool output_file_check(const char *path, struct error *error)
{
    struct stat status;
    if (strcmp(path, "-") == 0)
        return true;
    if (is_folder(path) || text_ends_with(path, "/"))
        return FAIL(error, ERROR_USAGE, "%s: is a folder; name a file to write", path);
    if (is_written_in_place(path))
        return access(path, W_OK) == 0 || FAIL_ERRNO(error, "%s: cannot write", path);
    bool exists = lstat(path, &status) == 0;
    int draft = exists || errno == ENOENT ? create_draft(path, 0600) : -1;
    if (draft < 0)
        return FAIL_ERRNO(error, "%s: cannot create", path);
    close(draft);
    struct path_text old = old_name_of(path);
    if (exists && (is_held_by_another_user(path) || is_held_by_another_user(old.text)))
        return FAIL(error, ERROR_SYSTEM,
                    "%s: cannot keep it as %s, since one of them is another user's; name another "
                    "file",
                    path, old.text);
    if (exists && is_folder(old.text))
        return FAIL(error, ERROR_USAGE, "%s: cannot keep it as %s, which is a folder", path,
                    old.text);
    if (is_program(path) || (exists && is_program(old.text)))
        return FAIL(error, ERROR_USAGE,
                    "%s: writing there would replace the program or library %s; name another file",
                    path, is_program(path) ? path : old.text);
    return true;
}

static bool lies_in(const char *path, const char *folder)
{
    char *inner = realpath(path, NULL), *outer = realpath(folder, NULL);
    bool inside = inner && outer && text_starts_with(inner, outer) && inner[strlen(outer)] == '/';
    free(inner);
    free(outer);
    return inside;
}

/* The second test is for a file that does not exist yet. */
static bool is_same_place(const char *a, const char *b)
{
    return is_same_file(a, b) || (strcmp(text_base_name(a), text_base_name(b)) == 0 &&
                                  is_same_file(folder_of(a).text, folder_of(b).text));
}

bool output_file_harms(const char *path, const char *input)
{
    struct stat status;
    path = strcmp(path, "-") == 0 ? "/dev/stdout" : path;
    input = strcmp(input, "-") == 0 ? "/dev/stdin" : input;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return false;
    if (is_same_place(path, input) || lies_in(path, input))
        return true;
    return !is_written_in_place(path) && lstat(path, &status) == 0 &&
           is_same_place(old_name_of(path).text, input);
}

static mode_t mode_for(const struct output_file *file)
{
    return file->audience == OUTPUT_PRIVATE ? 0600 : 0666;
}

static bool open_in_place(struct output_file *file, struct error *error)
{
    struct stat status;
    file->fd = strcmp(file->path, "-") == 0
                   ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                   : open(file->path, O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOCTTY);
    if (file->fd < 0)
        return FAIL_ERRNO(error, "%s: cannot write", file->path);
    if (file->audience == OUTPUT_PRIVATE && fstat(file->fd, &status) == 0 &&
        S_ISREG(status.st_mode))
        fchmod(file->fd, 0600);
    return true;
}

bool output_file_open(struct output_file *file, const char *path, enum output_audience audience,
                      struct error *error)
{
    *file = (struct output_file){.path = path, .audience = audience, .fd = -1};
    if (!output_file_check(path, error))
        return false;
    if (is_written_in_place(path))
        return open_in_place(file, error);
    file->is_draft = true;
    file->fd = create_draft(path, mode_for(file));
    return file->fd >= 0 || FAIL_ERRNO(error, "%s: cannot create", path);
}

/* Before anyone can read the file. Another group is not given the old one's rights.
 */
static void inherit_mode(const struct output_file *file, int fd, const struct stat *earlier)
{
    if (!earlier || file->audience == OUTPUT_PRIVATE)
        return;
    bool same_group = fchown(fd, (uid_t)-1, earlier->st_gid) == 0;
    fchmod(fd, earlier->st_mode & (same_group ? 0777 : 0707));
}

static bool copy_draft(struct output_file *file, const struct stat *earlier, struct error *error)
{
    int fd =
        open(file->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, earlier ? 0600 : mode_for(file));
    if (fd < 0)
        return FAIL_ERRNO(error, "%s: cannot create", file->path);
    inherit_mode(file, fd, earlier);
    ssize_t copied;
    for (off_t offset = 0; (copied = sendfile(fd, file->fd, &offset, 1 << 30)) > 0;)
        continue;
    bool ok = (copied == 0 && fsync(fd) == 0) || FAIL_ERRNO(error, "%s: cannot write", file->path);
    if (!ok)
        unlink(file->path);
    close(file->fd);
    file->fd = fd;
    return ok;
}

bool output_file_publish(struct output_file *file, struct error *error)
{
    if (!file->is_draft)
        return true;
    file->is_draft = false;
    struct stat status;
    const struct stat *earlier = stat(file->path, &status) == 0 ? &status : NULL;
    struct path_text old = old_name_of(file->path);
    inherit_mode(file, file->fd, earlier);
    /* Renaming does nothing if both are names of one file. */
    if (rename(file->path, old.text) != 0 && earlier)
        return FAIL_ERRNO(error, "%s: cannot keep it as %s", file->path, old.text);
    if (is_same_file(file->path, old.text))
        unlink(file->path);
    return linkat(AT_FDCWD, descriptor_path_of(file->fd).text, AT_FDCWD, file->path,
                  AT_SYMLINK_FOLLOW) == 0 ||
           copy_draft(file, earlier, error);
}

void output_file_close(struct output_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    file->fd = -1;
}
