#include "traces/stepper.h"

#ifdef __x86_64__
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/files.h"
#include "base/text.h"
#include "traces/real_addresses.h"

enum {
    MOST_THREADS = 64,
    TURN = 40, /* steps of one thread before the next gets its turn */
};

struct thread {
    pid_t tid;
    bool is_busy, is_gone; /* busy: in a system call, or not started yet */
    bool changes_mappings;
    uint64_t abort_handler;
    uint64_t steps, snapshots;
};

struct stepper {
    struct stepped_run *run;
    struct thread threads[MOST_THREADS];
    size_t count;
};

static bool add_mapping(struct stepped_run *run, char *line)
{
    struct mmap_record mmap = {0};
    char *at = line;
    mmap.start = strtoull(at, &at, 16);
    mmap.length = strtoull(at + 1, &at, 16) - mmap.start;
    mmap.protection = (at[1] == 'r' ? PROT_READ : 0) | (at[2] == 'w' ? PROT_WRITE : 0) |
                      (at[3] == 'x' ? PROT_EXEC : 0);
    mmap.flags = at[4] == 's' ? MAP_SHARED : MAP_PRIVATE;
    mmap.file_offset = strtoull(at + 5, &at, 16);
    const char *path = strpbrk(at, "/[");
    mmap.path = arena_strdup(&run->arena, path ? path : "//anon");
    if (!mmap.path)
        return false;
    for (size_t i = run->mappings.count; i--;) {
        const struct mmap_record *old = &run->mappings.items[i].mmap;
        if (old->start >= mmap.start + mmap.length || mmap.start >= old->start + old->length)
            continue;
        if (old->start == mmap.start && old->length == mmap.length &&
            old->protection == mmap.protection && strcmp(old->path, mmap.path) == 0)
            return true;
        break;
    }
    return VEC_PUSH(&run->mappings, (struct stepped_mapping){run->steps.count, mmap});
}

static bool read_mappings(struct stepped_run *run, struct error *error)
{
    char path[64];
    struct buffer text = {0};
    snprintf(path, sizeof path, "/proc/%" PRIu32 "/maps", run->tids.items[0]);
    bool ok = file_slurp(path, 1 << 24, &text, error);
    for (char *rest = text.bytes, *line; ok && text.size && (line = text_next_line(&rest));)
        ok = strstr(line, "[vsyscall]") || add_mapping(run, line) || FAIL_MEMORY(error);
    buffer_free(&text);
    return ok;
}

static bool add_thread(struct stepper *stepper, pid_t tid, bool is_busy, struct error *error)
{
    if (stepper->count == MOST_THREADS)
        return FAIL(error, ERROR_LIMIT, "too many threads to step");
    stepper->threads[stepper->count++] = (struct thread){.tid = tid, .is_busy = is_busy};
    return VEC_PUSH(&stepper->run->tids, (uint32_t)tid) || FAIL_MEMORY(error);
}

static uint64_t perf_register(const struct user_regs_struct *regs, unsigned number)
{
    const uint64_t values[] = {
        regs->rax, regs->rbx, regs->rcx, regs->rdx,    regs->rsi,       regs->rdi,
        regs->rbp, regs->rsp, regs->rip, regs->eflags, [16] = regs->r8, regs->r9,
        regs->r10, regs->r11, regs->r12, regs->r13,    regs->r14,       regs->r15};
    return number < COUNT_OF(values) ? values[number] : 0;
}

static enum step_kind kind_of(const struct insn *insn, const uint8_t *code)
{
    if (memcmp(code, "\xf3\x48\x0f\xae\xe0", 5) == 0) /* only `ptwrite %rax` */
        return STEP_PTWRITE;
    if (memcmp(code, "\xc7\xf8", 2) == 0)
        return STEP_XBEGIN;
    if (memcmp(code, "\x0f\x01\xd5", 3) == 0)
        return STEP_XEND;
    if (memcmp(code, "\xc6\xf8", 2) == 0)
        return STEP_XABORT;
    if (memcmp(code, "\x0f\x05", 2) == 0)
        return STEP_SYSCALL;
    switch (insn->flow) {
    case FLOW_CONDITIONAL:
        return STEP_CONDITIONAL;
    case FLOW_JUMP:
        return insn->indirect ? STEP_INDIRECT_JUMP : STEP_JUMP;
    case FLOW_CALL:
        return insn->indirect ? STEP_INDIRECT_CALL : STEP_CALL;
    case FLOW_RETURN:
        return STEP_RETURN;
    default:
        return STEP_PLAIN;
    }
}

static bool describe(struct thread *thread, const struct user_regs_struct *regs, struct step *step)
{
    long words[2];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = ptrace(PTRACE_PEEKTEXT, thread->tid, regs->rip + 8 * i, NULL);
    const uint8_t *code = (const uint8_t *)words;
    struct insn insn;
    if (!insn_decode(ARCH_X86_64, code, sizeof words, regs->rip, &insn))
        return false;
    step->ip = regs->rip;
    step->next = step->ip + insn.length;
    step->length = insn.length;
    step->kind = (uint8_t)kind_of(&insn, code);
    struct known_registers known = {0};
    uint64_t addresses[INSN_MAX_ACCESSES];
    for (unsigned reg = 0; reg < REGISTER_COUNT; reg++)
        known_set(&known, (uint8_t)reg, perf_register(regs, reg));
    known_set(&known, OPERAND_THREAD_BASE, regs->fs_base);
    real_addresses(&insn, &known, addresses);
    for (unsigned i = 0; i < insn.access_count; i++) {
        if (!addresses[i])
            continue;
        step->stores = insn.accesses[i].writes;
        step->source = step->value;
        step->value = addresses[i];
    }
    if (step->kind == STEP_PTWRITE)
        step->value = regs->rax;
    else if (step->kind == STEP_XBEGIN)
        thread->abort_handler = step->next + (uint64_t)(int32_t)load_u32(code + 2);
    else if (step->kind == STEP_XABORT)
        step->next = thread->abort_handler;
    return true;
}

static const struct stepped_snapshot *take_snapshot(struct stepped_run *run, struct thread *thread,
                                                    const struct user_regs_struct *regs)
{
    struct stepped_snapshot snapshot = {.number = ++thread->snapshots};
    size_t count = 0;
    for (unsigned reg = 0; reg < REGISTER_COUNT; reg++)
        if (SNAPSHOT_REGISTERS & BIT(reg))
            snapshot.registers[count++] = perf_register(regs, reg);
    struct iovec ours = {snapshot.stack, sizeof snapshot.stack};
    struct iovec theirs = {(void *)regs->rsp, sizeof snapshot.stack};
    return process_vm_readv(thread->tid, &ours, 1, &theirs, 1, 0) == sizeof snapshot.stack
               ? arena_copy(&run->arena, &snapshot, 1, sizeof snapshot)
               : NULL;
}

static bool step_once(struct stepper *stepper, struct thread *thread, struct error *error)
{
    struct user_regs_struct regs;
    struct step step = {.thread = (uint32_t)(thread - stepper->threads)};
    if (ptrace(PTRACE_GETREGS, thread->tid, NULL, &regs)) {
        thread->is_busy = true; /* another thread is ending the process */
        return true;
    }
    if (!describe(thread, &regs, &step))
        return FAIL(error, ERROR_INPUT, "no instruction at %#llx", regs.rip);
    if (step.kind >= STEP_PTWRITE) {
        regs.rip = step.next;
        ptrace(PTRACE_SETREGS, thread->tid, NULL, &regs);
    } else if (step.kind == STEP_SYSCALL) {
        thread->is_busy = true;
        thread->changes_mappings =
            regs.rax == SYS_mmap || regs.rax == SYS_brk || regs.rax == SYS_mprotect;
        ptrace(PTRACE_SINGLESTEP, thread->tid, NULL, NULL);
    } else {
        /* A repeated string instruction stops after every element. */
        do {
            int status;
            if (ptrace(PTRACE_SINGLESTEP, thread->tid, NULL, NULL) ||
                waitpid(thread->tid, &status, __WALL) < 0 || !WIFSTOPPED(status) ||
                WSTOPSIG(status) != SIGTRAP || ptrace(PTRACE_GETREGS, thread->tid, NULL, &regs))
                return FAIL(error, ERROR_INPUT, "the program died at %#" PRIx64, step.ip);
        } while (regs.rip == step.ip && step.kind == STEP_PLAIN);
        step.next = regs.rip;
        if (++thread->steps % SNAPSHOT_PERIOD == 0 &&
            !(step.after = take_snapshot(stepper->run, thread, &regs)))
            return FAIL_ERRNO(error, "cannot copy the program's stack");
    }
    return VEC_PUSH(&stepper->run->steps, step) || FAIL_MEMORY(error);
}

static bool poll_thread(struct stepper *stepper, struct thread *thread, struct error *error)
{
    int status;
    pid_t got = waitpid(thread->tid, &status, __WALL | WNOHANG);
    if (!got)
        return true;
    thread->is_gone = got < 0 || !WIFSTOPPED(status);
    bool has_forked = status >> 16 == PTRACE_EVENT_FORK;
    if (!thread->is_gone && (has_forked || status >> 16 == PTRACE_EVENT_CLONE)) {
        unsigned long child;
        stepper->run->forked |= (uint64_t)has_forked << stepper->count % MOST_THREADS;
        ptrace(PTRACE_GETEVENTMSG, thread->tid, NULL, &child);
        ptrace(PTRACE_SINGLESTEP, thread->tid, NULL, NULL);
        if (waitpid((pid_t)child, &status, __WALL) < 0)
            return FAIL_ERRNO(error, "cannot wait for a new thread");
        return add_thread(stepper, (pid_t)child, false, error);
    }
    thread->is_busy = false;
    return thread->is_gone || !thread->changes_mappings || read_mappings(stepper->run, error);
}

static bool step_all(struct stepper *stepper, struct error *error)
{
    for (bool any_alive = true; any_alive;) {
        size_t before = stepper->run->steps.count;
        any_alive = false;
        for (struct thread *thread = stepper->threads; thread < stepper->threads + stepper->count;
             thread++) {
            if (!thread->is_gone && thread->is_busy && !poll_thread(stepper, thread, error))
                return false;
            for (unsigned i = 0; i < TURN && !thread->is_gone && !thread->is_busy; i++)
                if (!step_once(stepper, thread, error))
                    return false;
            any_alive |= !thread->is_gone;
        }
        siginfo_t news;
        if (any_alive && stepper->run->steps.count == before)
            waitid(P_ALL, 0, &news, WEXITED | WSTOPPED | WNOWAIT | __WALL);
    }
    return true;
}

/* Tracer and program take turns, which is several times faster without waking another CPU. */
static void stay_on_this_cpu(void)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
}

bool stepped_run_record(struct stepped_run *run, char *const *command, bool from_entry,
                        struct error *error)
{
    struct stepper stepper = {.run = run};
    stay_on_this_cpu();
    pid_t pid = fork();
    if (pid < 0)
        return FAIL_ERRNO(error, "cannot fork");
    if (!pid) {
        sigset_t unwanted; /* a signal would look like a step */
        sigemptyset(&unwanted);
        sigaddset(&unwanted, SIGCHLD);
        sigprocmask(SIG_BLOCK, &unwanted, NULL);
        if (!ptrace(PTRACE_TRACEME, 0, NULL, NULL))
            execvp(command[0], command);
        _exit(127);
    }
    int status;
    if (waitpid(pid, &status, 0) < 0 || !WIFSTOPPED(status))
        return FAIL(error, ERROR_SYSTEM, "cannot run %s under ptrace", command[0]);
    ptrace(PTRACE_SETOPTIONS, pid, NULL,
           PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_EXITKILL);
    if (!from_entry && (ptrace(PTRACE_CONT, pid, NULL, NULL) || waitpid(pid, &status, 0) < 0 ||
                        !WIFSTOPPED(status) || status >> 8 != SIGTRAP))
        return FAIL(error, ERROR_INPUT, "%s did not come to an int3", command[0]);
    return add_thread(&stepper, pid, false, error) && read_mappings(run, error) &&
           step_all(&stepper, error);
}
#else
bool stepped_run_record(struct stepped_run *run, char *const *command, bool from_entry,
                        struct error *error)
{
    (void)run;
    (void)from_entry;
    return FAIL(error, ERROR_UNSUPPORTED, "%s can be stepped only on x86-64", command[0]);
}
#endif

void stepped_run_free(struct stepped_run *run)
{
    VEC_FREE(&run->steps);
    VEC_FREE(&run->tids);
    VEC_FREE(&run->mappings);
    arena_free(&run->arena);
}
