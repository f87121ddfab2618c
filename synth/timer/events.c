#include <string.h>

#include "synth/timer/timer.h"

bool timer_event_is_clock(const struct perf_event *event)
{
    return event->attr.type == PERF_TYPE_SOFTWARE &&
           (event->attr.config == PERF_COUNT_SW_CPU_CLOCK ||
            event->attr.config == PERF_COUNT_SW_TASK_CLOCK);
}

bool timer_claims_event(const struct perf_event *event)
{
    const struct event_attr *attr = &event->attr;
    uint64_t needed = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_REGS_USER;
    if ((attr->sample_type & needed) != needed)
        return false;
    if (timer_event_is_clock(event))
        return true;
    /* A precise event pairs the ip of one moment with the registers of another. */
    if (attr->flags & ATTR_PRECISE(3))
        return false;
    if (attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE ||
        attr->type == PERF_TYPE_RAW)
        return true;
    return attr->type >= PERF_TYPE_MAX && event->pmu &&
           (strncmp(event->pmu, "cpu", 3) == 0 || strncmp(event->pmu, "armv", 4) == 0);
}
