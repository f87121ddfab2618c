/* AMD IBS: one event samples micro-ops of every kind, and loads and stores come with an address. */
#include <inttypes.h>
#include <string.h>

#include "base/zen.h"
#include "collect/hardware/common.h"

enum {
    USUAL_FREQUENCY = 8009, /* twice the usual, since most ops touch no memory */
    PERIOD_UNIT = 16,
    LEAST_PERIOD = 144,
    LEAST_LATENCY = 128,
    MOST_LATENCY = 2048,
};

static const struct feature ibs = {
    "AMD IBS", VENDOR_AMD,
    "The kernel has no ibs_op PMU, which usually means that the firmware has turned IBS off. Turn "
    "it on in the BIOS setup, or use --source timer."};

static bool ibs_probe(const struct system *system, const struct record_request *request,
                      struct error *error)
{
    struct pmu pmu;
    if (!pmu_find(system, "ibs_op", &pmu))
        return platform_lacks(system, &ibs, error);
    /* `caps` came in 5.19. In a kernel older than that, it shows that the driver was brought back.
     */
    struct platform platform = platform_read(system);
    bool has_newer_driver = platform.kernel < KERNEL_RELEASE(5, 19) && pmu_has(&pmu, "caps");
    if (!request->events.count && platform.kernel && platform.kernel < KERNEL_RELEASE(6, 1) &&
        !has_newer_driver)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "Linux %s gives IBS samples no data address. Use Linux 6.1 or later, or "
                    "--source timer.",
                    platform.release);
    return true;
}

static unsigned generation_of(const struct system *system)
{
    struct platform platform = platform_read(system);
    return zen_generation(platform.family, platform.model);
}

static void set_latency(const struct event_reader *reader, struct planned_event *event)
{
    struct warnings *warnings = &reader->plan->warnings;
    uint64_t latency = reader->request->load_latency;
    if (!pmu_number(&event->pmu, "caps/ldlat", 10, 0) || latency < LEAST_LATENCY ||
        latency > MOST_LATENCY || !pmu_set_term(&event->pmu, "ldlat", latency, &event->attr))
        warnings_add(warnings, "--ldlat was ignored: IBS takes it only from Zen 5 and Linux 6.15 "
                               "on, and from 128 to 2048 cycles.");
    else if (generation_of(reader->system) == 5)
        warnings_add(warnings, "With --ldlat, Zen 5 drops all stores, and all loads that pass "
                               "between cores that share an L3. Leave it out to see those.");
    else
        warnings_add(warnings, "With --ldlat IBS drops all stores, so false and true sharing may "
                               "look alike.");
}

static void round_period(struct event_plan *plan, struct event_attr *attr)
{
    if (attr->period < LEAST_PERIOD)
        warnings_add(&plan->warnings,
                     "IBS took one op in %d, not in %" PRIu64 ": it goes no faster.", LEAST_PERIOD,
                     attr->period);
    attr->period = align_up(max_u64(attr->period, LEAST_PERIOD), PERIOD_UNIT);
}

static bool adapt(const struct event_reader *reader, struct planned_event *event,
                  struct error *error)
{
    struct event_attr *attr = &event->attr;
    attr->flags &= ~ATTR_PRECISE(3);
    sample_accesses(reader, event, USUAL_FREQUENCY);
    if (!(attr->flags & ATTR_FREQ))
        round_period(reader->plan, attr);
    if (reader->request->load_latency)
        set_latency(reader, event);
    /* The hardware cannot tell user from kernel. From Linux 6.14 the driver does it instead. */
    if (!(attr->flags & (ATTR_EXCLUDE_USER | ATTR_EXCLUDE_KERNEL))) {
        event->has_levels |= !pmu_term_mask(&event->pmu, "swfilt");
        return true;
    }
    return pmu_set_term(&event->pmu, "swfilt", 1, attr) ||
           FAIL(error, ERROR_UNSUPPORTED,
                "IBS cannot keep to user or kernel code before Linux 6.14. Record both, or use "
                "--source timer for user code.");
}

static bool ibs_plan(const struct system *system, const struct record_request *request,
                     struct event_plan *plan, struct error *error)
{
    struct event_reader reader = {system, request, plan, NULL};
    if (generation_of(system) == 3)
        plan->caveat = "Zen 3 reports no HITM, so contention is inferred, not measured.";
    if (!read_requested_or(&reader, "ibs_op//", error))
        return false;
    VEC_EACH (event, &plan->events) {
        if (strcmp(event->pmu.name, "ibs_op") != 0)
            sample_accesses(&reader, event, USUAL_FREQUENCY);
        else if (!adapt(&reader, event, error))
            return false;
    }
    return true;
}

const struct collect_source ibs_collect_source = {
    .name = "ibs",
    .gives = "sampled loads and stores, with latency and data source",
    .pmu = "ibs_op",
    .vendor = VENDOR_AMD,
    .automatic = true,
    .may_need_whole_cpus = true,
    .probe = ibs_probe,
    .plan = ibs_plan,
};
