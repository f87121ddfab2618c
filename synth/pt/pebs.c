/* PEBS records that the CPU wrote into the trace. */
#include "base/search.h"
#include "synth/data_source.h"
#include "synth/pt/state.h"

#ifdef HAVE_LIBIPT
enum block_type {
    BLOCK_REGISTERS = 1,
    BLOCK_BASIC = 4,
    BLOCK_MEMORY = 5,
    BLOCK_FIRST_BRANCHES = 8,
    BLOCK_LAST_BRANCHES = 10,
};

enum {
    BLOCK_ITEMS = 32,
    REGISTER_RIP = 1,
    BASIC_IP = 0,
    BASIC_COUNTERS,
    BASIC_TSC,
    MEMORY_ADDRESS = 0,
    MEMORY_SOURCE,
    MEMORY_LATENCY,
    MEMORY_TRANSACTION,
    PERF_REGISTERS = 24,
    FASTEST_LOAD = 3, /* cycles: a higher ldlat leaves loads out */
};

struct pebs_record {
    uint32_t present[BLOCK_LAST_BRANCHES + 1];
    uint64_t values[BLOCK_LAST_BRANCHES + 1][BLOCK_ITEMS]; /* only those present are set */
};

static int by_counter(const void *left, const void *right)
{
    const struct pt_counter_use *a = left, *b = right;
    if (a->owner != b->owner)
        return compare_u64(a->owner, b->owner);
    if (a->counter != b->counter)
        return compare_u64(a->counter, b->counter);
    return a->time != b->time ? compare_u64(a->time, b->time) : compare_u64(a->event, b->event);
}

bool pt_pebs_plan(struct pt_source *source, struct error *error)
{
    const struct perf_file *file = source->recording->file;
    struct pt_pebs *pebs = &source->pebs;
    pebs->cpu = x86_model_parse(file->features.cpu_id);
    for (size_t i = file->events.count; i--;) {
        const struct event_attr *attr = &file->events.items[i].attr;
        if (!(attr->flags & ATTR_AUX_OUTPUT))
            continue;
        pebs->is_recorded = true;
        pebs->has_memory |= !!(attr->sample_type & PERF_SAMPLE_ADDR);
        pebs->first_event = (uint16_t)i;
        source->plan.has_ticks |= !!(attr->sample_type & PERF_SAMPLE_REGS_INTR);
        source->source.sampling.latency_is_filtered |= bits_of(attr->config1, 0, 15) > FASTEST_LOAD;
    }
    VEC_EACH (record, &file->sideband) {
        if (record->type != RECORD_AUX_OUTPUT_HW_ID || record->hardware_id.id >= 64 ||
            record->hardware_id.event >= file->events.count ||
            !(file->events.items[record->hardware_id.event].attr.flags & ATTR_AUX_OUTPUT))
            continue;
        struct pt_counter_use use = {source->setup.is_per_cpu ? record->cpu : record->tid,
                                     (uint32_t)record->hardware_id.id, record->time,
                                     (uint16_t)record->hardware_id.event};
        if (!VEC_PUSH(&pebs->uses, use))
            return FAIL_MEMORY(error);
    }
    VEC_SORT(&pebs->uses, by_counter);
    return true;
}

static uint16_t event_of_counter(const struct pt_worker *worker, uint32_t counter)
{
    const struct pt_pebs *pebs = &worker->source->pebs;
    struct pt_counter_use now = {worker->source->setup.is_per_cpu ? worker->extent->cpu
                                                                  : worker->extent->tid,
                                 counter, worker->time ? worker->time : UINT64_MAX, UINT16_MAX};
    size_t low = 0;
    SEARCH_PAST(low, pebs->uses.count, by_counter(&pebs->uses.items[low], &now) <= 0);
    /* The latest use so far or, as trace time lags, the first to come. */
    for (size_t i = low ? low - 1 : 0; i <= low && i < pebs->uses.count; i++)
        if (pebs->uses.items[i].owner == now.owner && pebs->uses.items[i].counter == counter)
            return pebs->uses.items[i].event;
    return pebs->first_event;
}

static bool has_item(const struct pebs_record *record, unsigned block, unsigned id)
{
    return record->present[block] & BIT(id);
}

static uint64_t item_or(const struct pebs_record *record, unsigned block, unsigned id,
                        uint64_t otherwise)
{
    return has_item(record, block, id) ? record->values[block][id] : otherwise;
}

static bool counts_stores(const struct perf_event *event)
{
    uint64_t code = event->attr.config & 0xffff;
    return code == 0x06d0 || code == 0x82d0 || code == 0x02cd || strstr(event->name, "store");
}

static void describe_access(const struct pt_source *source, const struct perf_event *event,
                            const struct pebs_record *record, struct sample *sample)
{
    bool is_store = counts_stores(event);
    bool on_small_core = event->pmu && strcmp(event->pmu, "cpu_atom") == 0;
    enum pebs_core core = has_item(record, BLOCK_MEMORY, MEMORY_SOURCE)
                              ? pebs_core_of(source->pebs.cpu, on_small_core)
                              : PEBS_UNKNOWN_CORE;
    sample->address = item_or(record, BLOCK_MEMORY, MEMORY_ADDRESS, 0);
    sample->data_source =
        pebs_data_source(core, item_or(record, BLOCK_MEMORY, MEMORY_SOURCE, 0), is_store);
    struct access_class class = data_source_classify(sample->data_source);
    sample->flags |= class.flags;
    sample->level = class.level;
    uint64_t latency = item_or(record, BLOCK_MEMORY, MEMORY_LATENCY, 0);
    if (latency >> 32)
        latency = bits_of(latency, 32, 47);
    sample->latency =
        (uint32_t)(latency ? latency : item_or(record, BLOCK_MEMORY, MEMORY_TRANSACTION, 0));
    sample->cost = sample->period;
    if (source->source.sampling.share_basis == SHARE_OF_LATENCY)
        sample->cost *= sample->latency ? sample->latency : class.assumed_latency;
}

static struct registers registers_of(const struct pebs_record *record, uint64_t wanted,
                                     uint64_t values[PERF_REGISTERS])
{
    /* The item id, plus one, of each of perf's registers. */
    static const uint8_t items[PERF_REGISTERS] = {3, 6, 4, 5, 9,  10, 8,  7,  2,  1,  0,  0,
                                                  0, 0, 0, 0, 11, 12, 13, 14, 15, 16, 17, 18};
    struct registers registers = {.values = (const uint8_t *)values,
                                  .abi = PERF_SAMPLE_REGS_ABI_64};
    size_t count = 0;
    for (unsigned i = 0; i < PERF_REGISTERS; i++) {
        if ((wanted & BIT(i)) && items[i] && has_item(record, BLOCK_REGISTERS, items[i] - 1u)) {
            registers.mask |= BIT(i);
            values[count++] = record->values[BLOCK_REGISTERS][items[i] - 1];
        }
    }
    return registers;
}

static struct words branches_of(const struct pebs_record *record, uint64_t *words)
{
    size_t count = 0;
    for (unsigned block = BLOCK_FIRST_BRANCHES; block <= BLOCK_LAST_BRANCHES; block++) {
        for (unsigned id = 0; id + 3 <= BLOCK_ITEMS; id += 3) {
            if (bits_of(record->present[block], id, id + 2) != 7)
                continue;
            uint64_t info = record->values[block][id + 2];
            words[count++] = record->values[block][id];
            words[count++] = record->values[block][id + 1];
            words[count++] = (info & BIT(63) ? BIT(0) : BIT(1)) | bits_of(info, 62, 62) << 2 |
                             bits_of(info, 61, 61) << 3 | bits_of(info, 0, 15) << 4;
        }
    }
    return (struct words){(const uint8_t *)words, count};
}

static void emit_for(struct pt_worker *worker, uint16_t index, const struct pebs_record *record,
                     uint64_t ip)
{
    const struct pt_source *source = worker->source;
    const struct perf_event *event = &source->recording->file->events.items[index];
    struct sample sample = flow_sample(worker->flow, SAMPLE_AUX_OUTPUT, index, ip);
    sample.flags = SAMPLE_EXACT |
                   (machine_is_kernel_address(source->recording->machine, ip) ? SAMPLE_KERNEL : 0);
    if (!(event->attr.flags & ATTR_FREQ))
        sample.period = max_u64(event->attr.period, 1);
    if (record->present[BLOCK_MEMORY])
        describe_access(source, event, record, &sample);

    uint64_t values[PERF_REGISTERS], branches[3 * BLOCK_ITEMS];
    struct sample_detail detail = {
        .registers = registers_of(record, event->attr.sample_regs_intr, values),
        .branches = branches_of(record, branches),
    };
    bool has_detail = detail.registers.mask || detail.branches.count;
    if (itrace_has(&source->plan.itrace, 'o'))
        flow_emit(worker->flow, &sample, has_detail ? &detail : NULL);
    if (!sample.address || !flow_wants_code(worker->flow))
        return;
    sample.kind = SAMPLE_MEMORY;
    sample.event = source->plan.memory_event;
    flow_emit(worker->flow, &sample, has_detail ? &detail : NULL);
}

void pt_pebs_emit(struct pt_worker *worker, const struct ipt_event *event)
{
    const struct pt_source *source = worker->source;
    if (!source->pebs.is_recorded || !event->note->item_count)
        return;
    struct pebs_record record;
    memset(record.present, 0, sizeof record.present);
    for (uint32_t i = 0; i < event->note->item_count; i++) {
        const struct ipt_item *item = &event->items[i];
        if (item->block <= BLOCK_LAST_BRANCHES && item->id < BLOCK_ITEMS) {
            record.present[item->block] |= 1u << item->id;
            record.values[item->block][item->id] = item->value;
        }
    }
    if (has_item(&record, BLOCK_BASIC, BASIC_TSC))
        pt_worker_reach_tsc(worker, record.values[BLOCK_BASIC][BASIC_TSC]);
    uint64_t ip = item_or(&record, BLOCK_BASIC, BASIC_IP,
                          item_or(&record, BLOCK_REGISTERS, REGISTER_RIP, event->ip));
    /* The registers are as the instruction left them. */
    if (has_item(&record, BLOCK_REGISTERS, REGISTER_RIP) && event->ip_in_packet) {
        uint64_t values[PERF_REGISTERS];
        struct registers registers = registers_of(&record, UINT64_MAX, values);
        flow_tell_registers(worker->flow, record.values[BLOCK_REGISTERS][REGISTER_RIP], &registers);
    }
    uint64_t counters = item_or(&record, BLOCK_BASIC, BASIC_COUNTERS, 0);
    if (!counters || !source->pebs.uses.count)
        emit_for(worker, source->pebs.first_event, &record, ip);
    else
        for (; counters; counters &= counters - 1)
            emit_for(worker, event_of_counter(worker, (uint32_t)__builtin_ctzll(counters)), &record,
                     ip);
}
#endif
