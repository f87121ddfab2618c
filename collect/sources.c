#include "collect/source.h"

#include <string.h>

enum {
    FEW_THREADS = 4,
};

const struct collect_source *const collect_sources[] = {
    &pebs_collect_source,
    &ibs_collect_source,
    &spe_collect_source,
    &timer_collect_source,
    &pt_collect_source,
    &etm_collect_source,
    NULL,
};

/* Probes, plans and opens one source. `events` is to be closed whatever the result. */
static bool source_open(const struct collect_source *source, const struct system *system,
                        const struct record_request *request, const struct target *target,
                        struct event_set *events, struct error *error)
{
    *events = (struct event_set){.system = system, .plan = EVENT_PLAN_EMPTY};
    if (!source->probe(system, request, error))
        return false;
    if (request->snapshots && !source->traces)
        return FAIL(error, ERROR_USAGE,
                    "--snapshot needs a trace. Leave it out, or use --source spe, pt or etm.");
    if (!source->plan(system, request, &events->plan, error) ||
        !plan_complete(&events->plan, system, request, error))
        return false;
    if (events_open(events, request, target, error))
        return true;
    if (!source->plainer_plan)
        return false;
    events_close(events);
    *events = (struct event_set){.system = system, .plan = EVENT_PLAN_EMPTY};
    return source->plainer_plan(system, request, &events->plan, error) &&
           plan_complete(&events->plan, system, request, error) &&
           events_open(events, request, target, error);
}

/* The recorder then drops what is not the target's. */
static bool open_on_whole_cpus(const struct collect_source *source, const struct system *system,
                               const struct record_request *request, struct event_set *events,
                               struct error *error)
{
    struct record_request wide_request = *request;
    wide_request.system_wide = true;
    struct target_task all = {.pid = UNKNOWN_ID, .tid = UNKNOWN_ID};
    struct target wide_target = {.tasks = {&all, 1, 1}, .cgroup_fd = -1};
    if (source_open(source, system, &wide_request, &wide_target, events, error))
        events->sees_outsiders = true;
    else
        events_close(events);
    return events->sees_outsiders;
}

/* A server's threads switch so often that events tied to them cost it a tenth of its time in a VM.
 */
static bool has_many_threads(const struct system *system, const struct target *target)
{
    id_list cpus = {0};
    system_online_cpus(system, &cpus);
    bool has_many = target->tasks.count > max_u64(FEW_THREADS, cpus.count / 2);
    VEC_FREE(&cpus);
    return has_many;
}

static bool open_for_target(const struct collect_source *source, const struct system *system,
                            const struct record_request *request, const struct target *target,
                            struct event_set *events, struct error *error)
{
    struct error wide_error;
    if ((source->slows_switches && !request->only_threads && has_many_threads(system, target) &&
         open_on_whole_cpus(source, system, request, events, &wide_error)) ||
        source_open(source, system, request, target, events, error))
        return true;
    events_close(events);
    if (!source->may_need_whole_cpus || error->kind != ERROR_SYSTEM || request->system_wide ||
        request->cgroup || request->only_threads)
        return false;
    if (open_on_whole_cpus(source, system, request, events, &wide_error))
        return true;
    if (platform_read(system).kernel < KERNEL_RELEASE(6, 2))
        *error = wide_error;
    return false;
}

/* Events of the cores' own PMU go with any trace, and by themselves are sampled as PEBS's are. */
static const char *source_for_events(const struct record_request *request)
{
    for (const struct collect_source *const *row = collect_sources; *row; row++)
        VEC_EACH (text, &request->events)
            if ((*row)->pmu && strstr(*text, (*row)->pmu))
                return (*row)->name;
    return request->events.count ? pebs_collect_source.name : NULL;
}

const struct collect_source *source_open_best(const struct system *system,
                                              const struct record_request *request,
                                              const struct target *target, struct event_set *events,
                                              struct buffer *passed_over, struct error *error)
{
    const char *name = request->source ? request->source : source_for_events(request);
    enum vendor vendor = platform_read(system).vendor;
    error_set(error, ERROR_USAGE,
              "--source: there is no source called '%s'; `auxc2c record --help` lists them",
              name ? name : "auto");
    for (const struct collect_source *const *row = collect_sources; *row; row++) {
        const struct collect_source *source = *row;
        bool suits = source->automatic && (!source->vendor || source->vendor == vendor);
        if (name ? strcmp(name, source->name) != 0 : !suits)
            continue;
        if (open_for_target(source, system, request, target, events, error))
            return source;
        /* A mistake in the options is not to be hidden by taking another source. */
        if (error->kind == ERROR_USAGE)
            return NULL;
        buffer_printf(passed_over, "%s: %s\n", source->name, error->message);
    }
    return NULL;
}
