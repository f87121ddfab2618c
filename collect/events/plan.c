#include "collect/events/plan.h"

#include <inttypes.h>
#include <time.h>

#define SIDEBAND_FLAGS                                                                             \
    (ATTR_MMAP | ATTR_MMAP2 | ATTR_MMAP_DATA | ATTR_COMM | ATTR_COMM_EXEC | ATTR_TASK |            \
     ATTR_NAMESPACES)

enum {
    /* Enough for the stack slots of a small function, and the return address beyond them. */
    STACK_WINDOW = 256,
    OTHER_DESCRIPTORS = 256, /* mostly for binaries */
};

struct planned_event *plan_add_event(struct event_plan *plan, const struct record_request *request,
                                     const char *name, struct error *error)
{
    struct planned_event event = {
        .attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |
                            PERF_SAMPLE_PERIOD | (request->call_graph ? PERF_SAMPLE_CALLCHAIN : 0),
        .attr.flags = ATTR_EXCLUDE_KERNEL | ATTR_EXCLUDE_HV,
        .name = arena_strdup(&plan->arena, name),
        .group_leader = (uint32_t)plan->events.count,
    };
    if (!event.name || !VEC_PUSH(&plan->events, event)) {
        error_set_memory(error);
        return NULL;
    }
    return &plan->events.items[plan->events.count - 1];
}

uint64_t plan_frequency(struct event_plan *plan, const struct system *system,
                        const struct record_request *request, uint64_t usual)
{
    plan->frequency = request->frequency ? request->frequency : usual;
    int64_t limit = system_setting(system, "perf_event_max_sample_rate", 100000);
    if (limit > 0 && plan->frequency > (uint64_t)limit) {
        warnings_add(&plan->warnings,
                     "Sampled at %" PRId64 " Hz, not %" PRIu64
                     " Hz: kernel.perf_event_max_sample_rate allows no more.",
                     limit, plan->frequency);
        plan->frequency = (uint64_t)limit;
    }
    return plan->frequency;
}

uint64_t general_registers(enum arch arch)
{
    switch (arch) {
    case ARCH_X86_64:
        return 0xff03ff; /* AX to SP, IP, FLAGS, R8 to R15 */
    case ARCH_AARCH64:
        return BIT(33) - 1; /* X0 to X30, SP, PC */
    default:
        return 0;
    }
}

bool plan_add_ticks(struct event_plan *plan, const struct system *system,
                    const struct record_request *request, uint64_t usual, struct error *error)
{
    struct planned_event *event = plan_add_event(plan, request, "cpu-clock:u", error);
    if (!event)
        return false;
    event->has_levels = true;
    struct event_attr *attr = &event->attr;
    attr->type = PERF_TYPE_SOFTWARE;
    attr->config = PERF_COUNT_SW_CPU_CLOCK;
    attr->period = 1000000000 / plan_frequency(plan, system, request, usual);
    attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | request->tick_fields;
    attr->sample_regs_user = general_registers(system->arch);
    attr->sample_stack_user = (uint32_t)max_u64(STACK_WINDOW, request->stack_bytes);
    if (request->stack_bytes)
        attr->flags |= ATTR_EXCLUDE_CALLCHAIN_USER;
    if (request->call_graph)
        attr->flags |= ATTR_EXCLUDE_CALLCHAIN_KERNEL;
    /* A CPU that always fired while its rival was in the interrupt would see no contention. */
    event->period_step = attr->period / 1024;
    return true;
}

void plan_tick_in_kernel(struct planned_event *ticks, bool only_there)
{
    struct event_attr *attr = &ticks->attr;
    ticks->name = only_there ? "cpu-clock:k" : "cpu-clock";
    attr->flags &= ~(ATTR_EXCLUDE_KERNEL | ATTR_EXCLUDE_CALLCHAIN_KERNEL);
    attr->flags |= ATTR_EXCLUDE_IDLE | (only_there ? ATTR_EXCLUDE_USER : 0);
    attr->sample_type |= PERF_SAMPLE_REGS_INTR;
    attr->sample_regs_intr = attr->sample_regs_user;
}

/* Narrows `cpus`, where empty means all, to those in `allowed`. */
static bool narrow_cpus(id_list *cpus, const id_list *allowed)
{
    id_list kept = {0};
    VEC_EACH (cpu, allowed) {
        if ((!cpus->count || ids_contain(cpus->items, cpus->count, *cpu)) &&
            !VEC_PUSH(&kept, *cpu)) {
            VEC_FREE(&kept);
            return false;
        }
    }
    VEC_FREE(cpus);
    *cpus = kept;
    return true;
}

static bool place_events(struct event_plan *plan, const struct record_request *request,
                         const id_list *online, struct error *error)
{
    VEC_EACH (cpu, &request->cpus)
        if (!ids_contain(online->items, online->count, *cpu))
            return FAIL(error, ERROR_USAGE, "-C: CPU %u is not online; lscpu lists those that are",
                        *cpu);
    size_t places = 0;
    VEC_EACH (event, &plan->events) {
        if (!narrow_cpus(&event->cpus, request->cpus.count ? &request->cpus : online))
            return FAIL_MEMORY(error);
        places += event->cpus.count;
    }
    return places || FAIL(error, ERROR_USAGE, "-C: none of these CPUs has this source's PMU");
}

/* Programs map memory on any CPU, so the event with the sideband must be on all of them. */
static struct planned_event *choose_tracker(struct event_plan *plan, const id_list *online,
                                            struct error *error)
{
    VEC_EACH (event, &plan->events)
        if (event->tracks)
            return event;
    struct planned_event *first = &plan->events.items[0];
    if (first->cpus.count == online->count && !first->has_aux)
        return first;
    struct planned_event *dummy =
        plan_add_event(plan, &(struct record_request){0}, "dummy:u", error);
    if (!dummy)
        return NULL;
    dummy->attr.type = PERF_TYPE_SOFTWARE;
    dummy->attr.config = PERF_COUNT_SW_DUMMY;
    dummy->attr.period = 1;
    dummy->has_levels = true;
    return dummy;
}

static void add_common_settings(struct event_plan *plan, const struct record_request *request)
{
    bool launches = request_records_program(request);
    bool has_aux = false;
    VEC_EACH (event, &plan->events)
        has_aux |= event->has_aux;
    VEC_EACH (event, &plan->events) {
        struct event_attr *attr = &event->attr;
        attr->flags |= ATTR_SAMPLE_ID_ALL;
        attr->read_format = PERF_FORMAT_ID | READ_FORMAT_LOST;
        if (!request->system_wide && !request->cgroup && !request->only_threads)
            attr->flags |= ATTR_INHERIT;
        /* The members of a group follow their leader. */
        if (event == &plan->events.items[event->group_leader])
            attr->flags |=
                ATTR_DISABLED | (launches && request->delay == 0 ? ATTR_ENABLE_ON_EXEC : 0);
        /* Trace timestamps convert only to the kernel's own perf clock. */
        if (!has_aux) {
            attr->flags |= ATTR_USE_CLOCKID;
            attr->clockid = CLOCK_MONOTONIC;
        }
        if (plan->events.count > 1)
            attr->sample_type |= PERF_SAMPLE_IDENTIFIER;
        /* For a PEBS record in a trace, the kernel would take an interrupt to learn the cgroup. */
        if (!launches && !event->has_aux && !(attr->flags & ATTR_AUX_OUTPUT))
            attr->sample_type |= PERF_SAMPLE_CGROUP;
        if (event->tracks)
            attr->flags |=
                SIDEBAND_FLAGS | (launches ? 0 : ATTR_CGROUP) | (has_aux ? ATTR_CONTEXT_SWITCH : 0);
    }
}

bool plan_complete(struct event_plan *plan, const struct system *system,
                   const struct record_request *request, struct error *error)
{
    id_list online = {0};
    bool ok = (system_online_cpus(system, &online) || FAIL_MEMORY(error)) &&
              place_events(plan, request, &online, error);
    struct planned_event *tracker = ok ? choose_tracker(plan, &online, error) : NULL;
    if (!tracker) {
        VEC_FREE(&online);
        return false;
    }
    VEC_FREE(&tracker->cpus);
    tracker->cpus = online;
    tracker->tracks = true;
    add_common_settings(plan, request);
    if (request->only_threads)
        warnings_add(&plan->warnings,
                     "Only the threads of -t were sampled, so what they share with other threads "
                     "may not show. Use -p for all of a process.");
    return true;
}

size_t plan_descriptors(const struct event_plan *plan, size_t tasks)
{
    size_t each = 1 + (plan->slow.period ? plan->events.items->cpus.count : 0); /* with its meter */
    VEC_EACH (event, &plan->events)
        each += event->cpus.count;
    return tasks * each + OTHER_DESCRIPTORS;
}

bool plan_sees_kernel(const struct event_plan *plan)
{
    VEC_EACH (event, &plan->events)
        if (!(event->attr.flags & ATTR_EXCLUDE_KERNEL))
            return true;
    return false;
}

void event_plan_free(struct event_plan *plan)
{
    VEC_EACH (event, &plan->events)
        VEC_FREE(&event->cpus);
    VEC_FREE(&plan->events);
    warnings_free(&plan->warnings);
    arena_free(&plan->arena);
    *plan = EVENT_PLAN_EMPTY;
}
