/*
 * The ways to run a program. Each gives the tracker's variables to one that can load it. They may
 * be called between vfork and exec, and so keep to the stack.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "environment.h"
#include "fitness.h"
#include "linkage.h"
#include "log_file.h"

#define SHELL "/bin/sh"

enum {
    MOST_STACK_BYTES = 8192,
    LONGEST_ARGUMENT = 128 << 10, /* that the kernel takes */
};

/* Older C libraries do not declare it. */
EXPORTED int execveat(int folder, const char *path, char *const arguments[],
                      char *const environment[], int flags);

/* What a child is to be given. */
struct bequest {
    const char *library; /* NULL if it runs untracked */
    struct proc_path library_path;
    char *const *environment, *const *preload;
    size_t count, size;
    void *mapped;
};

static bool leads_to_library(const char *path)
{
    return is_handed_file(AT_FDCWD, path, &log_file.handover.library) &&
           syscall(SYS_faccessat, AT_FDCWD, path, R_OK) == 0;
}

/* After a change of root or user it may be out of reach, and the child's loader would say so. */
static const char *find_library(struct proc_path *room)
{
    const struct heap_handover *handover = &log_file.handover;
    if (!handover->library.fd)
        return leads_to_library(linkage.own_path) ? linkage.own_path : NULL;
    *room = proc_path_of(0, handover->library.fd);
    if (!leads_to_library(room->text))
        *room = proc_path_of(handover->recorder, handover->library.fd);
    return leads_to_library(room->text) ? room->text : NULL;
}

static bool is_tracking(void)
{
    return log_file.control && !log_file_has_stopped();
}

static void plan_bequest(struct bequest *bequest, enum fitness fitness, char *const *environment)
{
    *bequest = (struct bequest){.environment = environment,
                                .preload = environment_find(environment, PRELOAD_PREFIX)};
    const char *preload = bequest->preload ? *bequest->preload : PRELOAD_PREFIX;
    /* One that has the variable already belongs to another recorder. */
    if (fitness > FITNESS_STATIC || !is_tracking() || is_sanitizer_library(preload) ||
        environment_find(environment, HANDOVER_PREFIX) ||
        !(bequest->library = find_library(&bequest->library_path)))
        return;
    while (environment && environment[bequest->count])
        bequest->count++;
    bequest->size = (bequest->count + 3) * sizeof(char *) + strlen(bequest->library) +
                    strlen(preload) + sizeof ":";
}

static char *put_preload(char *at, const struct bequest *bequest)
{
    at = stpcpy(stpcpy(at, PRELOAD_PREFIX), bequest->library);
    if (bequest->preload)
        at = stpcpy(stpcpy(at, ":"), *bequest->preload + strlen(PRELOAD_PREFIX));
    return at;
}

static char *const *child_environment(struct bequest *bequest, char **list)
{
    if (bequest->size > MOST_STACK_BYTES)
        list = bequest->mapped = map_private(bequest->size);
    if (!bequest->library || !list)
        return bequest->environment;
    size_t count = bequest->count;
    char *preload = (char *)(list + count + 3);
    put_preload(preload, bequest);
    for (size_t i = 0; i < count; i++)
        list[i] = &bequest->environment[i] == bequest->preload ? preload : bequest->environment[i];
    if (!bequest->preload)
        list[count++] = preload;
    list[count] = (char *)environment_handover_entry();
    list[count + 1] = NULL;
    return list;
}

static void release(const struct bequest *bequest)
{
    int saved = errno;
    if (bequest->mapped)
        syscall(SYS_munmap, bequest->mapped, bequest->size);
    errno = saved;
}

/* Declares `inherited`, the environment for a program of this fitness, for the hook's duration. */
#define BEQUEATH(fitness, environment)                                                             \
    int saved = errno;                                                                             \
    struct bequest bequest __attribute__((cleanup(release)));                                      \
    plan_bequest(&bequest, is_tracking() ? (fitness) : FITNESS_FOREIGN, environment);              \
    char **room = __builtin_alloca(bequest.size > MOST_STACK_BYTES ? 1 : bequest.size + 1);        \
    char *const *inherited = child_environment(&bequest, room);                                    \
    errno = saved

__attribute__((noinline)) static enum fitness fitness_in_path(const char *name)
{
    if (strchr(name, '/'))
        return fitness_of_path(AT_FDCWD, name);
    char *const *setting = environment_find(environ, "PATH=");
    for (const char *at = setting ? *setting + strlen("PATH=") : "/bin:/usr/bin";; at++) {
        size_t length = strcspn(at, ":");
        char path[PATH_MAX];
        if (length + strlen(name) + 2 <= sizeof path) {
            stpcpy(stpcpy(mempcpy(path, at, length), length ? "/" : ""), name);
            if (syscall(SYS_faccessat, AT_FDCWD, path, X_OK) == 0)
                return fitness_of_path(AT_FDCWD, path);
        }
        at += length;
        if (!*at)
            return FITNESS_FIT;
    }
}

typedef int exec_function(const char *program, char *const arguments[], char *const environment[]);

static int run_path(exec_function *exec, const char *path, char *const arguments[],
                    char *const environment[])
{
    BEQUEATH(fitness_of_path(AT_FDCWD, path), environment);
    return exec(path, arguments, inherited);
}

static int run_name(exec_function *exec, const char *name, char *const arguments[],
                    char *const environment[])
{
    BEQUEATH(fitness_in_path(name), environment);
    return exec(name, arguments, inherited);
}

EXPORTED int execve(const char *path, char *const arguments[], char *const environment[])
{
    return run_path(NEXT(execve), path, arguments, environment);
}

EXPORTED int execvpe(const char *name, char *const arguments[], char *const environment[])
{
    return run_name(NEXT(execvpe), name, arguments, environment);
}

/* These two take no environment, so a library's stand-in for one starts an untracked program. */
EXPORTED int execv(const char *path, char *const arguments[])
{
    if (NEXT(execv) != IN_LIBC(execv))
        return NEXT(execv)(path, arguments);
    return run_path(IN_LIBC(execve), path, arguments, environ);
}

EXPORTED int execvp(const char *name, char *const arguments[])
{
    if (NEXT(execvp) != IN_LIBC(execvp))
        return NEXT(execvp)(name, arguments);
    return run_name(IN_LIBC(execvpe), name, arguments, environ);
}

static int run_list(enum hook hook, const char *program, const char *first, va_list *rest)
{
    va_list counted;
    va_copy(counted, *rest);
    size_t count = 1;
    for (const char *word = first; word; word = va_arg(counted, const char *))
        count++;
    char *const *environment = hook == HOOK_execle ? va_arg(counted, char *const *) : environ;
    va_end(counted);
    char **arguments = __builtin_alloca(count * sizeof *arguments);
    for (size_t i = 0; i < count; i++)
        arguments[i] = i ? va_arg(*rest, char *) : (char *)first;
    /* A list cannot be passed on, so a library's stand-in is reached through the array form. */
    if (next_function(hook) != linkage.in_libc[hook])
        return hook == HOOK_execle   ? execve(program, arguments, environment)
               : hook == HOOK_execlp ? execvp(program, arguments)
                                     : execv(program, arguments);
    return hook == HOOK_execlp ? run_name(IN_LIBC(execvpe), program, arguments, environment)
                               : run_path(IN_LIBC(execve), program, arguments, environment);
}

#define LIST_FORM(name)                                                                            \
    EXPORTED int name(const char *program, const char *first, ...)                                 \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, first);                                                                     \
        int status = run_list(HOOK_##name, program, first, &rest);                                 \
        va_end(rest);                                                                              \
        return status;                                                                             \
    }

LIST_FORM(execl)
LIST_FORM(execle)
LIST_FORM(execlp)

EXPORTED int fexecve(int fd, char *const arguments[], char *const environment[])
{
    BEQUEATH(fitness_of_descriptor(fd), environment);
    return NEXT(fexecve)(fd, arguments, inherited);
}

int execveat(int folder, const char *path, char *const arguments[], char *const environment[],
             int flags)
{
    BEQUEATH(*path ? fitness_of_path(folder, path) : fitness_of_descriptor(folder), environment);
    return NEXT(execveat)(folder, path, arguments, inherited, flags);
}

EXPORTED int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                         const posix_spawnattr_t *attributes, char *const arguments[],
                         char *const environment[])
{
    BEQUEATH(fitness_of_path(AT_FDCWD, path), environment);
    return NEXT(posix_spawn)(pid, path, actions, attributes, arguments, inherited);
}

EXPORTED int posix_spawnp(pid_t *pid, const char *name, const posix_spawn_file_actions_t *actions,
                          const posix_spawnattr_t *attributes, char *const arguments[],
                          char *const environment[])
{
    BEQUEATH(fitness_in_path(name), environment);
    return NEXT(posix_spawnp)(pid, name, actions, attributes, arguments, inherited);
}

static char *put_quoted(char *at, const char *text)
{
    *at++ = '\'';
    for (; *text; text++)
        at = *text == '\'' ? stpcpy(at, "'\\''") : mempcpy(at, text, 1);
    return stpcpy(at, "' ");
}

/*
 * system and popen start the shell with `environ`, which other threads are using. So that shell is
 * told to replace itself with a tracked one.
 */
static const char *tracked_command(struct bequest *bequest, const char *command)
{
    int saved = errno;
    plan_bequest(bequest, command ? fitness_of_path(AT_FDCWD, SHELL) : FITNESS_FOREIGN, environ);
    size_t preload_size = bequest->size;
    if (bequest->library) {
        bequest->size = 5 * (preload_size + strlen(command) + strlen(environment_handover_entry()));
        bequest->mapped = bequest->size < LONGEST_ARGUMENT ? map_private(bequest->size) : NULL;
    }
    errno = saved;
    if (!bequest->mapped)
        return command;
    char *preload = bequest->mapped, *text = put_preload(preload, bequest) + 1;
    char *at =
        put_quoted(put_quoted(stpcpy(text, "export "), preload), environment_handover_entry());
    stpcpy(put_quoted(stpcpy(at, "; exec " SHELL " -c "), command), "sh");
    return text;
}

EXPORTED int system(const char *command)
{
    struct bequest bequest __attribute__((cleanup(release)));
    return NEXT(system)(tracked_command(&bequest, command));
}

EXPORTED FILE *popen(const char *command, const char *mode)
{
    struct bequest bequest __attribute__((cleanup(release)));
    return NEXT(popen)(tracked_command(&bequest, command), mode);
}

/*
 * A static program passes the variables on to whatever it starts. AddressSanitizer would then
 * refuse to come second, though all calls still reach it.
 */
EXPORTED const char *__asan_default_options(void);

const char *__asan_default_options(void)
{
    const char *options = NEXT(__asan_default_options) ? NEXT(__asan_default_options)() : "";
    return *options ? options : "verify_asan_link_order=0";
}
