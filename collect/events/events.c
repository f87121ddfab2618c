#include "collect/events/events.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "collect/diagnosis/refusal.h"
#include "collect/events/fallback.h"
#include "collect/events/two_rates.h"

enum {
    USUAL_RING_SIZE = 2 << 20, /* a second of timer samples */
    /* What kernel.perf_event_mlock_kb allows by default; less than this is worth a warning. */
    AMPLE_RING_SIZE = 512 << 10,
    SMALLEST_RING_SIZE = 16 << 10,
    ALL_RINGS_SIZE = 128 << 20,
    USUAL_AUX_SIZE = 4 << 20,
    AMPLE_AUX_SIZE = 1 << 20,
    ALL_AUX_SIZE = 512 << 20,
};

/* One try at opening the whole plan. */
struct attempt {
    struct event_set *events;
    const struct target *target;
    int *fds;                 /* by event, for the task and CPU being opened */
    struct event_attr *attrs; /* by event, less the concessions */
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

static bool learn_id(struct event_set *events, struct event_descriptor *descriptor)
{
    const struct system *system = events->system;
    if (system->control(system->context, descriptor->fd, PERF_EVENT_IOC_ID,
                        (uintptr_t)&descriptor->id) == 0)
        return true;
    /* Before Linux 3.12 the id comes only with the count. */
    uint64_t values[2] = {0};
    bool ok = system->read(system->context, descriptor->fd, values, sizeof values) == sizeof values;
    descriptor->id = values[1];
    return ok;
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
    if (events->plan.events.items[descriptor->event].has_aux && !ring->aux &&
        !ring_map_aux(ring, system, descriptor->fd, events->aux_size, events->snapshots))
        return note_failure(attempt, STEP_MAP_AUX, descriptor->event);
    return learn_id(events, descriptor) || note_failure(attempt, STEP_CONTROL, descriptor->event);
}

static int open_event(struct attempt *attempt, const struct event_descriptor *wanted)
{
    const struct event_set *events = attempt->events;
    uint32_t index = wanted->event, cpu = events->rings.items[wanted->ring].cpu;
    const struct planned_event *event = &events->plan.events.items[index];
    struct event_attr attr = attempt->attrs[index];
    attr.size = sizeof attr;
    attr.period += event->period_step * (cpu % DISTINCT_PERIODS);
    if (wanted->is_slow)
        slow_attr(&events->plan, cpu, &attr);
    attr.flags |= ATTR_WATERMARK;
    attr.wakeup = (uint32_t)(events->ring_size / 2);
    if (event->has_aux && !events->snapshots)
        attr.aux_watermark = (uint32_t)(events->aux_size / 4);
    int cgroup_fd = attempt->target->cgroup_fd;
    int fd = events->system->event_open(
        events->system->context, &attr, cgroup_fd >= 0 ? cgroup_fd : (int)wanted->tid, (int)cpu,
        event->group_leader == index ? -1 : attempt->fds[event->group_leader],
        fallback_open_flags(&events->plan) | (cgroup_fd >= 0 ? PERF_FLAG_PID_CGROUP : 0));
    attempt->failure.known_size = attr.size;
    return fd;
}

/* The AUX area must be mapped through the descriptor that mapped the ring, so traces go first. */
static bool connect_from(struct attempt *attempt, size_t first)
{
    struct event_set *events = attempt->events;
    for (unsigned pass = 0; pass < 2; pass++) {
        for (size_t i = first; i < events->descriptors.count; i++) {
            struct event_descriptor *descriptor = &events->descriptors.items[i];
            bool is_due = events->plan.events.items[descriptor->event].has_aux == (pass == 0);
            if (is_due && !connect_to_ring(attempt, descriptor))
                return false;
        }
    }
    return true;
}

static void close_from(struct event_set *events, size_t first)
{
    while (events->descriptors.count > first)
        events->system->close(events->system->context,
                              events->descriptors.items[--events->descriptors.count].fd);
}

/* A task gets all of its events on a CPU, or none. */
static bool open_task_on_cpu(struct attempt *attempt, const struct target_task *task, uint32_t ring)
{
    struct event_set *events = attempt->events;
    uint32_t cpu = events->rings.items[ring].cpu;
    size_t first = events->descriptors.count;
    attempt->failure.task = task;
    size_t count = events->plan.events.count;
    for (size_t turn = 0; turn < count + (events->plan.slow.period != 0); turn++) {
        uint32_t index = (uint32_t)(turn % count);
        const struct planned_event *event = &events->plan.events.items[index];
        if (!ids_contain(event->cpus.items, event->cpus.count, cpu))
            continue;
        if (!VEC_RESERVE(&events->descriptors, events->descriptors.count + 1))
            return note_failure(attempt, STEP_OPEN, index);
        struct event_descriptor descriptor = {
            .event = index, .ring = ring, .tid = task->tid, .is_slow = turn == count};
        descriptor.fd = attempt->fds[index] = open_event(attempt, &descriptor);
        if (descriptor.fd >= 0) {
            events->descriptors.items[events->descriptors.count++] = descriptor;
            continue;
        }
        /* ENODEV is how a group says that its leader went with the thread. */
        bool has_exited = errno == ESRCH || (errno == ENODEV && task->tid != UNKNOWN_ID &&
                                             event->group_leader != index);
        bool is_forbidden = (errno == EACCES || errno == EPERM) && task->is_descendant && first;
        if (!has_exited && !is_forbidden)
            return note_failure(attempt, STEP_OPEN, index);
        attempt->forbidden_task |= is_forbidden;
        close_from(events, first);
        return true;
    }
    return connect_from(attempt, first);
}

static bool open_everything(struct attempt *attempt)
{
    for (size_t index = 0; index < attempt->events->plan.events.count; index++)
        attempt->attrs[index] = fallback_attr(&attempt->events->plan, index);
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
    close_from(events, 0);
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

static size_t power_of_two_pages(uint64_t wanted)
{
    size_t size = (size_t)sysconf(_SC_PAGESIZE);
    while (size < wanted)
        size *= 2;
    return size;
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
    events->ring_size = power_of_two_pages(wanted);
    wanted = request->aux_size ? max_u64(request->aux_size, SMALLEST_RING_SIZE)
                               : min_u64(USUAL_AUX_SIZE, ALL_AUX_SIZE / (count + 1));
    /* SPE takes no fewer than two pages. */
    VEC_EACH (event, &events->plan.events)
        if (event->has_aux)
            events->aux_size = max_u64(power_of_two_pages(wanted), 2 * power_of_two_pages(1));
    events->snapshots = request->snapshots;
    events->polled = calloc(count + 1, sizeof *events->polled);
    events->watched = calloc(count + 1, sizeof *events->watched);
    return events->polled && events->watched;
}

static bool ask_for_less(struct event_set *events, const struct open_failure *failure)
{
    if (failure->step != STEP_MAP && failure->step != STEP_MAP_AUX) {
        uint32_t concession = fallback_next(&events->plan, failure);
        events->plan.concessions |= concession;
        return concession != 0;
    }
    /* Both kinds of ring count against one limit, and a trace needs the room more. */
    size_t least = max_u64(SMALLEST_RING_SIZE, (uint64_t)sysconf(_SC_PAGESIZE));
    size_t *size = events->aux_size > max_u64(2 * events->ring_size, 2 * least)
                       ? &events->aux_size
                       : &events->ring_size;
    if ((failure->number != EPERM && failure->number != ENOMEM) || *size <= least)
        return false;
    *size /= 2;
    return true;
}

static bool open_with_concessions(struct attempt *attempt)
{
    while (!open_everything(attempt)) {
        close_descriptors(attempt->events);
        if (!ask_for_less(attempt->events, &attempt->failure))
            return false;
    }
    return true;
}

/* An errno does not say which feature was at fault, so each that was given up is tried again. */
static bool open_with_fewest_concessions(struct attempt *attempt)
{
    uint32_t *concessions = &attempt->events->plan.concessions;
    if (!open_with_concessions(attempt))
        return false;
    if (__builtin_popcount(*concessions) < 2)
        return true;
    close_descriptors(attempt->events);
    for (uint32_t untried = *concessions; untried; untried &= untried - 1) {
        uint32_t before = *concessions;
        *concessions &= ~(untried & -untried);
        if (!open_everything(attempt))
            *concessions = before;
        close_descriptors(attempt->events);
    }
    return open_with_concessions(attempt);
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

/* Records that are not timed by CLOCK_MONOTONIC can be related to it through the counter. */
static bool learn_clock(struct event_set *events, const struct record_request *request,
                        struct error *error)
{
    if (events->plan.events.items[0].attr.flags & ATTR_USE_CLOCKID)
        return true;
    VEC_EACH (ring, &events->rings) {
        events->clock = ring_clock(ring);
        if (events->clock.valid)
            return true;
    }
    if (events->aux_size && request->heap)
        return FAIL(
            error, ERROR_UNSUPPORTED,
            "The kernel does not relate this trace's timestamps to its own clock, so --heap "
            "could not tell which block held an address. Leave it out, or use --source "
            "timer.");
    warnings_add(&events->plan.warnings, "%s",
                 events->aux_size
                     ? "The kernel does not relate the trace's timestamps to its own clock, so "
                       "accesses may be put down to the wrong thread or time."
                     : "This kernel cannot time samples by the monotonic clock, so heap blocks and "
                       "JIT code that reuse an address may be confused.");
    return true;
}

bool events_open(struct event_set *events, const struct record_request *request,
                 const struct target *target, struct error *error)
{
    raise_limit(RLIMIT_NOFILE);
    raise_limit(RLIMIT_MEMLOCK);
    plan_slow_rate(&events->plan, request, target->tasks.count);
    struct attempt attempt = {.events = events, .target = target};
    if (!prepare_rings(events, request))
        return FAIL_MEMORY(error);
    struct arena *arena = &events->plan.arena;
    attempt.fds = arena_array(arena, events->plan.events.count, sizeof *attempt.fds);
    attempt.attrs = arena_array(arena, events->plan.events.count, sizeof *attempt.attrs);
    if (!attempt.fds || !attempt.attrs)
        return FAIL_MEMORY(error);
    size_t hoped_for = request->ring_size ? events->ring_size
                       : events->aux_size ? 0
                                          : AMPLE_RING_SIZE;
    size_t aux_hoped_for = min_u64(events->aux_size, request->aux_size ? SIZE_MAX : AMPLE_AUX_SIZE);
    bool opened = open_with_fewest_concessions(&attempt);
    fallback_settle(&events->plan);
    if (!opened) {
        refusal_explain(events->system, &events->plan, target, &attempt.failure, error);
        return false;
    }
    if (events->ring_size < hoped_for)
        warnings_add(&events->plan.warnings,
                     "The limit on locked memory cut the sample buffers to %zu KiB for each CPU. "
                     "If samples are lost, raise `ulimit -l` or kernel.perf_event_mlock_kb.",
                     events->ring_size >> 10);
    if (events->aux_size < aux_hoped_for)
        warnings_add(&events->plan.warnings,
                     "The limit on locked memory cut the trace buffers to %zu KiB for each CPU. "
                     "If the trace has gaps, raise `ulimit -l` or kernel.perf_event_mlock_kb.",
                     events->aux_size >> 10);
    if (attempt.forbidden_task)
        warnings_add(&events->plan.warnings,
                     "Some descendants of the chosen processes belong to another user and were "
                     "not recorded. Record as root to include them.");
    watch_all(events);
    return learn_clock(events, request, error);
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

void events_enable(struct event_set *events, bool enable)
{
    events->is_over = !enable;
    VEC_EACH (descriptor, &events->descriptors)
        if (events->plan.events.items[descriptor->event].group_leader == descriptor->event &&
            (!enable || descriptor_is_due(events, descriptor)))
            events->system->control(events->system->context, descriptor->fd,
                                    enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void events_enable_traces(const struct event_set *events, uint32_t ring, bool enable)
{
    /* Those before the one that is polled belong to tasks that have gone. */
    for (size_t index = events->watched[ring];
         index < events->descriptors.count && events->descriptors.items[index].ring == ring;
         index++) {
        const struct event_descriptor *descriptor = &events->descriptors.items[index];
        if (events->plan.events.items[descriptor->event].has_aux)
            events->system->control(events->system->context, descriptor->fd,
                                    enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    }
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
