#include "collect/events/two_rates.h"

#include <sys/resource.h>

#include "base/search.h"

enum {
    /* The dearest interrupts, in VMs, take about 30 microseconds. */
    HIGHEST_SLOW_RATE = 500,
    /* Beyond this many, a second set costs too many descriptors, and changing over too much time.
     */
    MOST_PAIRS = 2048,
    /* The CPUs' periods differ by up to this part, so that none keeps step with another. */
    SPREAD = 8,
};

static bool has_room_for_pairs(const struct event_plan *plan, size_t tasks, size_t cpus)
{
    struct rlimit limit;
    return tasks == 1 || (tasks * cpus <= MOST_PAIRS && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
                          plan_descriptors(plan, tasks) + tasks * cpus <= limit.rlim_cur);
}

void plan_slow_rate(struct event_plan *plan, const struct record_request *request, size_t tasks)
{
    struct planned_event *ticks = plan->events.items;
    if (request->frequency || request->is_steady || ticks->attr.type != PERF_TYPE_SOFTWARE ||
        ticks->attr.config != PERF_COUNT_SW_CPU_CLOCK)
        return;
    size_t cpus = max_u64(ticks->cpus.count, 1);
    uint64_t factor = 1;
    while (plan->frequency > factor * HIGHEST_SLOW_RATE ||
           plan->frequency * cpus > factor * MOST_TICKS_A_SECOND)
        factor *= 2;
    if (!has_room_for_pairs(plan, tasks, cpus)) {
        plan->frequency /= factor;
        ticks->attr.period *= factor;
        ticks->period_step *= factor;
    } else if (factor > 1) {
        plan->slow.period = ticks->attr.period * factor;
        /* Periods in a simple ratio would meet at a few lags only. */
        plan->slow.step = (uint64_t)((double)plan->slow.period / ((double)(SPREAD * cpus) + 0.3));
        plan->slow.sweep_ns = plan->slow.period * (SPREAD + 2) * cpus;
    }
}

void slow_attr(const struct event_plan *plan, uint32_t cpu, struct event_attr *attr)
{
    const id_list *cpus = &plan->events.items->cpus;
    size_t rank = 0;
    SEARCH_PAST(rank, cpus->count, cpus->items[rank] < cpu);
    attr->period = plan->slow.period + plan->slow.step * rank;
    attr->flags &= ~ATTR_ENABLE_ON_EXEC;
}

bool descriptor_is_due(const struct event_set *events, const struct event_descriptor *descriptor)
{
    return !descriptor->is_retired && (descriptor->event || descriptor->is_slow == events->is_slow);
}

/* The new ones start before the old ones stop, so that no mapping goes untold. */
void events_apply_rate(const struct event_set *events)
{
    const struct system *system = events->system;
    for (unsigned pass = 0; pass < 2; pass++) {
        VEC_EACH (descriptor, &events->descriptors)
            if (!descriptor->event && descriptor_is_due(events, descriptor) == (pass == 0))
                system->control(system->context, descriptor->fd,
                                pass == 0 ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    }
}
