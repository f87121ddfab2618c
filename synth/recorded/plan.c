#include "synth/recorded/plan.h"

#include <stdlib.h>

#include "base/text.h"
#include "base/zen.h"
#include "synth/timer/timer.h"

enum {
    SURVEYED_CHUNKS = 6,
    SURVEYED_PER_CHUNK = 512,
    INTEL_LOADS_AUX = 0x8203,
    INTEL_LATENCY_THRESHOLD_MASK = 0xffff,
    INTEL_LEAST_LATENCY = 4, /* an L1 hit: a threshold below it filters nothing */
    IBS_LATENCY_THRESHOLD_MASK = 0xfff,
    IBS_L3_MISS_ONLY_BIT = 16,
};

/* What a few chunks, spread over the file, show of one event. */
struct event_survey {
    uint64_t samples, loads, stores, period_sum;
    bool has_latency, tells_snoop;
};

static bool is_precise(const struct perf_event *event)
{
    return event->attr.flags & ATTR_PRECISE(3);
}

/* AMD's kernel driver hands a precise core event, such as cycles:p, over to IBS. */
static bool is_ibs(const struct perf_event *event, struct x86_model cpu)
{
    return text_starts_with(event->pmu ? event->pmu : event->name, "ibs_op") ||
           (cpu.is_amd && is_precise(event) &&
            (event->attr.type == PERF_TYPE_HARDWARE || event->attr.type == PERF_TYPE_RAW));
}

static bool has_field(const struct perf_event *event, uint64_t field)
{
    return event->attr.sample_type & field;
}

/* The event select and unit mask of a precise Intel core event; otherwise 0. */
static unsigned intel_code(const struct perf_event *event, struct x86_model cpu)
{
    bool on_core =
        event->attr.type == PERF_TYPE_RAW || (event->pmu && text_starts_with(event->pmu, "cpu"));
    return cpu.is_intel && on_core && is_precise(event) ? event->attr.config & 0xffff : 0;
}

static bool is_loads_aux(const struct perf_event *event, struct x86_model cpu)
{
    return strstr(event->name, "mem-loads-aux") || intel_code(event, cpu) == INTEL_LOADS_AUX;
}

static uint64_t op_of_intel_code(unsigned code)
{
    unsigned select = code & 0xff, unit = code >> 8;
    if (code == 0x01cd || code == 0x100b || code == 0x05d0)
        return SOURCE_LOAD;
    if (code == 0x02cd || code == 0x06d0)
        return SOURCE_STORE;
    /* Retired memory instructions, whose low unit bits choose the direction. */
    if (select == 0xd0)
        return (unit & 3) == 1 ? SOURCE_LOAD : (unit & 3) == 2 ? SOURCE_STORE : 0;
    /* Retired loads, by where they hit. */
    return select >= 0xd1 && select <= 0xd4 ? SOURCE_LOAD : 0;
}

static uint64_t implied_op(const struct perf_event *event, struct x86_model cpu)
{
    uint64_t op = op_of_intel_code(intel_code(event, cpu));
    if (op || !(is_precise(event) || strstr(event->name, "mem-")))
        return op;
    bool load = strcasestr(event->name, "load"), store = strcasestr(event->name, "store");
    return load == store ? 0 : load ? SOURCE_LOAD : SOURCE_STORE;
}

/* In an injected SPE trace, these events repeat accesses that "memory" already holds. */
static bool repeats_memory_event(const struct perf_event *event)
{
    static const char *const names[] = {"l1d-miss", "l1d-access", "llc-miss",      "llc-access",
                                        "tlb-miss", "tlb-access", "remote-access", "instructions"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(event->name, names[i]) == 0)
            return true;
    }
    return false;
}

static void plan_events(struct recorded_source *recorded, struct x86_model cpu)
{
    const struct perf_file *file = recorded->file;
    bool has_memory_event = false;
    VEC_EACH (event, &file->events)
        has_memory_event |= event->sample_count && strcmp(event->name, "memory") == 0;
    for (size_t i = 0; i < file->events.count; i++) {
        const struct perf_event *event = &file->events.items[i];
        bool has_period = !(event->attr.flags & ATTR_FREQ) && event->attr.period;
        struct recorded_event *plan = &recorded->plans[i];
        *plan = (struct recorded_event){
            .event = event,
            .layout = event->layout,
            .index = (uint16_t)i,
            .is_skipped = timer_claims_event(event),
            .default_period = has_period ? event->attr.period : 1,
        };
        if (plan->is_skipped || !has_field(event, PERF_SAMPLE_ADDR) || is_loads_aux(event, cpu) ||
            (has_memory_event && repeats_memory_event(event)))
            continue;
        plan->implied_op = implied_op(event, cpu);
        plan->may_access = plan->implied_op || has_field(event, PERF_SAMPLE_DATA_SRC);
    }
}

static void survey_chunk(const struct recorded_source *recorded, struct cursor chunk,
                         struct event_survey *surveys)
{
    struct perf_record record;
    for (size_t seen = 0; seen < SURVEYED_PER_CHUNK && perf_record_next(&chunk, &record);) {
        if (record.type != RECORD_SAMPLE)
            continue;
        seen++;
        const struct perf_event *event = perf_sample_event(recorded->file, &record);
        struct perf_sample sample;
        if (!event || !perf_sample_parse(event, &record, &sample))
            continue;
        const struct recorded_event *plan = &recorded->plans[event - recorded->file->events.items];
        struct event_survey *survey = &surveys[plan->index];
        uint64_t word = planned_data_source(plan, sample.data_source);
        survey->samples++;
        if (!(word & (SOURCE_LOAD | SOURCE_STORE)))
            continue;
        *(word & SOURCE_LOAD ? &survey->loads : &survey->stores) += 1;
        survey->period_sum = add_saturating(survey->period_sum,
                                            sample.period ? sample.period : plan->default_period);
        survey->has_latency |= sample.weight != 0;
        survey->tells_snoop |= data_source_tells_snoop(word);
    }
}

static bool survey_file(const struct recorded_source *recorded, struct event_survey *surveys,
                        struct error *error)
{
    const struct perf_file *file = recorded->file;
    uint8_t *bytes = malloc(PERF_CHUNK_CAPACITY);
    if (!bytes)
        return FAIL_MEMORY(error);
    uint64_t total = 0, passed = 0, taken = 0;
    VEC_EACH (chunk, &file->chunks)
        total += chunk->sample_count;
    bool ok = true;
    for (size_t i = 0; ok && i < file->chunks.count; i++) {
        const struct perf_chunk *chunk = &file->chunks.items[i];
        passed += chunk->sample_count;
        if (!chunk->sample_count || passed * SURVEYED_CHUNKS <= taken * total)
            continue;
        taken++;
        ok = perf_file_read(file, chunk->stream, chunk->position, bytes, chunk->size, error);
        if (ok)
            survey_chunk(recorded, cursor_over(bytes, chunk->size), surveys);
    }
    free(bytes);
    return ok;
}

/* `perf record -d` gives any event a data source, so having the field proves nothing. */
static bool is_memory_event(const struct recorded_event *plan, const struct event_survey *survey,
                            struct x86_model cpu)
{
    const struct perf_event *event = plan->event;
    if (!plan->may_access || !event->sample_count)
        return false;
    bool is_unseen = !survey->samples && event->attr.type != PERF_TYPE_SOFTWARE &&
                     has_field(event, PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT);
    return plan->implied_op || survey->loads || survey->stores || is_unseen ||
           (is_ibs(event, cpu) && survey->samples < event->sample_count);
}

static bool filters_latency(const struct perf_event *event, struct x86_model cpu)
{
    if (is_ibs(event, cpu))
        return (event->attr.config1 & IBS_LATENCY_THRESHOLD_MASK) ||
               (event->attr.config & BIT(IBS_L3_MISS_ONLY_BIT));
    return implied_op(event, cpu) == SOURCE_LOAD &&
           (event->attr.config1 & INTEL_LATENCY_THRESHOLD_MASK) >= INTEL_LEAST_LATENCY;
}

/* On Zen 5 the driver turns the L3 filter on together with the latency filter. */
static bool keeps_only_llc_misses(const struct perf_event *event, struct x86_model cpu)
{
    return is_ibs(event, cpu) && ((event->attr.config & BIT(IBS_L3_MISS_ONLY_BIT)) ||
                                  ((event->attr.config1 & IBS_LATENCY_THRESHOLD_MASK) &&
                                   zen_generation(cpu.family, cpu.model) == 5));
}

static enum dialect dialect_of_event(const struct perf_file *file,
                                     const struct recorded_event *plan,
                                     const struct event_survey *survey, struct x86_model cpu)
{
    if (!has_field(plan->event, PERF_SAMPLE_DATA_SRC))
        return DIALECT_NONE;
    if (is_ibs(plan->event, cpu))
        return dialect_of_ibs(cpu);
    if (!survey->tells_snoop && (survey->samples || plan->implied_op != SOURCE_LOAD))
        return DIALECT_NONE;
    /* Samples that were injected from an SPE trace. */
    uint64_t midr;
    if (file->features.cpu_id && text_to_u64(file->features.cpu_id, &midr) && dialect_of_midr(midr))
        return dialect_of_midr(midr);
    return DIALECT_PLAIN;
}

static bool measures_latency(const struct recorded_event *plan, const struct event_survey *survey,
                             struct x86_model cpu)
{
    bool may_lie_ahead = survey->samples < plan->event->sample_count &&
                         (plan->implied_op == SOURCE_LOAD || is_ibs(plan->event, cpu));
    return survey->has_latency ||
           (may_lie_ahead &&
            has_field(plan->event, PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT));
}

/*
 * A store event counts every store, a load event only the slow loads, so at one frequency a store
 * sample stands for far more accesses. Halve the stores' weight until the periods are alike.
 */
static void balance_stores(struct recorded_source *recorded, const struct event_survey *surveys)
{
    uint64_t loads = 0, load_periods = 0;
    size_t count = recorded->file->events.count;
    for (size_t i = 0; i < count; i++) {
        if (recorded->plans[i].implied_op != SOURCE_LOAD)
            continue;
        loads += surveys[i].loads;
        load_periods = add_saturating(load_periods, surveys[i].period_sum);
    }
    for (size_t i = 0; loads && i < count; i++) {
        struct recorded_event *plan = &recorded->plans[i];
        if (plan->implied_op != SOURCE_STORE || !surveys[i].stores)
            continue;
        uint64_t ratio =
            surveys[i].period_sum / surveys[i].stores / max_u64(load_periods / loads, 1);
        plan->cost_shift = ratio ? (uint8_t)(63 - __builtin_clzll(ratio)) : 0;
    }
}

static const char *source_name(const struct perf_file *file, const struct perf_event *event,
                               struct x86_model cpu)
{
    if (is_ibs(event, cpu))
        return "ibs";
    return file->features.arch == ARCH_AARCH64 ? "spe" : "pebs";
}

static void describe_source(struct recorded_source *recorded, const struct event_survey *surveys,
                            struct x86_model cpu, struct warnings *warnings)
{
    struct source *source = &recorded->source;
    bool sees_llc_hits = false;
    for (size_t i = 0; i < recorded->file->events.count; i++) {
        struct recorded_event *plan = &recorded->plans[i];
        const struct perf_event *event = plan->event;
        if (!is_memory_event(plan, &surveys[i], cpu)) {
            if (is_ibs(event, cpu) && event->sample_count)
                warnings_add(warnings,
                             "The samples of %s name no loads or stores. Record IBS with data "
                             "addresses (perf record -d -W) on Linux 6.1 or later.",
                             event->name);
            continue;
        }
        source->name = source_name(recorded->file, event, cpu);
        source->yields_memory = true;
        source->sample_estimate += event->sample_count;
        enum dialect dialect = dialect_of_event(recorded->file, plan, &surveys[i], cpu);
        dialect_describe(dialect, &source->sampling);
        if (dialect != DIALECT_NONE)
            recorded->dialect = dialect;
        sees_llc_hits |= !keeps_only_llc_misses(event, cpu);
        source->sampling.latency_is_filtered |= filters_latency(event, cpu);
        if (measures_latency(plan, &surveys[i], cpu))
            source->sampling.share_basis = SHARE_OF_LATENCY;
    }
    source->sampling.omits_llc_hits = source->yields_memory && !sees_llc_hits;
    if (source->sampling.omits_llc_hits)
        warnings_add(warnings,
                     "IBS kept only accesses that missed the L3, so sharing between cores "
                     "with one L3 was not seen. Record without l3missonly and --ldlat.");
    if (source->sampling.latency_is_filtered && source->sampling.share_basis == SHARE_OF_LATENCY)
        balance_stores(recorded, surveys);
}

bool recorded_plan(struct recorded_source *recorded, struct warnings *warnings, struct error *error)
{
    const struct perf_file *file = recorded->file;
    struct x86_model cpu = x86_model_parse(file->features.cpu_id);
    plan_events(recorded, cpu);
    recorded->source.name = "samples";
    recorded->source.sampling.share_basis = SHARE_OF_ACCESSES;

    bool may_access = false;
    for (size_t i = 0; i < file->events.count; i++) {
        const struct recorded_event *plan = &recorded->plans[i];
        if (plan->is_skipped || !plan->event->sample_count)
            continue;
        recorded->source.job_count = file->chunks.count;
        may_access |= plan->may_access;
    }
    struct event_survey *surveys = calloc(file->events.count + 1, sizeof *surveys);
    if (!surveys)
        return FAIL_MEMORY(error);
    bool ok = !may_access || survey_file(recorded, surveys, error);
    if (ok)
        describe_source(recorded, surveys, cpu, warnings);
    free(surveys);
    return ok;
}
