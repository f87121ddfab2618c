#include "collect/capture/sleeps/sighting.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "collect/capture/sleeps/postgres.h"

enum {
    LINE_SIZE = 256,
    SMALLEST_PAGE = 4096,
    CALL_ARGUMENTS = 6,
    LOCK_PI2 = 13, /* FUTEX_LOCK_PI2, since Linux 5.14 */
    CONTENDED = 2,
    /* In 32-bit words: glibc's __owner from a mutex's start, and __cur_writer from __wrphase_futex.
     */
    MUTEX_OWNER = 2,
    RWLOCK_WRITER = 4,
    LOCK_WORDS = 5,
};

struct blocked_call {
    long number; /* -1 outside a system call, as in a page fault */
    uint64_t arguments[CALL_ARGUMENTS];
};

static bool read_line(const struct system *system, const struct thread_files *files, int *fd,
                      const char *name, char line[LINE_SIZE])
{
    if (*fd < 0) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%u/task/%u/%s", system->procfs, files->pid, files->tid,
                 name);
        if ((*fd = open(path, O_RDONLY | O_CLOEXEC)) < 0)
            return false;
    }
    ssize_t size = pread(*fd, line, LINE_SIZE - 1, 0);
    line[size > 0 ? size : 0] = '\0';
    return size > 0;
}

void thread_files_close(struct thread_files *files)
{
    if (files->syscall >= 0)
        close(files->syscall);
    if (files->schedstat >= 0)
        close(files->schedstat);
    files->syscall = files->schedstat = -1;
}

bool thread_read_times(const struct system *system, struct thread_files *files,
                       struct thread_times *times)
{
    char line[LINE_SIZE], *at = line;
    *times = (struct thread_times){0};
    if (!read_line(system, files, &files->schedstat, "schedstat", line))
        return false;
    times->running_ns = strtoull(at, &at, 10);
    times->queued_ns = strtoull(at, &at, 10);
    times->turns = strtoull(at, &at, 10);
    return true;
}

double thread_sleepiness(const struct system *system, const struct thread_files *files)
{
    struct buffer text = {0};
    read_text(&text, "%s/%u/task/%u/status", system->procfs, files->pid, files->tid);
    const char *slept = find_field(buffer_text(&text), "voluntary_ctxt_switches");
    const char *preempted = find_field(buffer_text(&text), "nonvoluntary_ctxt_switches");
    double sleeps = slept ? (double)strtoull(slept, NULL, 10) : 0;
    double turns = sleeps + (preempted ? (double)strtoull(preempted, NULL, 10) : 0);
    buffer_free(&text);
    return turns > 0 ? sleeps / turns : 0;
}

static struct blocked_call parse_call(char *line, struct sleep_sighting *sighting)
{
    struct blocked_call call = {.number = strtol(line, &line, 10)};
    for (size_t i = 0; call.number >= 0 && i < CALL_ARGUMENTS; i++)
        call.arguments[i] = strtoull(line, &line, 16);
    sighting->sp = strtoull(line, &line, 16);
    sighting->pc = strtoull(line, &line, 16);
    return call;
}

static bool waits_for_clients(long number)
{
    static const long numbers[] = {
        SYS_accept,
        SYS_accept4,
        SYS_epoll_pwait,
#ifdef SYS_epoll_wait
        SYS_epoll_wait,
#endif
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (number == numbers[i])
            return true;
    return false;
}

static void read_futex(const struct blocked_call *call, struct stored_sleep *sleep)
{
    uint32_t command = (uint32_t)call->arguments[1] & (uint32_t)FUTEX_CMD_MASK;
    uint32_t expected = (uint32_t)call->arguments[2], words[LOCK_WORDS] = {0};
    bool inherits = command == FUTEX_LOCK_PI || command == LOCK_PI2;
    bool may_be_rwlock = command == FUTEX_WAIT_BITSET && (expected | 1) == (CONTENDED | 1);
    sleep->address = call->arguments[0];
    sleep->shape = !inherits && expected == CONTENDED ? SLEEP_FUTEX_TWO : SLEEP_FUTEX;
    uint64_t start = inherits ? sleep->address : sleep->address & ~(uint64_t)7;
    if (inherits || expected == CONTENDED || may_be_rwlock)
        process_vm_readv((pid_t)sleep->tid, &(struct iovec){words, sizeof words}, 1,
                         &(struct iovec){(void *)start, sizeof words}, 1, 0);
    /* Robust and priority-inheriting mutexes keep their owner in the futex itself. */
    if (inherits || (expected & ~(uint32_t)FUTEX_TID_MASK) == FUTEX_WAITERS)
        sleep->holder = (inherits ? words[0] : expected) & FUTEX_TID_MASK;
    else if (expected == CONTENDED && start == sleep->address)
        sleep->holder = words[MUTEX_OWNER];
    if (sleep->holder)
        sleep->shape = SLEEP_MUTEX;
    else if (may_be_rwlock)
        sleep->holder = words[RWLOCK_WRITER];
}

static void read_stack(struct sleep_sighting *sighting)
{
    /* The page after the first need not exist. */
    size_t size = sizeof sighting->words;
    size_t first = min_u64(size, SMALLEST_PAGE - sighting->sp % SMALLEST_PAGE);
    struct iovec there[] = {{(void *)sighting->sp, first},
                            {(void *)(sighting->sp + first), size - first}};
    ssize_t got = process_vm_readv((pid_t)sighting->sleep.tid,
                                   &(struct iovec){sighting->words, size}, 1, there, 2, 0);
    sighting->word_count = got > 0 ? (size_t)got / sizeof *sighting->words : 0;
}

/* A zombie's files are root's, whoever ran it. */
static bool has_memory(const struct system *system, const struct thread_files *files)
{
    char line[LINE_SIZE];
    int fd = -1;
    bool has_some = read_line(system, files, &fd, "statm", line) && line[0] != '0';
    if (fd >= 0)
        close(fd);
    return has_some;
}

enum thread_state thread_sight(const struct system *system, struct thread_files *files,
                               struct sleep_sighting *sighting, struct thread_times *times)
{
    char line[LINE_SIZE], again[LINE_SIZE];
    if (!read_line(system, files, &files->syscall, "syscall", line))
        return errno == ENOENT || errno == ESRCH || !has_memory(system, files) ? THREAD_GONE
                                                                               : THREAD_HIDDEN;
    if (line[0] == 'r')
        return THREAD_AWAKE;
    struct blocked_call call = parse_call(line, sighting);
    /* The kernel's own threads have no registers, nor have those that are exiting. */
    if (!sighting->pc)
        return THREAD_GONE;
    if ((sighting->pc | sighting->sp) <= UINT32_MAX)
        return THREAD_HIDDEN;
    sighting->sleep = (struct stored_sleep){.pid = files->pid, .tid = files->tid};
    if (call.number == SYS_futex)
        read_futex(&call, &sighting->sleep);
    else if (waits_for_clients(call.number))
        sighting->sleep.shape = SLEEP_FOR_CLIENTS;
    read_stack(sighting);
    sighting->wait_event = files->event_pointer ? postgres_lock_event(system, files) : 0;
    thread_read_times(system, files, times);
    /* Had it woken meanwhile, the stack would be that of other code. */
    return read_line(system, files, &files->syscall, "syscall", again) && !strcmp(line, again)
               ? THREAD_ASLEEP
               : THREAD_AWAKE;
}
