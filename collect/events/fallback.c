#include "collect/events/fallback.h"

#include <errno.h>
#include <string.h>

#define ANSWERS_OLD (BIT(EINVAL) | BIT(E2BIG))
#define ANSWERS_FORBIDDEN (BIT(EACCES) | BIT(EPERM))
/* EOPNOTSUPP is too large for a bit of its own. */
#define ANSWERS_UNSUPPORTED BIT(0)

struct concession {
    uint64_t answers; /* a bit for each errno */
    uint64_t flags, sample_type;
    /* For what is more than clearing bits. */
    void (*change)(const struct planned_event *event, struct event_attr *attr);
    const char *warning; /* NULL if the findings stay the same */
};

static void no_physical_addresses(const struct planned_event *event, struct event_attr *attr)
{
    pmu_set_term(&event->pmu, "pa_enable", 0, attr);
}

static void user_only(const struct planned_event *event, struct event_attr *attr)
{
    if (event->has_levels)
        return;
    attr->flags |= ATTR_EXCLUDE_KERNEL | ATTR_EXCLUDE_HV;
    pmu_set_term(&event->pmu, "swfilt", 1, attr);
}

static void no_loss_count(const struct planned_event *event, struct event_attr *attr)
{
    (void)event;
    attr->read_format &= ~READ_FORMAT_LOST;
}

static void plain_weight(const struct planned_event *event, struct event_attr *attr)
{
    if (event->attr.sample_type & SAMPLE_FIELD_WEIGHT_STRUCT)
        attr->sample_type |= PERF_SAMPLE_WEIGHT;
}

/* Without IDENTIFIER, the id must be at the same place in every event's samples. */
static void plain_id(const struct planned_event *event, struct event_attr *attr)
{
    if (event->attr.sample_type & PERF_SAMPLE_IDENTIFIER)
        attr->sample_type |= PERF_SAMPLE_ID | PERF_SAMPLE_ADDR;
}

static void no_dummy(const struct planned_event *event, struct event_attr *attr)
{
    (void)event;
    if (attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY) {
        attr->config = PERF_COUNT_SW_CPU_CLOCK;
        attr->period = 0;
    }
}

static void lower_precision(struct event_attr *attr, uint64_t level)
{
    if ((attr->flags & ATTR_PRECISE(3)) > ATTR_PRECISE(level))
        attr->flags = (attr->flags & ~ATTR_PRECISE(3)) | ATTR_PRECISE(level);
}

static void precision_2(const struct planned_event *event, struct event_attr *attr)
{
    (void)event;
    lower_precision(attr, 2);
}

static void precision_1(const struct planned_event *event, struct event_attr *attr)
{
    (void)event;
    lower_precision(attr, 1);
}

enum {
    NO_CLOSE_ON_EXEC = 0, /* not part of the attr */
};

/* For each errno: what is missed least, and what is newest, comes first. */
static const struct concession concessions[] = {
    [NO_CLOSE_ON_EXEC] = {BIT(EINVAL), 0, 0, NULL, NULL},
    {BIT(EACCES), ATTR_NAMESPACES, 0, NULL, NULL},
    {ANSWERS_FORBIDDEN | ANSWERS_OLD, 0, PERF_SAMPLE_PHYS_ADDR, no_physical_addresses,
     "Physical addresses were not recorded (they need root or CAP_PERFMON, and Linux 4.14), so a "
     "line's home node is unknown."},
    {ANSWERS_FORBIDDEN, 0, 0, user_only,
     "Only user code was sampled. For the kernel too, record as root or run `sudo sysctl "
     "kernel.perf_event_paranoid=1`; --all-user silences this."},
    {ANSWERS_OLD, 0, 0, no_loss_count, NULL},
    {ANSWERS_OLD, 0, SAMPLE_FIELD_WEIGHT_STRUCT, plain_weight, NULL},
    {ANSWERS_OLD, ATTR_CGROUP, PERF_SAMPLE_CGROUP, NULL, NULL},
    {ANSWERS_OLD, ATTR_NAMESPACES, 0, NULL, NULL},
    {ANSWERS_OLD, ATTR_CONTEXT_SWITCH, 0, NULL,
     "This kernel does not report context switches, so a trace may be put down to the wrong "
     "thread."},
    {ANSWERS_OLD, ATTR_USE_CLOCKID, 0, NULL, NULL},
    {ANSWERS_OLD | BIT(EPERM) | ANSWERS_UNSUPPORTED, 0, PERF_SAMPLE_REGS_INTR, NULL,
     "The kernel refused --intr-regs, so those registers were not recorded."},
    {ANSWERS_OLD, ATTR_MMAP2 | ATTR_COMM_EXEC, 0, NULL,
     "This kernel does not say which mappings are shared, so sharing between processes may be "
     "missed."},
    {ANSWERS_OLD, 0, PERF_SAMPLE_IDENTIFIER, plain_id, NULL},
    {BIT(ENOENT), 0, 0, no_dummy, NULL},
    {ANSWERS_OLD | ANSWERS_UNSUPPORTED, ATTR_EXCLUDE_GUEST, 0, NULL, NULL},
    {ANSWERS_OLD | ANSWERS_UNSUPPORTED, 0, PERF_SAMPLE_BRANCH_STACK, NULL,
     "This event cannot record branch stacks, so there are none."},
    {BIT(EINVAL) | ANSWERS_UNSUPPORTED, 0, 0, precision_2, NULL},
    {BIT(EINVAL) | ANSWERS_UNSUPPORTED, 0, 0, precision_1,
     "This CPU names the instruction after each access, so code locations may be one off."},
};

static struct event_attr attr_with(const struct planned_event *event, uint32_t given_up)
{
    struct event_attr attr = event->attr;
    for (size_t i = 0; i < COUNT_OF(concessions); i++) {
        if (!(given_up & BIT(i)))
            continue;
        attr.flags &= ~concessions[i].flags;
        attr.sample_type &= ~concessions[i].sample_type;
        if (concessions[i].change)
            concessions[i].change(event, &attr);
    }
    /* Without this, newer kernels ask for the right to see the kernel all the same. */
    if ((attr.flags & ATTR_EXCLUDE_KERNEL) && (attr.sample_type & PERF_SAMPLE_CALLCHAIN))
        attr.flags |= ATTR_EXCLUDE_CALLCHAIN_KERNEL;
    if (!(attr.flags & ATTR_USE_CLOCKID))
        attr.clockid = 0;
    if (!(attr.sample_type & PERF_SAMPLE_REGS_INTR))
        attr.sample_regs_intr = 0;
    if (!(attr.sample_type & PERF_SAMPLE_BRANCH_STACK))
        attr.branch_sample_type = 0;
    return attr;
}

struct event_attr fallback_attr(const struct event_plan *plan, size_t event)
{
    return attr_with(&plan->events.items[event], plan->concessions);
}

unsigned long fallback_open_flags(const struct event_plan *plan)
{
    return plan->concessions & BIT(NO_CLOSE_ON_EXEC) ? 0 : PERF_FLAG_FD_CLOEXEC;
}

uint32_t fallback_next(const struct event_plan *plan, const struct open_failure *failure)
{
    int number = failure->number == EOPNOTSUPP ? 0 : failure->number;
    if (failure->step != STEP_OPEN || number >= 64)
        return 0;
    const struct planned_event *event = &plan->events.items[failure->event];
    struct event_attr refused = attr_with(event, plan->concessions);
    /* Only a change beyond what the kernel knows of an attr can answer E2BIG. */
    size_t from = number == E2BIG && failure->known_size < sizeof refused ? failure->known_size : 0;
    for (size_t i = 0; i < COUNT_OF(concessions); i++) {
        uint32_t bit = (uint32_t)BIT(i);
        if ((plan->concessions & bit) || !(concessions[i].answers & BIT(number)))
            continue;
        struct event_attr lesser = attr_with(event, plan->concessions | bit);
        if (i == NO_CLOSE_ON_EXEC ||
            memcmp((const char *)&lesser + from, (const char *)&refused + from,
                   sizeof lesser - from) != 0)
            return bit;
    }
    return 0;
}

void fallback_settle(struct event_plan *plan)
{
    for (size_t i = 0; i < COUNT_OF(concessions); i++)
        if ((plan->concessions & BIT(i)) && concessions[i].warning)
            warnings_add(&plan->warnings, "%s", concessions[i].warning);
    VEC_EACH (event, &plan->events)
        event->attr = attr_with(event, plan->concessions);
    plan->concessions = 0;
}
