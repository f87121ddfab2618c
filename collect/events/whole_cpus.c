#include "collect/events/whole_cpus.h"

#include "collect/events/two_rates.h"

static bool open_on_cpu(struct event_set *events, uint32_t ring, bool is_slow, uint64_t read_format)
{
    const struct system *system = events->system;
    const struct planned_event *event = &events->plan.events.items[0];
    uint32_t cpu = events->rings.items[ring].cpu;
    struct event_attr attr = event->attr;
    attr.size = sizeof attr;
    attr.period += event->period_step * (cpu % DISTINCT_PERIODS);
    if (is_slow)
        slow_attr(&events->plan, cpu, &attr);
    attr.flags &= ~(ATTR_INHERIT | ATTR_ENABLE_ON_EXEC);
    attr.read_format |= read_format;
    if (!VEC_RESERVE(&events->descriptors, events->descriptors.count + 1))
        return false;
    int fd = system->event_open(system->context, &attr, -1, (int)cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return false;
    events->descriptors.items[events->descriptors.count++] =
        (struct event_descriptor){.fd = fd, .ring = ring, .tid = UNKNOWN_ID, .is_slow = is_slow};
    return system->control(system->context, fd, PERF_EVENT_IOC_SET_OUTPUT,
                           (uintptr_t)events->rings.items[ring].fd) == 0;
}

bool events_move_to_whole_cpus(struct event_set *events, uint64_t read_format)
{
    const struct system *system = events->system;
    size_t old_count = events->descriptors.count;
    bool ok = events->plan.events.count == 1;
    for (uint32_t ring = 0; ok && ring < events->rings.count; ring++)
        ok = open_on_cpu(events, ring, false, read_format) &&
             (!events->plan.slow.period || open_on_cpu(events, ring, true, read_format));
    while (!ok && events->descriptors.count > old_count)
        system->close(system->context, events->descriptors.items[--events->descriptors.count].fd);
    for (size_t i = 0; ok && i < old_count; i++)
        events->descriptors.items[i].is_retired = true;
    if (ok)
        events_apply_rate(events);
    events->sees_outsiders = ok;
    return ok;
}
