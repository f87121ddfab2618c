#include "environment.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "threads.h"

static char handover_entry[sizeof HANDOVER_PREFIX + sizeof(struct heap_handover) / 8 * 21];

char *const *environment_find(char *const *environment, const char *prefix)
{
    char *const *found = NULL;
    for (; environment && *environment; environment++)
        if (strncmp(*environment, prefix, strlen(prefix)) == 0)
            found = environment;
    return found;
}

bool environment_read_handover(struct heap_handover *handover)
{
    char *const *entry = environment_find(environ, HANDOVER_PREFIX);
    if (!entry || strlen(*entry) >= sizeof handover_entry)
        return false;
    /* A program that sets its title writes over the original. */
    memcpy(handover_entry, *entry, strlen(*entry));
    uint64_t numbers[sizeof *handover / sizeof(uint64_t)] = {0};
    const char *at = handover_entry + strlen(HANDOVER_PREFIX);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++, at += *at == ',')
        for (; *at >= '0' && *at <= '9'; at++)
            numbers[i] = numbers[i] * 10 + (uint64_t)(*at - '0');
    memcpy(handover, numbers, sizeof numbers);
    return true;
}

const char *environment_handover_entry(void)
{
    return handover_entry[0] ? handover_entry : NULL;
}

static char *put_decimal(char *at, uint64_t number)
{
    at = number >= 10 ? put_decimal(at, number / 10) : at;
    *at = (char)('0' + number % 10);
    return at + 1;
}

struct proc_path proc_path_of(uint64_t pid, uint64_t fd)
{
    struct proc_path path = {0};
    char *at = stpcpy(path.text, "/proc/");
    at = pid ? put_decimal(at, pid) : stpcpy(at, "self");
    put_decimal(stpcpy(at, "/fd/"), fd);
    return path;
}

bool is_handed_file(int folder, const char *path, const struct handed_file *file)
{
    struct stat status;
    return syscall(SYS_newfstatat, folder, path, &status, AT_EMPTY_PATH) == 0 &&
           status.st_dev == file->device && status.st_ino == file->inode;
}

/*
 * Moves the entry to the front and starts the list after it. The array keeps its end, behind which
 * some programs look for the auxiliary vector. Only the kernel's own array may be treated so: one
 * that a library's setenv has made is closed up instead.
 */
static void remove_entry(char *const *entry, bool is_original)
{
    char **place = (char **)entry, *removed = *entry;
    if (!is_original) {
        for (; *place; place++)
            place[0] = place[1];
        return;
    }
    for (; place > environ; place--)
        place[0] = place[-1];
    *environ++ = removed;
}

/* glibc passes these to constructors. */
__attribute__((constructor)) static void hide_variables(int count, char **arguments)
{
    thread_find();
    bool is_original = environ == arguments + count + 1;
    char *const *entry = environment_find(environ, HANDOVER_PREFIX);
    if (!entry)
        return;
    remove_entry(entry, is_original);
    entry = environment_find(environ, PRELOAD_PREFIX);
    size_t length = strlen(linkage.own_path), prefix = strlen(PRELOAD_PREFIX);
    if (!entry || strncmp(*entry + prefix, linkage.own_path, length) != 0)
        return;
    /* A colon after our name means that the program had a list of its own. */
    if ((*entry)[prefix + length] == ':')
        *(char **)entry = memcpy(*entry + length + 1, PRELOAD_PREFIX, prefix);
    else if (!(*entry)[prefix + length])
        remove_entry(entry, is_original);
}
