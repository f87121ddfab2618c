#include "collect/fallback.h"

#include <errno.h>

struct fallback {
    int number; /* the errno that it answers */
    uint64_t flags, sample_type;
    const char *warning; /* NULL if the findings stay the same */
};

/* Newest first. */
static const struct fallback fallbacks[] = {
    {EACCES, ATTR_NAMESPACES, 0, NULL},
    {EINVAL, ATTR_CGROUP, PERF_SAMPLE_CGROUP, NULL},
    {EINVAL, ATTR_NAMESPACES, 0, NULL},
    {EINVAL, ATTR_USE_CLOCKID, 0,
     "This kernel cannot time samples by the monotonic clock, so heap blocks and JIT code that "
     "reuse an address may be confused."},
};

bool fallback_weaken(struct event_plan *plan, const struct open_failure *failure)
{
    if (failure->step != STEP_OPEN)
        return false;
    const struct event_attr *refused = &plan->events.items[failure->event].attr;
    for (const struct fallback *step = fallbacks; step < fallbacks + COUNT_OF(fallbacks); step++) {
        if (step->number != failure->number ||
            !((refused->flags & step->flags) || (refused->sample_type & step->sample_type)))
            continue;
        VEC_EACH (event, &plan->events) {
            event->attr.flags &= ~step->flags;
            event->attr.sample_type &= ~step->sample_type;
            if (!(event->attr.flags & ATTR_USE_CLOCKID))
                event->attr.clockid = 0;
        }
        if (step->warning)
            warnings_add(&plan->warnings, "%s", step->warning);
        return true;
    }
    return false;
}
