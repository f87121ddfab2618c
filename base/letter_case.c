#include "base/letter_case.h"

#include <dirent.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

/* `name` is the last part of `path`. */
static void respell(char *path, char *name)
{
    char first = *name, found[NAME_MAX + 1];
    *name = '\0';
    DIR *folder = opendir(*path ? path : ".");
    *name = first;
    if (!folder)
        return;
    size_t size = strlen(name), matches = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (size < sizeof found && strlen(entry->d_name) == size &&
            strcasecmp(entry->d_name, name) == 0 && !matches++)
            memcpy(found, entry->d_name, size);
    closedir(folder);
    if (matches == 1)
        memcpy(name, found, size);
}

void path_match_case(char *path, size_t from)
{
    for (char *name = path + from; *name; name += strspn(name, "/")) {
        char *end = strchrnul(name, '/'), after = *end;
        *end = '\0';
        if (access(path, F_OK) != 0)
            respell(path, name);
        bool exists = access(path, F_OK) == 0;
        *end = after;
        if (!exists)
            return;
        name = end;
    }
}
