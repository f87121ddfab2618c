#include "collect/target/program.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collect/system.h"

bool program_catch_signals(struct program *program, struct error *error)
{
    static const int caught[] = {SIGINT,  SIGTERM, SIGQUIT, SIGUSR1,
                                 SIGUSR2, SIGCHLD, SIGPIPE, SIGXFSZ};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(caught); i++)
        sigaddset(&set, caught[i]);
    /* Under nohup, a hang-up must go on being ignored. */
    struct sigaction hang_up;
    if (sigaction(SIGHUP, NULL, &hang_up) == 0 && hang_up.sa_handler != SIG_IGN)
        sigaddset(&set, SIGHUP);
    program->signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    if (program->signals < 0)
        return FAIL_ERRNO(error, "cannot watch for signals");
    sigprocmask(SIG_BLOCK, &set, &program->old_mask);
    /* Were SIGCHLD ignored, the program's status would be thrown away. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &program->old_child_action);
    return true;
}

static void restore_signals(const struct program *program)
{
    sigaction(SIGCHLD, &program->old_child_action, NULL);
    sigprocmask(SIG_SETMASK, &program->old_mask, NULL);
}

static bool fail_to_run(struct program *program, const char *name, int number, struct error *error)
{
    program->status = number == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_RUNNABLE;
    if (number == ENOENT && !strchr(name, '/'))
        return FAIL(error, ERROR_USAGE,
                    "%s: command not found; for a program in this folder, write ./%s", name, name);
    errno = number;
    return FAIL_ERRNO(error, "%s: cannot run", name);
}

/* 0, or the errno that exec would give. */
static int why_not_runnable(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno == ENOTDIR ? ENOENT : errno;
    if (S_ISDIR(status.st_mode))
        return EISDIR;
    return access(path, X_OK) == 0 ? 0 : errno;
}

static int search_path(const char *name, struct buffer *path)
{
    const char *folders = getenv("PATH");
    int number = ENOENT;
    for (const char *at = folders ? folders : "/usr/local/bin:/usr/bin:/bin";; at++) {
        int length = (int)strcspn(at, ":");
        buffer_truncate(path, 0);
        buffer_printf(path, "%.*s/%s", length ? length : 1, length ? at : ".", name);
        int why = why_not_runnable(buffer_text(path));
        if (!why)
            return 0;
        if (why == EACCES && access(buffer_text(path), F_OK) == 0)
            number = why;
        at += length;
        if (!*at)
            return number;
    }
}

char *program_find(struct program *program, const char *name, struct error *error)
{
    struct buffer path = {0};
    buffer_puts(&path, name);
    int number = strchr(name, '/') ? why_not_runnable(name) : search_path(name, &path);
    if (!number && !path.failed)
        return path.bytes;
    fail_to_run(program, name, path.failed ? ENOMEM : number, error);
    buffer_free(&path);
    return NULL;
}

/* A shell sets _ to the command that it runs, which was to be the program. */
static void rename_last_command(const char *path)
{
    const char *last = getenv("_");
    struct stat named, self;
    if (last && stat(last, &named) == 0 && stat("/proc/self/exe", &self) == 0 &&
        named.st_dev == self.st_dev && named.st_ino == self.st_ino)
        setenv("_", path, 1);
}

static _Noreturn void become_program(const struct program *program, int channel,
                                     const struct launch *launch)
{
    char go;
    if (read(channel, &go, 1) == 1) {
        rename_last_command(launch->path);
        VEC_EACH (change, &launch->environment)
            putenv(*change);
        if (launch->divert_output)
            dup2(STDERR_FILENO, STDOUT_FILENO);
        restore_signals(program);
        execvp(launch->path, launch->arguments);
        int number = errno;
        send(channel, &number, sizeof number, MSG_NOSIGNAL);
    }
    _exit(STATUS_NOT_FOUND);
}

bool program_fork(struct program *program, const struct launch *launch, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return FAIL_ERRNO(error, "%s: cannot start", launch->arguments[0]);
    program->channel = ends[0];
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        become_program(program, ends[1], launch);
    }
    bool ok = pid > 0 || FAIL_ERRNO(error, "%s: cannot start", launch->arguments[0]);
    close(ends[1]);
    program->pid = ok ? pid : 0;
    return ok;
}

bool program_release(struct program *program, const char *name, struct error *error)
{
    int number = 0;
    send(program->channel, "", 1, MSG_NOSIGNAL);
    /* A successful exec closes the other end. */
    bool failed = recv(program->channel, &number, sizeof number, MSG_WAITALL) == sizeof number;
    close(program->channel);
    program->channel = -1;
    if (!failed)
        return true;
    program_wait(program, -1);
    fail_to_run(program, name, number, error);
    if (number == ENOENT)
        error_set(error, ERROR_USAGE, "%s: cannot run: its interpreter or loader is missing", name);
    return false;
}

static void reap(struct program *program)
{
    int status;
    if (!program->pid || waitpid(program->pid, &status, WNOHANG) != program->pid)
        return;
    program->pid = 0;
    program->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    if (program->asked_to_end && program->status == 128 + SIGTERM)
        program->status = 0;
}

bool program_handle_signals(struct program *program)
{
    bool stop = false;
    struct signalfd_siginfo info;
    while (read(program->signals, &info, sizeof info) == sizeof info) {
        int number = (int)info.ssi_signo;
        if (number == SIGCHLD)
            reap(program);
        if (number == SIGCHLD || number == SIGPIPE || number == SIGXFSZ)
            continue;
        if (number == SIGUSR2 && program->takes_snapshots) {
            program->snapshot_asked = true;
            continue;
        }
        /* The terminal sends its keys to the program too, and a program may signal its group. */
        bool has_it = (info.ssi_code == SI_KERNEL && number != SIGHUP && !program->is_apart) ||
                      (info.ssi_pid && info.ssi_pid == (uint32_t)program->pid);
        if (program->pid && !has_it)
            kill(program->pid, number);
        stop |= number == SIGINT || number == SIGTERM || number == SIGHUP ||
                (number == SIGQUIT && !program->pid);
    }
    return stop;
}

void program_terminate(struct program *program)
{
    if (program->pid)
        program->asked_to_end = kill(program->pid, SIGTERM) == 0;
}

void program_wait(struct program *program, int timeout_ms)
{
    uint64_t start = monotonic_now();
    for (reap(program); program->pid; program_handle_signals(program)) {
        int left = timeout_ms < 0 ? -1 : timeout_ms - (int)((monotonic_now() - start) / 1000000);
        if (timeout_ms >= 0 && left <= 0)
            return;
        poll(&(struct pollfd){.fd = program->signals, .events = POLLIN}, 1, left);
    }
}

void program_free(struct program *program)
{
    if (program->channel >= 0) {
        close(program->channel);
        if (program->pid)
            waitpid(program->pid, NULL, 0);
        program->pid = 0;
    }
    if (program->signals >= 0) {
        program_handle_signals(program);
        close(program->signals);
        restore_signals(program);
    }
    *program = PROGRAM_NONE;
}
