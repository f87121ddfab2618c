#include "collect/hardware/common.h"

#include "base/text.h"

enum {
    COMPANION_FREQUENCY = 4001,
    /* A tick gives addresses for a few hundred thousand instructions before it. A prime. */
    TICK_FREQUENCY = 9973,
    /* Samples that go into a trace raise no interrupt at which a frequency could be steered. */
    IN_TRACE_PERIOD = 1009,
};

bool read_requested_or(const struct event_reader *reader, const char *usual, struct error *error)
{
    return reader->request->events.count ? events_read_requested(reader, error)
                                         : events_read(reader, usual, error);
}

static void add_requested_fields(const struct event_reader *reader, struct event_attr *attr)
{
    const struct record_request *request = reader->request;
    uint64_t registers = general_registers(reader->system->arch);
    if ((request->user_registers || request->stack_bytes) && registers) {
        attr->sample_type |= PERF_SAMPLE_REGS_USER;
        attr->sample_regs_user = registers;
    }
    if (request->stack_bytes && registers) {
        attr->sample_type |= PERF_SAMPLE_STACK_USER;
        attr->sample_stack_user = request->stack_bytes;
        attr->flags |= ATTR_EXCLUDE_CALLCHAIN_USER;
    }
    if (request->interrupt_registers && registers) {
        attr->sample_type |= PERF_SAMPLE_REGS_INTR;
        attr->sample_regs_intr = registers;
    }
    if (request->branch_stack) {
        attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
        attr->branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
    }
}

void sample_accesses(const struct event_reader *reader, struct planned_event *event,
                     uint64_t usual_frequency)
{
    struct event_attr *attr = &event->attr;
    attr->sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC | SAMPLE_FIELD_WEIGHT_STRUCT;
    if (!attr->period)
        attr->period = reader->request->period;
    if (attr->flags & ATTR_AUX_OUTPUT) {
        attr->period = attr->period ? attr->period : IN_TRACE_PERIOD;
        attr->sample_type &= ~(uint64_t)PERF_SAMPLE_CALLCHAIN;
    } else {
        attr->sample_type |= PERF_SAMPLE_PHYS_ADDR;
        add_requested_fields(reader, attr);
    }
    if (!attr->period || (attr->flags & ATTR_FREQ)) {
        struct record_request asked = {.frequency = attr->period ? attr->period
                                                                 : reader->request->frequency};
        attr->period = plan_frequency(reader->plan, reader->system, &asked, usual_frequency);
        attr->flags |= ATTR_FREQ;
    }
    /* A precise record written while a guest runs would land in the guest's memory. */
    if ((attr->flags & ATTR_PRECISE(3)) && !(attr->flags & ATTR_EXCLUDE_HOST))
        attr->flags |= ATTR_EXCLUDE_GUEST;
}

bool trace_into_aux(const struct event_reader *reader, const char *prefix, bool has_ticks,
                    struct error *error)
{
    const struct record_request *request = reader->request;
    bool has_trace = false, has_samples = false;
    VEC_EACH (event, &reader->plan->events) {
        if (!text_starts_with(event->pmu.name, prefix)) {
            sample_accesses(reader, event, COMPANION_FREQUENCY);
            has_samples |= !(event->attr.flags & ATTR_AUX_OUTPUT);
            continue;
        }
        has_trace = event->has_aux = true;
        event->attr.sample_type &= ~(uint64_t)(PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_PERIOD);
    }
    if (!has_samples && ((!has_ticks && (request->call_graph || request->user_registers)) ||
                         request->interrupt_registers || request->branch_stack))
        warnings_add(&reader->plan->warnings,
                     "A trace from %s holds no call chains, registers or branch stacks, so none "
                     "were recorded.",
                     prefix);
    return has_trace || FAIL(error, ERROR_USAGE, "-e: this source needs an event of %s", prefix);
}

bool trace_control_flow(const struct event_reader *reader, const char *prefix, struct error *error)
{
    const struct record_request *request = reader->request;
    bool takes_ticks = !request->all_kernel && general_registers(reader->system->arch);
    VEC_EACH (event, &reader->plan->events)
        if (text_starts_with(event->pmu.name, prefix) &&
            pmu_term_value(&event->pmu, "pt", &event->attr))
            takes_ticks &= pmu_term_value(&event->pmu, "branch", &event->attr) != 0;
    if (!trace_into_aux(reader, prefix, takes_ticks, error))
        return false;
    VEC_EACH (event, &reader->plan->events) {
        if (!event->has_levels)
            event->attr.flags |= ATTR_EXCLUDE_KERNEL | ATTR_EXCLUDE_HV;
        if (event->has_aux)
            event->attr.period = 1;
    }
    if (takes_ticks)
        return plan_add_ticks(reader->plan, reader->system, request, TICK_FREQUENCY, error);
    if (request->frequency && !reader->plan->frequency)
        warnings_add(&reader->plan->warnings, "-F was ignored: a trace holds every branch.");
    return true;
}

const struct planned_event *trace_event_on(const struct event_set *events, uint32_t cpu)
{
    VEC_EACH (event, &events->plan.events)
        if (event->has_aux &&
            (cpu == UNKNOWN_ID || ids_contain(event->cpus.items, event->cpus.count, cpu)))
            return event;
    return NULL;
}

/* Tells perf which AUX queue, CPU and thread each id belongs to. */
static bool write_id_index(const struct event_set *events, struct perf_writer *writer,
                           struct error *error)
{
    const size_t most = 2000; /* a record's size has 16 bits */
    struct buffer body = {0};
    bool ok = true;
    for (size_t first = 0; ok && first < events->descriptors.count; first += most) {
        size_t count = min_u64(most, events->descriptors.count - first);
        buffer_truncate(&body, 0);
        buffer_u64(&body, count);
        for (size_t i = first; i < first + count; i++) {
            const struct event_descriptor *descriptor = &events->descriptors.items[i];
            buffer_u64(&body, descriptor->id);
            buffer_u64(&body, descriptor->ring);
            buffer_u64(&body, events->rings.items[descriptor->ring].cpu);
            buffer_u64(&body, descriptor->tid == UNKNOWN_ID ? UINT64_MAX : descriptor->tid);
        }
        ok = body.failed
                 ? FAIL_MEMORY(error)
                 : perf_writer_user_record(writer, RECORD_ID_INDEX, body.bytes, body.size, error);
    }
    buffer_free(&body);
    return ok;
}

bool write_trace_metadata(const struct event_set *events, struct perf_writer *writer,
                          struct buffer *info, struct error *error)
{
    const size_t largest = UINT16_MAX - 2 * sizeof(struct perf_event_header);
    bool ok =
        (!info->failed || FAIL_MEMORY(error)) &&
        (info->size <= largest ||
         FAIL(error, ERROR_LIMIT,
              "perf.data cannot describe the trace units of so many CPUs; choose some with -C")) &&
        (!events->clock.valid || perf_writer_time_conversion(writer, &events->clock, error)) &&
        write_id_index(events, writer, error) &&
        perf_writer_user_record(writer, RECORD_AUXTRACE_INFO, info->bytes, info->size, error);
    buffer_free(info);
    return ok;
}
