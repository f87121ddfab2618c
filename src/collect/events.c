#include "collect/events.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "collect/fallback.h"
#include "collect/refusal.h"

enum {
    USUAL_RING_SIZE = 2 << 20, /* a second of timer samples */
    /* What kernel.perf_event_mlock_kb allows by default; less than this is worth a warning. */
    AMPLE_RING_SIZE = 512 << 10,
    SMALLEST_RING_SIZE = 16 << 10,
    ALL_RINGS_SIZE = 128 << 20,
    DISTINCT_PERIODS = 64,
};

/* One try at opening the whole plan. */
struct attempt {
    struct event_set *events;
    const struct target *target;
    int *fds; /* by event, for the task and CPU being opened */
    struct open_failure failure;
    bool forbidden_task;
};

static bool note_failure(struct attempt *attempt, enum open_step step, size_t event)
{
    attempt->failure.step = step;
    attempt->failure.number = errno;
    attempt->failure.event = event;
    return false;
}

static bool connect_to_ring(struct attempt *attempt, struct event_descriptor *descriptor)
{
    struct event_set *events = attempt->events;
    const struct system *system = events->system;
    struct ring *ring = &events->rings.items[descriptor->ring];
    if (!ring->control) {
        if (!ring_map(ring, system, descriptor->fd, events->ring_size))
            return note_failure(attempt, STEP_MAP, descriptor->event);
    } else if (system->control(system->context, descriptor->fd, PERF_EVENT_IOC_SET_OUTPUT,
                               (uintptr_t)ring->fd) != 0) {
        return note_failure(attempt, STEP_CONTROL, descriptor->event);
    }
    if (system->control(system->context, descriptor->fd, PERF_EVENT_IOC_ID,
                        (uintptr_t)&descriptor->id) != 0)
        return note_failure(attempt, STEP_CONTROL, descriptor->event);
    return true;
}

static int open_event(const struct attempt *attempt, size_t index, uint32_t tid, uint32_t cpu)
{
    const struct event_set *events = attempt->events;
    const struct planned_event *event = &events->plan.events.items[index];
    struct event_attr attr = event->attr;
    attr.size = sizeof attr;
    attr.period += event->period_step * (cpu % DISTINCT_PERIODS);
    attr.flags |= ATTR_WATERMARK;
    attr.wakeup = (uint32_t)(events->ring_size / 2);
    int cgroup_fd = attempt->target->cgroup_fd;
    return events->system->event_open(
        events->system->context, &attr, cgroup_fd >= 0 ? cgroup_fd : (int)tid, (int)cpu,
        event->group_leader == index ? -1 : attempt->fds[event->group_leader],
        PERF_FLAG_FD_CLOEXEC | (cgroup_fd >= 0 ? PERF_FLAG_PID_CGROUP : 0));
}

static bool open_task_on_cpu(struct attempt *attempt, const struct target_task *task, uint32_t ring)
{
    struct event_set *events = attempt->events;
    uint32_t cpu = events->rings.items[ring].cpu;
    attempt->failure.task = task;
    for (size_t index = 0; index < events->plan.events.count; index++) {
        const id_list *cpus = &events->plan.events.items[index].cpus;
        if (!ids_contain(cpus->items, cpus->count, cpu))
            continue;
        if (!VEC_RESERVE(&events->descriptors, events->descriptors.count + 1))
            return note_failure(attempt, STEP_OPEN, index);
        int fd = attempt->fds[index] = open_event(attempt, index, task->tid, cpu);
        if (fd < 0 && errno == ESRCH)
            return true; /* it has just exited */
        if (fd < 0 && (errno == EACCES || errno == EPERM) && task->is_descendant &&
            events->descriptors.count) {
            attempt->forbidden_task = true;
            return true;
        }
        if (fd < 0)
            return note_failure(attempt, STEP_OPEN, index);
        struct event_descriptor *descriptor =
            &events->descriptors.items[events->descriptors.count++];
        *descriptor = (struct event_descriptor){
            .fd = fd, .event = (uint32_t)index, .ring = ring, .tid = task->tid};
        if (!connect_to_ring(attempt, descriptor))
            return false;
    }
    return true;
}

static bool open_everything(struct attempt *attempt)
{
    for (uint32_t ring = 0; ring < attempt->events->rings.count; ring++)
        VEC_EACH (task, &attempt->target->tasks)
            if (!open_task_on_cpu(attempt, task, ring))
                return false;
    errno = ESRCH;
    return attempt->events->descriptors.count || note_failure(attempt, STEP_OPEN, 0);
}

static void close_descriptors(struct event_set *events)
{
    VEC_EACH (ring, &events->rings)
        ring_unmap(ring, events->system);
    VEC_EACH (descriptor, &events->descriptors)
        events->system->close(events->system->context, descriptor->fd);
    events->descriptors.count = 0;
}

/* The program was forked before this, so it keeps the limits it would have had. */
static void raise_limit(int resource)
{
    struct rlimit limit;
    if (getrlimit((unsigned)resource, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit((unsigned)resource, &limit);
    }
}

static bool prepare_rings(struct event_set *events, const struct record_request *request)
{
    VEC_EACH (event, &events->plan.events) {
        if (!event->tracks)
            continue;
        VEC_EACH (cpu, &event->cpus)
            if (!VEC_PUSH(&events->rings, (struct ring){.cpu = *cpu}))
                return false;
    }
    size_t count = events->rings.count;
    uint64_t wanted = request->ring_size;
    if (!wanted)
        wanted = max_u64(AMPLE_RING_SIZE, min_u64(USUAL_RING_SIZE, ALL_RINGS_SIZE / (count + 1)));
    events->ring_size = (size_t)sysconf(_SC_PAGESIZE);
    while (events->ring_size < wanted)
        events->ring_size *= 2;
    events->polled = calloc(count + 1, sizeof *events->polled);
    events->watched = calloc(count + 1, sizeof *events->watched);
    return events->polled && events->watched;
}

static bool ask_for_less(struct event_set *events, const struct open_failure *failure)
{
    if (failure->step != STEP_MAP)
        return fallback_weaken(&events->plan, failure);
    if ((failure->number != EPERM && failure->number != ENOMEM) ||
        events->ring_size <= max_u64(SMALLEST_RING_SIZE, (uint64_t)sysconf(_SC_PAGESIZE)))
        return false;
    events->ring_size /= 2;
    return true;
}

/* Polls the ring through its descriptor `index`, or no longer if it has no such descriptor. */
static void watch(struct event_set *events, size_t ring, size_t index)
{
    bool exists =
        index < events->descriptors.count && events->descriptors.items[index].ring == ring;
    events->watched[ring] = index;
    events->polled[ring] =
        (struct pollfd){.fd = exists ? events->descriptors.items[index].fd : -1, .events = POLLIN};
}

static void watch_all(struct event_set *events)
{
    size_t index = 0;
    for (size_t ring = 0; ring < events->rings.count; ring++) {
        while (index < events->descriptors.count && events->descriptors.items[index].ring < ring)
            index++;
        watch(events, ring, index);
    }
}

bool events_open(struct event_set *events, const struct record_request *request,
                 const struct target *target, struct error *error)
{
    raise_limit(RLIMIT_NOFILE);
    raise_limit(RLIMIT_MEMLOCK);
    struct attempt attempt = {.events = events, .target = target};
    if (!prepare_rings(events, request) ||
        !(attempt.fds = calloc(events->plan.events.count, sizeof *attempt.fds)))
        return FAIL_MEMORY(error);
    size_t hoped_for = request->ring_size ? events->ring_size : AMPLE_RING_SIZE;
    bool opened;
    while (!(opened = open_everything(&attempt))) {
        close_descriptors(events);
        if (!ask_for_less(events, &attempt.failure))
            break;
    }
    free(attempt.fds);
    if (!opened) {
        refusal_explain(events->system, &events->plan, target, &attempt.failure, error);
        return false;
    }
    if (events->ring_size < hoped_for)
        warnings_add(&events->plan.warnings,
                     "The limit on locked memory cut the sample buffers to %zu KiB for each CPU. "
                     "If samples are lost, raise `ulimit -l` or kernel.perf_event_mlock_kb.",
                     events->ring_size >> 10);
    if (attempt.forbidden_task)
        warnings_add(&events->plan.warnings,
                     "Some descendants of the chosen processes belong to another user and were "
                     "not recorded. Record as root to include them.");
    watch_all(events);
    return true;
}

void events_close(struct event_set *events)
{
    if (!events->system)
        return;
    close_descriptors(events);
    VEC_FREE(&events->descriptors);
    VEC_FREE(&events->rings);
    free(events->polled);
    free(events->watched);
    event_plan_free(&events->plan);
    *events = (struct event_set){0};
}

void events_enable(const struct event_set *events, bool enable)
{
    VEC_EACH (descriptor, &events->descriptors)
        if (events->plan.events.items[descriptor->event].group_leader == descriptor->event)
            events->system->control(events->system->context, descriptor->fd,
                                    enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

bool events_describe(const struct event_set *events, struct perf_writer *writer,
                     struct error *error)
{
    uint64_t *ids = calloc(events->descriptors.count, sizeof *ids);
    bool ok = ids || FAIL_MEMORY(error);
    for (uint32_t index = 0; ok && index < events->plan.events.count; index++) {
        const struct planned_event *planned = &events->plan.events.items[index];
        struct perf_event event = {.attr = planned->attr,
                                   .name = planned->name,
                                   .ids.items = ids,
                                   .group_leader = planned->group_leader};
        VEC_EACH (descriptor, &events->descriptors)
            if (descriptor->event == index)
                ids[event.ids.count++] = descriptor->id;
        ok = perf_writer_add_event(writer, &event, error);
    }
    free(ids);
    return ok;
}

bool events_wait(struct event_set *events, int other_fd, int timeout_ms)
{
    size_t count = events->rings.count;
    events->polled[count] = (struct pollfd){.fd = other_fd, .events = POLLIN};
    if (events->system->poll(events->system->context, events->polled, count + 1, timeout_ms) < 0)
        return true;
    bool alive = false;
    for (size_t ring = 0; ring < count; ring++) {
        /* A ring outlives its first task, and wakes every event that writes to it. */
        if (events->polled[ring].revents & (POLLHUP | POLLERR | POLLNVAL))
            watch(events, ring, events->watched[ring] + 1);
        alive |= events->polled[ring].fd >= 0;
    }
    return alive;
}
