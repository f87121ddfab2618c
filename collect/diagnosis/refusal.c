#include "collect/diagnosis/refusal.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum {
    CAPABILITY_PERFMON = 38,
    /* Debian and Ubuntu add levels above this one, which yield to CAP_SYS_ADMIN alone. */
    HIGHEST_USUAL_LEVEL = 2,
};

struct standing read_standing(const struct system *system)
{
    struct standing standing = {.paranoid = (int)system_setting(system, "perf_event_paranoid", 2)};
    struct buffer text = {0};
    read_text(&text, "%s/self/status", system->procfs);
    const char *capabilities = find_field(buffer_text(&text), "CapEff");
    const char *seccomp = find_field(buffer_text(&text), "Seccomp");
    bool is_strict = standing.paranoid > HIGHEST_USUAL_LEVEL;
    uint64_t enough = BIT(CAP_SYS_ADMIN) | (is_strict ? 0 : BIT(CAPABILITY_PERFMON));
    standing.capability = is_strict ? "SYS_ADMIN" : "PERFMON";
    standing.capable = capabilities && (strtoull(capabilities, NULL, 16) & enough);
    standing.filtered = seccomp && *seccomp == '2';
    /* Capabilities inside a user namespace do not count for perf events. */
    if (read_text(&text, "%s/self/uid_map", system->procfs) &&
        !strstr(buffer_text(&text), "4294967295"))
        standing.capable = false;
    buffer_free(&text);
    return standing;
}

static void explain_filter(struct standing standing, struct buffer *out)
{
    buffer_printf(out,
                  "A seccomp filter blocks it, as container runtimes do by default. Start the "
                  "container with --cap-add %s, or record from the host with -p or "
                  "--cgroup.",
                  standing.capability);
}

static void explain_permission(const struct system *system, const struct event_attr *attr,
                               const struct open_failure *failure, struct buffer *out)
{
    struct standing standing = read_standing(system);
    bool whole_cpus = failure->task->tid == UNKNOWN_ID;
    int needed = whole_cpus ? 0 : attr->flags & ATTR_EXCLUDE_KERNEL ? 2 : 1;
    if (standing.filtered && failure->number == EPERM)
        explain_filter(standing, out);
    else if (!standing.capable && standing.paranoid > needed)
        buffer_printf(out,
                      "kernel.perf_event_paranoid is %d, and %s needs %d or less. Run `sudo sysctl "
                      "kernel.perf_event_paranoid=%d`, or record as root or with CAP_%s%s.",
                      standing.paranoid,
                      whole_cpus    ? "recording whole CPUs or a cgroup"
                      : needed == 1 ? "sampling the kernel"
                                    : "sampling your own programs",
                      needed, needed, standing.capability,
                      whole_cpus ? ", or choose your own processes with -p" : "");
    else if (!standing.capable && failure->task->is_attached)
        buffer_printf(out,
                      "Process %u belongs to another user or has changed its credentials. Record "
                      "as root, or with CAP_PERFMON and CAP_SYS_PTRACE.",
                      failure->task->pid);
    else if (standing.filtered)
        explain_filter(standing, out);
    else
        buffer_puts(out,
                    "kernel.perf_event_paranoid allows it, so a security module (SELinux, "
                    "AppArmor or lockdown) forbids it; the audit log or dmesg names the rule.");
}

static void explain_descriptors(const struct event_plan *plan, const struct target *target,
                                bool is_of_system, struct buffer *out)
{
    size_t cpus = 0, threads = target->tasks.count, needed = plan_descriptors(plan, threads);
    VEC_EACH (event, &plan->events)
        cpus = max_u64(cpus, event->cpus.count);
    buffer_printf(out, "%zu thread%s on %zu CPU%s need%s %zu open files. ", threads,
                  text_plural(threads), cpus, text_plural(cpus), threads == 1 ? "s" : "", needed);
    if (is_of_system)
        buffer_puts(out, "Raise fs.file-max.");
    else
        buffer_printf(out, "Allow `ulimit -n %zu`, by nofile in /etc/security/limits.conf.",
                      needed);
    if (threads > 1)
        buffer_puts(out, " Or record whole CPUs, which needs a few for each: as root with -p for "
                         "the timer, or with -a or --cgroup.");
}

static void explain_open(const struct system *system, const struct event_plan *plan,
                         const struct target *target, const struct open_failure *failure,
                         struct buffer *out)
{
    const struct event_attr *attr = &plan->events.items[failure->event].attr;
    switch (failure->number) {
    case EACCES:
    case EPERM:
        explain_permission(system, attr, failure, out);
        break;
    case ENOSYS:
        if (read_standing(system).filtered)
            explain_filter(read_standing(system), out);
        else
            buffer_puts(out, "This kernel, sandbox or emulator has no perf events. Record on a "
                             "Linux kernel built with CONFIG_PERF_EVENTS.");
        break;
    case ESRCH:
        buffer_puts(out, "The process has exited; choose one that is running.");
        break;
    case EMFILE:
    case ENFILE:
        explain_descriptors(plan, target, failure->number == ENFILE, out);
        break;
    case ENODATA:
        buffer_puts(out, "This CPU samples loads only in a group with an auxiliary event. Leave "
                         "out -e, or write {cpu/mem-loads-aux/,cpu/mem-loads/}:P.");
        break;
    case E2BIG:
        buffer_puts(out, "This kernel is older than a setting of the event. Use a newer kernel, "
                         "or --source timer.");
        break;
    case EBUSY:
        buffer_puts(out,
                    "Another profiler has this PMU to itself. Stop it, or use --source timer.");
        break;
    default:
        if (target->cgroup_fd >= 0 && (failure->number == EBADF || failure->number == ENOENT))
            buffer_puts(out, "That folder is not a cgroup with the perf_event controller; "
                             "/proc/PID/cgroup names a process's cgroup.");
        else if (attr->type == PERF_TYPE_SOFTWARE)
            buffer_puts(out, "This kernel cannot sample a program's registers on a timer; record "
                             "on Linux 4.1 or later.");
        else
            buffer_puts(out, "This CPU or kernel does not take the event as it is. Use --source "
                             "timer, which works without it.");
    }
}

void refusal_explain(const struct system *system, const struct event_plan *plan,
                     const struct target *target, const struct open_failure *failure,
                     struct error *error)
{
    const struct planned_event *event = &plan->events.items[failure->event];
    struct buffer advice = {0};
    if (failure->step == STEP_OPEN)
        explain_open(system, plan, target, failure, &advice);
    else if (failure->step == STEP_MAP_AUX && strcmp(event->pmu.name, "cs_etm") == 0 &&
             failure->number != EPERM)
        buffer_puts(&advice, "The trace has no sink to go to. Load coresight_tmc or "
                             "coresight_trbe, or name a sink as in -e cs_etm/@tmc_etr0/.");
    else if (failure->step != STEP_CONTROL)
        buffer_puts(&advice, "Its buffers need locked memory. Stop other profilers, or raise "
                             "`ulimit -l` or kernel.perf_event_mlock_kb.");
    else
        buffer_puts(&advice, "This kernel cannot share a buffer between events; record on Linux "
                             "4.1 or later.");
    char cause[128];
    error_set(error, ERROR_SYSTEM, "perf_event_open %s %s: %s. %s",
              failure->step == STEP_OPEN ? "refused" : "gave no buffer for", event->name,
              strerror_r(failure->number, cause, sizeof cause), buffer_text(&advice));
    buffer_free(&advice);
}
