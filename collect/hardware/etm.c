/* Arm CoreSight: every branch, from ETMv3, ETMv4 or ETE trace units. */
#include <stdio.h>
#include <string.h>

#include "collect/hardware/common.h"

enum unit_kind {
    UNIT_NONE,
    UNIT_ETM3,
    UNIT_ETM4,
    UNIT_ETE,
};

static const struct feature coresight = {
    "Arm CoreSight", VENDOR_ARM,
    "The kernel has no CoreSight trace units: their drivers are not loaded, or the firmware does "
    "not describe them. Run `sudo modprobe -a coresight_etm4x coresight_tmc coresight_trbe "
    "coresight_funnel coresight_replicator`; if that adds none, use --source timer."};

static bool unit_has(const struct pmu *pmu, uint32_t cpu, const char *file)
{
    char path[96];
    snprintf(path, sizeof path, "cpu%u/%s", cpu, file);
    return pmu_has(pmu, path);
}

static uint64_t unit_register(const struct pmu *pmu, uint32_t cpu, const char *file)
{
    char path[96];
    snprintf(path, sizeof path, "cpu%u/%s", cpu, file);
    return pmu_number(pmu, path, 16, 0);
}

static enum unit_kind unit_kind(const struct pmu *pmu, uint32_t cpu)
{
    /* Bits 0 to 15 give the architecture's part and version. */
    if ((unit_register(pmu, cpu, "mgmt/trcdevarch") & 0xffff) == 0x5a13)
        return UNIT_ETE;
    if (unit_has(pmu, cpu, "trcidr/trcidr0"))
        return UNIT_ETM4;
    return unit_has(pmu, cpu, "mgmt/etmidr") ? UNIT_ETM3 : UNIT_NONE;
}

static void traced_cpus(const struct pmu *pmu, id_list *cpus)
{
    read_numbered_entries(cpus, "cpu", PMU_FOLDER "/%s", pmu->system->sysfs, pmu->name);
}

static bool etm_probe(const struct system *system, const struct record_request *request,
                      struct error *error)
{
    (void)request;
    struct pmu pmu;
    id_list cpus = {0};
    if (pmu_find(system, "cs_etm", &pmu))
        traced_cpus(&pmu, &cpus);
    bool has_units = cpus.count != 0;
    VEC_FREE(&cpus);
    return has_units || platform_lacks(system, &coresight, error);
}

static void etm_preset(struct planned_event *event)
{
    const struct pmu *pmu = &event->pmu;
    if (strcmp(pmu->name, "cs_etm") != 0)
        return;
    traced_cpus(pmu, &event->cpus);
    bool has_timestamps = true, has_context = true;
    VEC_EACH (cpu, &event->cpus) {
        if (unit_kind(pmu, *cpu) == UNIT_ETM3) {
            has_context = false; /* its driver refuses the option */
            continue;
        }
        has_timestamps &= bits_of(unit_register(pmu, *cpu, "trcidr/trcidr0"), 24, 28) != 0;
        has_context &= bits_of(unit_register(pmu, *cpu, "trcidr/trcidr2"), 5, 9) == 4;
    }
    pmu_set_term(pmu, "timestamp", has_timestamps, &event->attr);
    /* The kernel points this term at whichever register holds the thread's id. */
    pmu_set_term(pmu, "contextid", has_context, &event->attr);
}

static bool etm_plan(const struct system *system, const struct record_request *request,
                     struct event_plan *plan, struct error *error)
{
    struct event_reader reader = {system, request, plan, etm_preset};
    plan->caveat = "The trace holds no data, so contention is inferred, not measured.";
    return read_requested_or(&reader, "cs_etm//", error) &&
           trace_control_flow(&reader, "cs_etm", error);
}

/* ETMv3's ETMCR or the later TRCCONFIGR, as the driver will derive it from the event. */
static uint64_t configuration_register(const struct planned_event *event, enum unit_kind kind)
{
    static const struct {
        const char *term;
        uint64_t etm3_bits, bits;
    } options[] = {{"branch_broadcast", 0, BIT(3)}, {"cycacc", BIT(12), BIT(4)},
                   {"contextid1", 0, BIT(6)},       {"contextid2", 0, BIT(7) | BIT(15)},
                   {"timestamp", BIT(28), BIT(11)}, {"retstack", BIT(29), BIT(12)}};
    uint64_t value = 0;
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (pmu_term_value(&event->pmu, options[i].term, &event->attr))
            value |= kind == UNIT_ETM3 ? options[i].etm3_bits : options[i].bits;
    if (kind != UNIT_ETM3 && !pmu_term_mask(&event->pmu, "contextid1") &&
        pmu_term_value(&event->pmu, "contextid", &event->attr))
        value |= BIT(6);
    return value;
}

static void describe_unit(const struct planned_event *event, uint32_t cpu, uint64_t version,
                          struct buffer *info)
{
    static const char *const registers[] = {"trcidr/trcidr0", "trcidr/trcidr1", "trcidr/trcidr2",
                                            "trcidr/trcidr8", "mgmt/trcauthstatus"};
    const struct pmu *pmu = &event->pmu;
    enum unit_kind kind = unit_kind(pmu, cpu);
    /* A kernel that chooses other trace ids than these says so in records of its own. */
    uint64_t values[9] = {configuration_register(event, kind), 0x10 + 2 * (uint64_t)cpu};
    size_t count = 2;
    if (kind == UNIT_ETM3) {
        values[count++] = unit_register(pmu, cpu, "mgmt/etmccer");
        values[count++] = unit_register(pmu, cpu, "mgmt/etmidr");
    } else {
        for (size_t i = 0; i < COUNT_OF(registers); i++)
            values[count++] = unit_register(pmu, cpu, registers[i]);
        if (kind == UNIT_ETE)
            values[count++] = unit_register(pmu, cpu, "mgmt/trcdevarch");
        if (version && unit_has(pmu, cpu, "ts_source"))
            values[count++] = unit_register(pmu, cpu, "ts_source");
    }
    buffer_u64(info, kind == UNIT_ETM3  ? 0x3030303030303030
                     : kind == UNIT_ETE ? 0x5050505050505050
                                        : 0x4040404040404040);
    buffer_u64(info, cpu);
    if (version)
        buffer_u64(info, count);
    buffer_append(info, values, count * sizeof *values);
}

static bool etm_write_metadata(const struct event_set *events, struct perf_writer *writer,
                               struct error *error)
{
    const struct planned_event *event = trace_event_on(events, UNKNOWN_ID);
    uint64_t version = 0;
    VEC_EACH (cpu, &event->cpus)
        if (unit_kind(&event->pmu, *cpu) == UNIT_ETE || unit_has(&event->pmu, *cpu, "ts_source"))
            version = 1;
    if (platform_read(events->system).kernel >= KERNEL_RELEASE(6, 3))
        version = 2; /* trace ids are handed out as tracing starts */
    const uint64_t header[] = {AUX_CORESIGHT, version,
                               (uint64_t)event->attr.type << 32 | event->cpus.count,
                               events->snapshots};
    struct buffer info = {0};
    buffer_append(&info, header, sizeof header);
    VEC_EACH (cpu, &event->cpus)
        describe_unit(event, *cpu, version, &info);
    return write_trace_metadata(events, writer, &info, error);
}

const struct collect_source etm_collect_source = {
    .name = "etm",
    .gives = "a trace of every branch",
    .pmu = "cs_etm",
    .vendor = VENDOR_ARM,
    .traces = true,
    .probe = etm_probe,
    .plan = etm_plan,
    .write_metadata = etm_write_metadata,
};
