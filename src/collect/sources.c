#include "collect/source.h"

#include <string.h>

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
           plan_complete(&events->plan, system, request, target, error) &&
           events_open(events, request, target, error);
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
        if (source_open(source, system, request, target, events, error))
            return source;
        events_close(events);
        buffer_printf(passed_over, "%s: %s\n", source->name, error->message);
    }
    return NULL;
}
