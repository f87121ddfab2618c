#include "experiment/tree_copy.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"

enum {
    MOST_GIB = 4,
    COPY_STEP = 64 << 20,
};

const char *path_below(const char *root, const char *path)
{
    size_t length = strcmp(root, "/") ? strlen(root) : 0;
    bool is_below = !strncmp(path, root, length) && (path[length] == '/' || !path[length]);
    return is_below ? path + length : NULL;
}

static bool is_source(const char *name)
{
    static const char *const endings[] = {".c",  ".cc",  ".cpp", ".cxx", ".c++", ".C",   ".rs",
                                          ".go", ".f",   ".for", ".f90", ".f95", ".f03", ".f08",
                                          ".F",  ".F90", ".F95", ".F03", ".F08"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (text_ends_with(name, endings[i]))
            return true;
    return false;
}

static bool is_left_out(const struct lab *lab, const FTSENT *entry)
{
    char cache[PATH_MAX];
    snprintf(cache, sizeof cache, "%s/CMakeCache.txt", entry->fts_path);
    bool is_build_folder = entry->fts_info == FTS_D && access(cache, F_OK) == 0;
    snprintf(cache, sizeof cache, "%s/CMakeLists.txt", entry->fts_path);
    return entry->fts_level > 0 &&
           ((is_build_folder && access(cache, F_OK) != 0) ||
            !strcmp(entry->fts_path, lab->folder) || !strcmp(entry->fts_name, "CMakeCache.txt") ||
            !strcmp(entry->fts_name, "CMakeFiles"));
}

static bool copy_file(const FTSENT *entry, const char *to)
{
    const struct stat *status = entry->fts_statp;
    int in = file_open_regular(entry->fts_path);
    /* What we cannot read, the build cannot either. */
    if (in < 0)
        return errno == EACCES;
    int out = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, (status->st_mode & 0777) | 0600);
    ssize_t sent = out < 0 ? -1 : 1;
    while (sent > 0)
        sent = sendfile(out, in, NULL, COPY_STEP);
    bool ok = !sent && (is_source(entry->fts_name) ||
                        futimens(out, (struct timespec[]){status->st_atim, status->st_mtim}) == 0);
    close(in);
    return (out < 0 || close(out) == 0) && ok;
}

/* A link into the tree leads into the copy, and any other to where it led. */
static bool copy_link(const FTSENT *entry, const char *root, const char *copy, const char *to)
{
    char written[PATH_MAX] = "", real[PATH_MAX], moved[2 * PATH_MAX];
    if (readlink(entry->fts_path, written, sizeof written - 1) < 0)
        return false;
    const char *target = realpath(entry->fts_path, real) ? real : written;
    const char *below = path_below(root, target);
    snprintf(moved, sizeof moved, "%s%s", below ? copy : "", below ? below : target);
    return symlink(moved, to) == 0;
}

/* Without `copy`, only checks that the tree is small enough. */
static bool walk(struct lab *lab, const char *root, const char *copy, struct error *error)
{
    FTS *tree = fts_open((char *[]){(char *)root, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!tree)
        return FAIL_ERRNO(error, "%s: cannot read", root);
    uint64_t bytes = 0;
    bool ok = true;
    for (FTSENT *entry; ok && (entry = fts_read(tree));) {
        char to[2 * PATH_MAX];
        if (is_left_out(lab, entry)) {
            fts_set(tree, entry, FTS_SKIP);
            continue;
        }
        if (copy) {
            snprintf(to, sizeof to, "%s%s", copy, path_below(root, entry->fts_path));
            ok = entry->fts_info == FTS_D    ? mkdir(to, 0700) == 0
                 : entry->fts_info == FTS_F  ? copy_file(entry, to)
                 : entry->fts_info == FTS_SL ? copy_link(entry, root, copy, to)
                                             : true;
        }
        bytes += entry->fts_info == FTS_F ? (uint64_t)entry->fts_statp->st_size : 0;
        if (!ok)
            error_set_errno(error, "%s: cannot copy to %s (TMPDIR chooses another folder)",
                            entry->fts_path, lab->folder);
        else if (bytes >> 30 >= MOST_GIB)
            ok = FAIL(error, ERROR_LIMIT,
                      "%s holds over %d GiB, too much to copy; name the folder of the sources with "
                      "--source-root, or clean it",
                      root, MOST_GIB);
        ok = ok && lab_may_go_on(lab, error);
    }
    fts_close(tree);
    return ok;
}

bool tree_copy(struct lab *lab, const char *root, const char *copy, struct error *error)
{
    return walk(lab, root, NULL, error) && walk(lab, root, copy, error);
}
