#include "collect/capture/meter.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/text.h"
#include "collect/target/cgroup.h"

enum {
    GLANCE_NS = 250000000,
    GLANCE_PATIENCE = 1000, /* glances take at most one part in this many of the time */
};

static bool open_counter(struct meter *meter, const struct target_task *task, int cpu)
{
    int cgroup_fd = meter->target->cgroup_fd;
    bool inherits = cgroup_fd < 0 && !meter->target->only_threads;
    struct event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .size = PERF_ATTR_SIZE_VER0,
        .config = cgroup_fd >= 0 ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_TASK_CLOCK,
        /* An ordinary user must exclude the kernel, but a clock counts its time all the same. */
        .flags = ATTR_EXCLUDE_KERNEL | ATTR_EXCLUDE_HV | (inherits ? ATTR_INHERIT : 0),
    };
    if (!VEC_RESERVE(&meter->counters, meter->counters.count + 1))
        return false;
    int fd = meter->system->event_open(
        meter->system->context, &attr, cgroup_fd >= 0 ? cgroup_fd : (int)task->tid, cpu, -1,
        PERF_FLAG_FD_CLOEXEC | (cgroup_fd >= 0 ? PERF_FLAG_PID_CGROUP : 0));
    if (fd >= 0)
        meter->counters.items[meter->counters.count++] = fd;
    return fd >= 0 || errno == ESRCH || (task->is_descendant && errno != EMFILE);
}

static bool open_counters(struct meter *meter, const struct event_set *events)
{
    const id_list *chosen = &meter->request->cpus;
    bool ok = true;
    VEC_EACH (task, &meter->target->tasks) {
        if (!chosen->count && meter->target->cgroup_fd < 0) {
            ok = ok && open_counter(meter, task, -1);
            continue;
        }
        VEC_EACH (ring, &events->rings)
            if (!chosen->count || ids_contain(chosen->items, chosen->count, ring->cpu))
                ok = ok && open_counter(meter, task, (int)ring->cpu);
    }
    return ok;
}

void meter_open(struct meter *meter, const struct record_request *request,
                const struct target *target, const struct event_set *events,
                struct processes *processes)
{
    *meter = (struct meter){
        .system = events->system, .request = request, .target = target, .processes = processes};
    /* Whole CPUs are sampled to spare a server's context switches, and a counter would not. */
    bool spares_switches = events->sees_outsiders && request->pids.count && !request->cpus.count;
    bool is_everything = request->system_wide && !request->cgroup;
    if (!is_everything && !spares_switches && !open_counters(meter, events))
        meter_close(meter);
}

void meter_close(struct meter *meter)
{
    VEC_EACH (fd, &meter->counters)
        meter->system->close(meter->system->context, *fd);
    VEC_FREE(&meter->counters);
}

static uint64_t read_counters(const struct meter *meter)
{
    uint64_t sum = 0, count;
    VEC_EACH (fd, &meter->counters)
        if (meter->system->read(meter->system->context, *fd, &count, sizeof count) == sizeof count)
            sum += count;
    return sum;
}

static uint64_t nanoseconds(struct timeval time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_usec * 1000;
}

static uint64_t total_of(struct cpu_times times)
{
    return times.user + times.kernel;
}

/* A process's account takes in those of the children that it has waited for, and so does ours. */
static struct cpu_times read_processes(const struct meter *meter)
{
    struct cpu_times sum = {0}, times;
    struct rusage ended;
    if (request_records_program(meter->request) && getrusage(RUSAGE_CHILDREN, &ended) == 0)
        sum = (struct cpu_times){nanoseconds(ended.ru_utime), nanoseconds(ended.ru_stime)};
    for (size_t i = 0; i < meter->processes->by_pid.count; i++) {
        struct process *process = table_at(&meter->processes->by_pid, i);
        if (process->is_gone || !procfs_cpu_times(meter->system, process->pid, &times)) {
            process->is_gone = true;
            continue;
        }
        sum.user += times.user;
        sum.kernel += times.kernel;
    }
    return sum;
}

static struct cpu_times read_threads(const struct meter *meter)
{
    struct cpu_times sum = {0};
    VEC_EACH (task, &meter->target->tasks) {
        struct cpu_times times = procfs_thread_times(meter->system, task->tid);
        sum.user += times.user;
        sum.kernel += times.kernel;
    }
    return sum;
}

static struct cpu_times read_accounts(struct meter *meter)
{
    struct cpu_times times;
    const char *cgroup = meter->target->cgroup_folder;
    if (!cgroup && meter->request->system_wide)
        times = procfs_machine_times(meter->system, &meter->request->cpus).busy;
    else if (meter->target->only_threads)
        times = read_threads(meter);
    else if (!cgroup || !cgroup_cpu_times(cgroup, &times))
        times = read_processes(meter);
    meter->latest.accounted = times;
    if (total_of(times) > total_of(meter->highest))
        meter->highest = times;
    return meter->highest;
}

static struct meter_reading read_clocks(const struct meter *meter)
{
    struct machine_times machine = procfs_machine_times(meter->system, &meter->request->cpus);
    return (struct meter_reading){.time = monotonic_now(),
                                  .counted = read_counters(meter),
                                  .busy = total_of(machine.busy),
                                  .stolen = machine.stolen};
}

void meter_start(struct meter *meter)
{
    meter->start = read_clocks(meter);
}

void meter_start_accounts(struct meter *meter)
{
    meter->start.accounted = read_accounts(meter);
    meter->next_glance = monotonic_now() + GLANCE_NS;
}

void meter_glance(struct meter *meter)
{
    uint64_t before = monotonic_now();
    if (before < meter->next_glance || meter->request->system_wide)
        return;
    read_accounts(meter);
    meter->next_glance = before + max_u64(GLANCE_NS, GLANCE_PATIENCE * (monotonic_now() - before));
}

static uint64_t growth(uint64_t before, uint64_t after)
{
    return after > before ? after - before : 0;
}

static uint64_t share_of(uint64_t whole, uint64_t part, uint64_t rest)
{
    return part ? min_u64(whole, (uint64_t)((double)whole * (double)part / (double)(part + rest)))
                : 0;
}

uint64_t meter_read(struct meter *meter, struct usage_part *usage)
{
    const struct meter_reading *start = &meter->start;
    struct meter_reading now = meter->latest = read_clocks(meter);
    now.accounted = read_accounts(meter);
    struct cpu_times accounted = {growth(start->accounted.user, now.accounted.user),
                                  growth(start->accounted.kernel, now.accounted.kernel)};
    uint64_t counted = growth(start->counted, now.counted), total = total_of(accounted);
    /* The accounts of processes and cgroups do not say on which CPU the time was spent. */
    bool accounts_fit =
        !meter->request->cpus.count || (meter->request->system_wide && !meter->request->cgroup);
    usage->wall_ns = now.time - start->time;
    usage->has_times = meter->counters.count ? now.counted > 0 : accounts_fit && total > 0;
    if (!usage->has_times)
        return 0;
    uint64_t unfollowed = 0;
    if (meter->counters.count) {
        /* The counter runs on while a hypervisor has taken the CPU away; the accounts do not. */
        uint64_t own = counted - share_of(counted, growth(start->stolen, now.stolen),
                                          growth(start->busy, now.busy));
        unfollowed = accounts_fit ? growth(counted, total) : 0;
        total = accounts_fit ? max_u64(own, total) : own;
    }
    usage->kernel_ns = min_u64(accounted.kernel, share_of(total, accounted.kernel, accounted.user));
    usage->user_ns = total - usage->kernel_ns;
    return unfollowed;
}

void meter_restart(struct meter *meter)
{
    meter->start = meter->latest;
    meter->highest = meter->start.accounted;
}
