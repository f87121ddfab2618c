#include "experiment/lab.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "collect/recorder.h"
#include "experiment/confine.h"

enum {
    SHOWN_OUTPUT = 3000, /* bytes */
    GRACE_SECONDS = 2,
};

static double seconds_now(void)
{
    return (double)monotonic_now() / 1e9;
}

off_t lab_input_position(void)
{
    struct stat status;
    bool is_file = fstat(STDIN_FILENO, &status) == 0 && S_ISREG(status.st_mode);
    return is_file ? lseek(STDIN_FILENO, 0, SEEK_CUR) : -1;
}

static void hold_signals(struct lab *lab)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigemptyset(&lab->endings);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        struct sigaction action;
        if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&lab->endings, endings[i]);
    }
    sigset_t held = lab->endings;
    sigaddset(&held, SIGCHLD);
    sigprocmask(SIG_BLOCK, &held, &lab->old_mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &lab->old_child_action);
}

static void release_signals(const struct lab *lab)
{
    sigaction(SIGCHLD, &lab->old_child_action, NULL);
    sigprocmask(SIG_SETMASK, &lab->old_mask, NULL);
}

bool lab_open(struct lab *lab, struct lab_observer observer, off_t input_start, struct error *error)
{
    *lab = (struct lab){.observer = observer, .input_start = input_start};
    hold_signals(lab);
    char *made = temporary_folder_create(error);
    if (!made)
        return false;
    /* Programs run in other folders, where a relative $TMPDIR would lead elsewhere. */
    lab->folder = realpath(made, NULL);
    if (!lab->folder) {
        temporary_folder_destroy(made);
        return FAIL_MEMORY(error);
    }
    free(made);
    lab->log = arena_printf(&lab->arena, "%s/output", lab->folder);
    lab->recording = arena_printf(&lab->arena, "%s/perf.data", lab->folder);
    lab->binaries = arena_printf(&lab->arena, "%s/binaries", lab->folder);
    return (lab->log && lab->recording && lab->binaries) || FAIL_MEMORY(error);
}

static void append_end_of_log(const struct lab *lab, struct buffer *output)
{
    char bytes[SHOWN_OUTPUT];
    int fd = file_open_regular(lab->log);
    if (fd < 0)
        return;
    off_t size = lseek(fd, 0, SEEK_END);
    ssize_t got = pread(fd, bytes, sizeof bytes, size > SHOWN_OUTPUT ? size - SHOWN_OUTPUT : 0);
    if (got > 0)
        buffer_append(output, bytes, (size_t)got);
    close(fd);
}

void lab_close(struct lab *lab, struct buffer *output)
{
    if (lab->has_failed_run)
        append_end_of_log(lab, output);
    temporary_folder_destroy(lab->folder);
    arena_free(&lab->arena);
    release_signals(lab);
    if (lab->ending_signal)
        raise(lab->ending_signal);
}

bool lab_may_go_on(struct lab *lab, struct error *error)
{
    int number = lab->ending_signal ? 0 : sigtimedwait(&lab->endings, NULL, &(struct timespec){0});
    if (number > 0)
        lab->ending_signal = number;
    return !lab->ending_signal || FAIL(error, ERROR_CANCELLED, "interrupted");
}

void lab_tell(const struct lab *lab, bool is_passing, const char *format, ...)
{
    char step[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(step, sizeof step, format, arguments);
    va_end(arguments);
    lab->observer.tell(lab->observer.context, step, is_passing);
}

/* Gives the program's status. */
static int record_program(const struct lab *lab, const struct lab_run *run, struct error *error)
{
    struct record_request request = *run->request;
    /* Runs of different lengths are compared, so sampling must cost each of them alike. */
    request.is_steady = true;
    struct warnings warnings = WARNINGS_EMPTY;
    request.program = run->arguments;
    request.output = lab->recording;
    request.build_id_cache = lab->binaries;
    unlink(lab->recording);
    struct recorder *recorder = recorder_create(&request, &real_system, &warnings);
    if (!recorder) {
        error_set_memory(error);
        return EXIT_FAILURE;
    }
    if (recorder_prepare(recorder, error) && recorder_run(recorder, error))
        error->kind = ERROR_NONE;
    recorder_wait(recorder);
    int status = recorder_summary(recorder).status;
    recorder_destroy(recorder);
    return status;
}

static bool redirect(const struct lab *lab)
{
    int log = open(lab->log, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (log < 0 || dup2(log, STDOUT_FILENO) < 0 || dup2(log, STDERR_FILENO) < 0)
        return false;
    if (lab->input_start >= 0)
        return lseek(STDIN_FILENO, lab->input_start, SEEK_SET) >= 0;
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return nothing >= 0 && dup2(nothing, STDIN_FILENO) >= 0;
}

/* In the background, a program that asks for a password would be stopped for ever. */
static void leave_terminal(void)
{
    int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC);
    if (terminal < 0)
        return;
    ioctl(terminal, TIOCNOTTY);
    close(terminal);
}

/* The error lies in memory that the parent shares. */
static _Noreturn void become_run(const struct lab *lab, const struct lab_run *run,
                                 struct error *error)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    leave_terminal();
    release_signals(lab);
    if (redirect(lab) &&
        (!run->folder || (chdir(run->folder) == 0 && setenv("PWD", run->folder, 1) == 0))) {
        if (run->request)
            _exit(record_program(lab, run, error));
        execvp(run->arguments[0], run->arguments);
    }
    error_set_errno(error, "%s: cannot run", run->arguments[0]);
    _exit(EXIT_FAILURE);
}

/* Leaves it unreaped, so that the number of its group stays ours to signal. */
static bool has_halted(pid_t child, siginfo_t *info)
{
    info->si_pid = 0;
    return waitid(P_PID, (id_t)child, info, WEXITED | WNOHANG | WNOWAIT) != 0 || info->si_pid;
}

static void sleep_for_signal(struct lab *lab, double seconds)
{
    sigset_t awaited = lab->endings;
    sigaddset(&awaited, SIGCHLD);
    struct timespec time = {(time_t)seconds, (long)(fmod(seconds, 1) * 1e9)};
    int number = sigtimedwait(&awaited, NULL, &time);
    if (number > 0 && number != SIGCHLD)
        lab->ending_signal = number;
}

static void end_group(struct lab *lab, pid_t child)
{
    siginfo_t info;
    kill(-child, SIGTERM);
    for (double end = seconds_now() + GRACE_SECONDS;
         !has_halted(child, &info) && seconds_now() < end;)
        sleep_for_signal(lab, 0.1);
    kill(-child, SIGKILL);
}

static int await_child(struct lab *lab, struct lab_run *run, pid_t child, double start)
{
    struct confinement confinement = {.group = child};
    siginfo_t info;
    if (run->cpus)
        confinement.cpus = *run->cpus;
    while (!has_halted(child, &info) && !lab->ending_signal && !run->is_over_limit) {
        sleep_for_signal(lab, run->cpus ? confinement_enforce(&confinement) : 1);
        run->is_over_limit = run->limit > 0 && seconds_now() - start > run->limit;
    }
    run->wall = seconds_now() - start;
    if (lab->ending_signal || run->is_over_limit)
        end_group(lab, child);
    int status = 0;
    waitpid(child, &status, 0);
    return status;
}

static bool judge_status(struct lab *lab, const struct lab_run *run, int status,
                         struct error *error)
{
    lab->has_failed_run = status != 0;
    if (WIFSIGNALED(status))
        return FAIL(error, ERROR_INPUT, "%s died: %s", run->what, strsignal(WTERMSIG(status)));
    return !status ||
           FAIL(error, ERROR_INPUT, "%s failed with status %d", run->what, WEXITSTATUS(status));
}

bool lab_run(struct lab *lab, struct lab_run *run, struct error *error)
{
    if (!lab_may_go_on(lab, error))
        return false;
    struct error *childs =
        mmap(NULL, sizeof *childs, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (childs == MAP_FAILED)
        return FAIL_MEMORY(error);
    double start = seconds_now();
    pid_t child = fork();
    if (child == 0)
        become_run(lab, run, childs);
    bool ok = child > 0 || FAIL_ERRNO(error, "cannot start %s", run->what);
    if (ok) {
        setpgid(child, child);
        int status = await_child(lab, run, child, start);
        ok = lab_may_go_on(lab, error) &&
             (run->is_over_limit || (childs->kind ? FAIL(error, childs->kind, "%s", childs->message)
                                                  : judge_status(lab, run, status, error)));
    }
    munmap(childs, sizeof *childs);
    return ok;
}
