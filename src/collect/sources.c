#include "collect/source.h"

#include <string.h>

enum {
    FEW_THREADS = 4,
};

const struct collect_source *const collect_sources[] = {
    &timer_collect_source,
    NULL,
};

bool source_open(const struct collect_source *source, const struct system *system,
                 const struct record_request *request, const struct target *target,
                 struct event_set *events, struct error *error)
{
    *events = (struct event_set){.system = system, .plan = EVENT_PLAN_EMPTY};
    return source->probe(system, error) && source->plan(system, request, &events->plan, error) &&
           plan_complete(&events->plan, system, request, error) &&
           events_open(events, request, target, error);
}

/*
 * A server's threads switch so often that events tied to them cost it a tenth of its time in a VM.
 * So where it is allowed, they run on whole CPUs, and the recorder drops what is not the target's.
 */
static bool open_on_whole_cpus(const struct collect_source *source, const struct system *system,
                               const struct record_request *request, const struct target *target,
                               struct event_set *events)
{
    id_list cpus = {0};
    system_online_cpus(system, &cpus);
    bool has_many_threads = target->tasks.count > max_u64(FEW_THREADS, cpus.count / 2);
    VEC_FREE(&cpus);
    if (!source->slows_switches || !has_many_threads)
        return false;
    struct record_request wide_request = *request;
    wide_request.system_wide = true;
    struct target_task all = {.pid = UNKNOWN_ID, .tid = UNKNOWN_ID};
    struct target wide_target = {.tasks = {&all, 1, 1}, .cgroup_fd = -1};
    struct error ignored;
    if (source_open(source, system, &wide_request, &wide_target, events, &ignored))
        events->sees_outsiders = true;
    else
        events_close(events);
    return events->sees_outsiders;
}

const struct collect_source *source_open_best(const struct system *system,
                                              const struct record_request *request,
                                              const struct target *target, struct event_set *events,
                                              struct buffer *passed_over, struct error *error)
{
    error_set(error, ERROR_USAGE,
              "--source: there is no source called '%s'; `auxc2c record --help` lists them",
              request->source ? request->source : "auto");
    for (const struct collect_source *const *row = collect_sources; *row; row++) {
        const struct collect_source *source = *row;
        if (request->source ? strcmp(request->source, source->name) != 0 : !source->automatic)
            continue;
        if (open_on_whole_cpus(source, system, request, target, events) ||
            source_open(source, system, request, target, events, error))
            return source;
        events_close(events);
        buffer_printf(passed_over, "%s: %s\n", source->name, error->message);
    }
    return NULL;
}
