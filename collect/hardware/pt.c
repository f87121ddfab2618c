/* Intel PT: every branch, and on CPUs that can, PEBS records of loads and stores among them. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "collect/hardware/common.h"

enum {
    USUAL_PERIOD_CODE = 3, /* a PSB every 16 KiB; an MTC every 8 crystal ticks */
    SWITCHES_NONE = 0,
    SWITCHES_OF_TASKS = 2,
    SWITCHES_OF_CPUS = 3,
};

static const struct feature pt = {
    "Intel PT", VENDOR_INTEL,
    "The kernel has no intel_pt PMU, which takes a Broadwell or later CPU and Linux 4.1. Use "
    "--source pebs or --source timer."};

static bool pt_probe(const struct system *system, const struct record_request *request,
                     struct error *error)
{
    (void)request;
    struct pmu pmu;
    return pmu_find(system, "intel_pt", &pmu) || platform_lacks(system, &pt, error);
}

/* The capability has a bit for each code that the CPU takes. */
static void set_period(struct planned_event *event, const char *term, const char *capability)
{
    uint64_t codes = pmu_number(&event->pmu, capability, 16, 0);
    uint64_t near = codes & (BIT(USUAL_PERIOD_CODE + 1) - 1);
    if (codes)
        pmu_set_term(&event->pmu, term,
                     (uint64_t)(near ? 63 - __builtin_clzll(near) : __builtin_ctzll(codes)),
                     &event->attr);
}

static void pt_preset(struct planned_event *event)
{
    const struct pmu *pmu = &event->pmu;
    if (strcmp(pmu->name, "intel_pt") != 0)
        return;
    pmu_set_term(pmu, "tsc", 1, &event->attr);
    /* Older kernels have neither term, and always trace branches. */
    if (pmu_set_term(pmu, "pt", 1, &event->attr))
        pmu_set_term(pmu, "branch", 1, &event->attr);
    if (pmu_number(pmu, "caps/mtc", 16, 0) && pmu_set_term(pmu, "mtc", 1, &event->attr))
        set_period(event, "mtc_period", "caps/mtc_periods");
    if (pmu_number(pmu, "caps/psb_cyc", 16, 0))
        set_period(event, "psb_period", "caps/psb_periods");
    if (pmu_number(pmu, "caps/ptwrite", 16, 0))
        pmu_set_term(pmu, "ptw", 1, &event->attr);
}

static bool pt_plan_alone(const struct system *system, const struct record_request *request,
                          struct event_plan *plan, struct error *error)
{
    struct event_reader reader = {system, request, plan, pt_preset};
    if (!request->events.count)
        plan->caveat = "This CPU or kernel puts no PEBS records into the trace, so contention is "
                       "inferred, not measured.";
    return read_requested_or(&reader, "intel_pt//", error) &&
           trace_control_flow(&reader, "intel_pt", error);
}

/* Sysfs does not say whether PEBS can write into the trace; only opening the events tells. */
static bool pt_plan_with_pebs(const struct system *system, const struct record_request *request,
                              struct event_plan *plan, struct error *error)
{
    struct pmu core;
    if (request->events.count || !pmu_find(system, "cpu", &core) ||
        !pmu_has(&core, "events/mem-loads") || !pmu_has(&core, "events/mem-stores"))
        return pt_plan_alone(system, request, plan, error);
    struct event_reader reader = {system, request, plan, pt_preset};
    return events_read_format(&reader, error,
                              "{intel_pt//,cpu/mem-loads,ldlat=%" PRIu64
                              ",aux-output/pp,cpu/mem-stores,aux-output/pp}",
                              request->load_latency ? request->load_latency : USUAL_LOAD_LATENCY) &&
           trace_control_flow(&reader, "intel_pt", error);
}

static uint64_t switch_source(const struct event_set *events)
{
    VEC_EACH (event, &events->plan.events)
        if (event->attr.flags & ATTR_CONTEXT_SWITCH)
            return events->descriptors.items->tid == UNKNOWN_ID ? SWITCHES_OF_CPUS
                                                                : SWITCHES_OF_TASKS;
    return SWITCHES_NONE;
}

static bool pt_write_metadata(const struct event_set *events, struct perf_writer *writer,
                              struct error *error)
{
    const struct planned_event *event = trace_event_on(events, UNKNOWN_ID);
    const struct pmu *pmu = &event->pmu;
    struct time_conversion clock = events->clock;
    struct buffer info = {0};
    pmu_read(pmu, "tsc_art_ratio", &info);
    char *colon;
    uint64_t tsc_ticks = strtoull(buffer_text(&info), &colon, 10);
    uint64_t crystal_ticks = *colon == ':' ? strtoull(colon + 1, NULL, 10) : 0;
    const uint64_t words[] = {AUX_INTEL_PT,
                              pmu->type,
                              clock.shift,
                              clock.multiplier,
                              clock.zero,
                              clock.valid,
                              pmu_term_mask(pmu, "tsc"),
                              pmu_term_mask(pmu, "noretcomp"),
                              switch_source(events),
                              events->snapshots,
                              1, /* a ring for each CPU */
                              pmu_term_mask(pmu, "mtc"),
                              pmu_term_mask(pmu, "mtc_period"),
                              tsc_ticks,
                              crystal_ticks,
                              pmu_term_mask(pmu, "cyc"),
                              pmu_number(pmu, "max_nonturbo_ratio", 10, 0),
                              0 /* no address filter */};
    buffer_truncate(&info, 0);
    buffer_append(&info, words, sizeof words);
    if (pmu_term_value(pmu, "event", &event->attr))
        buffer_u64(&info, 1);
    return write_trace_metadata(events, writer, &info, error);
}

const struct collect_source pt_collect_source = {
    .name = "pt",
    .gives = "a trace of every branch",
    .pmu = "intel_pt",
    .vendor = VENDOR_INTEL,
    .traces = true,
    .probe = pt_probe,
    .plan = pt_plan_with_pebs,
    .plainer_plan = pt_plan_alone,
    .write_metadata = pt_write_metadata,
};
