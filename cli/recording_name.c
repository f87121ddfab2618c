#include "cli/recording_name.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "cli/console.h"

enum {
    MOST_AT_ONCE = 4096,
};

/*
 * The claim is a lock on one byte of the folder, chosen by the name: it leaves nothing behind, and
 * outlasts renaming. A folder takes only shared locks, so we take ours and then look for another's.
 */
static bool claim(int folder, const char *path)
{
    struct flock ours = {
        .l_type = F_RDLCK, .l_start = (off_t)(hash_string(text_base_name(path)) >> 2), .l_len = 1};
    struct flock other = ours;
    other.l_type = F_WRLCK;
    if (fcntl(folder, F_OFD_SETLK, &ours) != 0 || fcntl(folder, F_OFD_GETLK, &other) != 0 ||
        other.l_type == F_UNLCK)
        return true;
    ours.l_type = F_UNLCK;
    fcntl(folder, F_OFD_SETLK, &ours);
    return false;
}

bool recording_name_claim(struct recording_name *name, struct record_options *options,
                          bool may_differ)
{
    const char *wanted = options->output ? options->output : USUAL_RECORDING;
    struct stat status;
    name->folder = -1;
    if (strcmp(wanted, "-") == 0 || (stat(wanted, &status) == 0 && !S_ISREG(status.st_mode)))
        return true;
    snprintf(name->path, sizeof name->path, "%s", wanted);
    name->folder = open(dirname(name->path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (claim(name->folder, wanted))
        return true;
    for (unsigned number = 2; may_differ && number <= MOST_AT_ONCE; number++) {
        snprintf(name->path, sizeof name->path, "%s.%u", wanted, number);
        if (claim(name->folder, name->path)) {
            console_note("another auxc2c is using %s, so this recording goes to %s", wanted,
                         name->path);
            options->output = name->path;
            return true;
        }
    }
    console_fail("%s: another auxc2c is recording to it; name another file with -o", wanted);
    recording_name_release(name);
    return false;
}

void recording_name_release(struct recording_name *name)
{
    if (name->folder >= 0)
        close(name->folder);
    name->folder = -1;
}
