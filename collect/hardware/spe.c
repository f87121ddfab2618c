/* Arm SPE: the core follows one operation in every so many, and writes its story to an AUX ring. */
#include <inttypes.h>
#include <string.h>

#include "collect/hardware/common.h"

enum {
    /* Without a latency filter, which would drop the stores that tell false from true sharing. */
    USUAL_PERIOD = 16384,
    FILTERED_PERIOD = 4096,
    TYPICAL_ACCESSES_A_SECOND = 1000000000,
};

#define CPU_BLOCK_MAGIC UINT64_C(0x1010101010101010)
#define MIDR_CORE_MASK UINT64_C(0xff00fff0)

static const struct feature spe = {
    "Arm SPE", VENDOR_ARM,
    "The kernel has no arm_spe PMU: its driver is not loaded, or the CPU or its firmware lacks "
    "SPE. Run `sudo modprobe arm_spe_pmu`; if that adds none, use --source timer."};

static bool spe_probe(const struct system *system, const struct record_request *request,
                      struct error *error)
{
    (void)request;
    if (pmu_list(system, "arm_spe").count)
        return true;
    struct platform platform = platform_read(system);
    struct buffer text = {0};
    read_text(&text, "%s/devices/system/cpu/vulnerabilities/meltdown", system->sysfs);
    bool isolates = strstr(buffer_text(&text), "PTI") != NULL;
    read_text(&text, "%s/cmdline", system->procfs);
    isolates |= strstr(buffer_text(&text), "kpti=1") || strstr(buffer_text(&text), "kpti=on");
    buffer_free(&text);
    if (platform.vendor == VENDOR_ARM && !platform.is_virtual && isolates)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "Page-table isolation is on, and the SPE driver does not start with it. Boot "
                    "with kpti=off if this machine can do without it, or use --source timer.");
    return platform_lacks(system, &spe, error);
}

static void spe_preset(struct planned_event *event)
{
    pmu_set_term(&event->pmu, "ts_enable", 1, &event->attr);
}

static uint64_t choose_period(const struct event_reader *reader, const struct planned_event *event)
{
    const struct record_request *request = reader->request;
    bool has_frequency = event->attr.flags & ATTR_FREQ;
    uint64_t frequency = has_frequency ? event->attr.period : request->frequency;
    uint64_t period = event->attr.period && !has_frequency ? event->attr.period : request->period;
    uint64_t least = pmu_number(&event->pmu, "caps/min_interval", 10, FILTERED_PERIOD);
    bool is_changed = period ? period < least : frequency != 0;
    if (!period)
        period = frequency               ? TYPICAL_ACCESSES_A_SECOND / frequency
                 : request->load_latency ? FILTERED_PERIOD
                                         : USUAL_PERIOD;
    period = max_u64(period, least);
    if (is_changed)
        warnings_add(&reader->plan->warnings,
                     "SPE took one operation in %" PRIu64
                     ", the nearest it has to the rate asked for; -c sets that number.",
                     period);
    return period;
}

static bool spe_plan(const struct system *system, const struct record_request *request,
                     struct event_plan *plan, struct error *error)
{
    struct event_reader reader = {system, request, plan, spe_preset};
    if (!events_read_requested(&reader, error))
        return false;
    struct pmu_list units = pmu_list(system, "arm_spe");
    VEC_EACH (unit, &units)
        if (!request->events.count &&
            !events_read_format(&reader, error,
                                "%s/ts_enable=1,pa_enable=1,load_filter=1,store_filter=1,jitter=1,"
                                "min_latency=%" PRIu64 "/",
                                unit->name, request->load_latency))
            return false;
    if (!trace_into_aux(&reader, "arm_spe", false, error))
        return false;
    VEC_EACH (event, &plan->events) {
        if (!event->has_aux)
            continue;
        event->attr.period = choose_period(&reader, event);
        event->attr.flags &= ~ATTR_FREQ;
        /* perf gives its synthesised samples only the fields that this event has. */
        event->attr.sample_type |= PERF_SAMPLE_DATA_SRC;
        if (pmu_term_value(&event->pmu, "pa_enable", &event->attr))
            event->attr.sample_type |= PERF_SAMPLE_PHYS_ADDR;
    }
    return true;
}

/* The first version has room for one kind of core only: that of CPU 0. */
static bool has_unlike_cores(const struct event_set *events)
{
    uint64_t first = platform_midr(events->system, 0);
    VEC_EACH (ring, &events->rings)
        if ((platform_midr(events->system, ring->cpu) ^ first) & MIDR_CORE_MASK)
            return true;
    return false;
}

static bool spe_write_metadata(const struct event_set *events, struct perf_writer *writer,
                               struct error *error)
{
    uint64_t type = trace_event_on(events, UNKNOWN_ID)->attr.type;
    struct buffer info = {0};
    buffer_u64(&info, AUX_ARM_SPE);
    if (!has_unlike_cores(events)) {
        buffer_u64(&info, type);
        buffer_u64(&info, 1); /* a ring for each CPU */
        return write_trace_metadata(events, writer, &info, error);
    }
    const uint64_t header[] = {2, 4, type, events->rings.count}; /* version, length */
    buffer_append(&info, header, sizeof header);
    VEC_EACH (ring, &events->rings) {
        const struct planned_event *event = trace_event_on(events, ring->cpu);
        const uint64_t block[] = {CPU_BLOCK_MAGIC,
                                  ring->cpu,
                                  3,
                                  platform_midr(events->system, ring->cpu),
                                  event ? event->attr.type : UINT64_MAX,
                                  event ? pmu_number(&event->pmu, "caps/min_interval", 10, 0) : 0};
        buffer_append(&info, block, sizeof block);
    }
    return write_trace_metadata(events, writer, &info, error);
}

const struct collect_source spe_collect_source = {
    .name = "spe",
    .gives = "sampled loads and stores, with latency and peer snoops",
    .pmu = "arm_spe",
    .vendor = VENDOR_ARM,
    .automatic = true,
    .traces = true,
    .probe = spe_probe,
    .plan = spe_plan,
    .write_metadata = spe_write_metadata,
};
