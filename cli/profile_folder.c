#include "cli/profile_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/files.h"
#include "base/output_file.h"
#include "base/text.h"
#include "report/pprof/pprof.h"

#define TWO_DIGITS "[0-9][0-9]"
#define SIX_DIGITS TWO_DIGITS TWO_DIGITS TWO_DIGITS

static bool make_path(const struct profile_folder *folder, uint64_t end_ns, struct buffer *path,
                      struct error *error)
{
    char date[32] = "";
    struct tm parts;
    strftime(date, sizeof date, "%Y%m%dT%H%M%S",
             gmtime_r(&(time_t){(time_t)(end_ns / 1000000000)}, &parts));
    buffer_printf(path, "%s/auxc2c-%s.%06uZ.pb.gz", folder->path, date,
                  (unsigned)(end_ns / 1000 % 1000000));
    return !path->failed || FAIL_MEMORY(error);
}

/* Nothing else in the folder is ever removed. */
static int is_profile(const struct dirent *entry)
{
    return fnmatch("auxc2c-" TWO_DIGITS SIX_DIGITS "T" SIX_DIGITS "." SIX_DIGITS "Z.pb.gz",
                   entry->d_name, 0) == 0;
}

bool profile_folder_prepare(const struct profile_folder *folder, struct error *error)
{
    if (mkdir(folder->path, 0777) != 0 && errno != EEXIST)
        return FAIL_ERRNO(error, "--pprof: cannot create %s", folder->path);
    struct buffer path = {0};
    bool ok = make_path(folder, 0, &path, error) && output_file_check(path.bytes, error);
    buffer_free(&path);
    return ok;
}

/* The latest stays even if the clock was set back. */
static void remove_oldest(const struct profile_folder *folder, const char *latest)
{
    struct dirent **entries = NULL;
    struct buffer path = {0};
    int count = scandir(folder->path, &entries, is_profile, alphasort);
    for (int i = 0, left = count; i < count; i++) {
        if ((uint64_t)left > folder->most_profiles && strcmp(entries[i]->d_name, latest) != 0) {
            buffer_truncate(&path, 0);
            buffer_printf(&path, "%s/%s", folder->path, entries[i]->d_name);
            if (!path.failed)
                unlink(path.bytes);
            left--;
        }
        free(entries[i]);
    }
    free(entries);
    buffer_free(&path);
}

static bool write_profile(const char *path, const struct analysis *analysis, uint64_t end_ns,
                          struct error *error)
{
    char *bytes = NULL;
    size_t size = 0;
    struct output_file file = {.fd = -1};
    FILE *draft = open_memstream(&bytes, &size);
    bool ok = draft ? report_pprof(draft, analysis, end_ns, error) : FAIL_MEMORY(error);
    if (draft && fclose(draft) != 0)
        ok = FAIL_MEMORY(error);
    ok = ok && output_file_open(&file, path, OUTPUT_ORDINARY, error) &&
         file_write_all(file.fd, path, bytes, size, error) && output_file_publish(&file, error);
    output_file_close(&file);
    free(bytes);
    return ok;
}

bool profile_folder_add(const struct profile_folder *folder, const struct analysis *analysis,
                        uint64_t end_ns, struct error *error)
{
    struct buffer path = {0};
    bool ok = make_path(folder, end_ns, &path, error) &&
              write_profile(path.bytes, analysis, end_ns, error);
    if (ok)
        remove_oldest(folder, text_base_name(path.bytes));
    buffer_free(&path);
    return ok;
}
