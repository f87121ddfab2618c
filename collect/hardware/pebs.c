/* Intel PEBS: slow loads with their latency and data source, and stores. */
#include <inttypes.h>

#include "collect/hardware/common.h"

enum {
    USUAL_FREQUENCY = 4001,
};

static const struct feature pebs = {
    "Intel PEBS", VENDOR_INTEL,
    "The kernel offers no mem-loads event, so this CPU lacks PEBS load latency or is newer than "
    "the kernel. Use a newer kernel, or --source timer."};

static bool samples_loads(const struct pmu *core)
{
    return pmu_has(core, "events/mem-loads") && pmu_term_mask(core, "ldlat") &&
           pmu_number(core, "caps/max_precise", 10, 1) > 0;
}

static bool pebs_probe(const struct system *system, const struct record_request *request,
                       struct error *error)
{
    struct pmu_list cores = pmu_list_cores(system);
    VEC_EACH (core, &cores)
        if (request->events.count || samples_loads(core))
            return true;
    return platform_lacks(system, &pebs, error);
}

static bool add_core(const struct event_reader *reader, const struct pmu *core, struct error *error)
{
    const char *name = core->name;
    if (!samples_loads(core)) {
        warnings_add(&reader->plan->warnings,
                     "The cores of %s cannot sample loads, so what ran on them is missing.", name);
        return true;
    }
    uint64_t latency = reader->request->load_latency;
    latency = latency ? latency : USUAL_LOAD_LATENCY;
    /* These cores give a load's data source only while an auxiliary event counts beside it. */
    bool ok =
        pmu_has(core, "events/mem-loads-aux")
            ? events_read_format(reader, error,
                                 "{%s/mem-loads-aux/,%s/mem-loads,ldlat=%" PRIu64 "/}:P", name,
                                 name, latency)
            : events_read_format(reader, error, "%s/mem-loads,ldlat=%" PRIu64 "/P", name, latency);
    if (pmu_has(core, "events/mem-stores"))
        return ok && events_read_format(reader, error, "%s/mem-stores/P", name);
    warnings_add(&reader->plan->warnings,
                 "This CPU cannot sample stores, so false and true sharing may look alike.");
    return ok;
}

static bool pebs_plan(const struct system *system, const struct record_request *request,
                      struct event_plan *plan, struct error *error)
{
    struct event_reader reader = {system, request, plan, NULL};
    if (!events_read_requested(&reader, error))
        return false;
    struct pmu_list cores = pmu_list_cores(system);
    VEC_EACH (core, &cores)
        if (!request->events.count && !add_core(&reader, core, error))
            return false;
    if (request->events.count && request->load_latency)
        warnings_add(&plan->warnings, "--ldlat was ignored: with -e, write it as the term ldlat.");
    bool is_intel = platform_read(system).vendor == VENDOR_INTEL;
    VEC_EACH (event, &plan->events) {
        /* Only a precise event has an address. */
        if (is_intel && event->attr.type != PERF_TYPE_SOFTWARE &&
            !(event->attr.flags & ATTR_PRECISE(3)))
            event->attr.flags |= ATTR_PRECISE(2);
        sample_accesses(&reader, event, USUAL_FREQUENCY);
    }
    return true;
}

const struct collect_source pebs_collect_source = {
    .name = "pebs",
    .gives = "sampled loads and stores, with latency and HITM",
    .vendor = VENDOR_INTEL,
    .automatic = true,
    .probe = pebs_probe,
    .plan = pebs_plan,
};
