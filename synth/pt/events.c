/* Transactions, PTWRITE, power and Event Trace, with the names and raw data that perf gives. */
#include "synth/payload_text.h"
#include "synth/pt/state.h"

enum {
    MOST_EVENT_DATA = 64,
};

static const struct {
    const char *name;
    char letter;
    enum sample_kind kind;
} synth_events[SYNTH_COUNT] = {
    [SYNTH_PTWRITE] = {"ptwrite", 'w', SAMPLE_PTWRITE},
    [SYNTH_MWAIT] = {"mwait", 'p', SAMPLE_POWER},
    [SYNTH_PWRE] = {"pwre", 'p', SAMPLE_POWER},
    [SYNTH_EXSTOP] = {"exstop", 'p', SAMPLE_POWER},
    [SYNTH_PWRX] = {"pwrx", 'p', SAMPLE_POWER},
    [SYNTH_CBR] = {"cbr", 'p', SAMPLE_POWER},
    [SYNTH_PSB] = {"psb", 'p', SAMPLE_POWER},
    [SYNTH_EVENT] = {"evt", 'I', SAMPLE_INTERRUPT},
    [SYNTH_INTERRUPT_FLAG] = {"iflag", 'I', SAMPLE_INTERRUPT},
    [SYNTH_TRANSACTION] = {"transactions", 'x', SAMPLE_TRANSACTION},
};

bool pt_events_plan(struct pt_source *source, struct error *error)
{
    for (unsigned i = 0; i < SYNTH_COUNT; i++) {
        if (!itrace_has(&source->plan.itrace, synth_events[i].letter) ||
            (i >= SYNTH_MWAIT && i <= SYNTH_PWRX && !source->setup.has_power_events) ||
            (synth_events[i].letter == 'I' && !source->setup.settings.has_event_trace))
            continue;
        struct event_attr attr = source->plan.attr;
        attr.config = PERF_COUNT_HW_INSTRUCTIONS;
        if (i != SYNTH_TRANSACTION) {
            attr.type = PAYLOAD_EVENT_TYPE;
            attr.config = i;
            attr.sample_type |= PERF_SAMPLE_RAW;
        }
        source->synth_events |= 1u << i;
        if (!recording_add_event(source->recording, synth_events[i].name, &attr,
                                 &source->synth_indexes[i], error))
            return false;
    }
    return true;
}

static bool is_wanted(const struct pt_worker *worker, enum pt_synth_event which)
{
    return (worker->source->synth_events & BIT(which)) &&
           (worker->sink->kinds & BIT(synth_events[which].kind));
}

static struct sample sample_of(const struct pt_worker *worker, enum pt_synth_event which,
                               uint64_t ip)
{
    return flow_sample(worker->flow, synth_events[which].kind, worker->source->synth_indexes[which],
                       ip);
}

void pt_events_transaction(struct pt_worker *worker, uint64_t ip, uint64_t to, uint16_t flags)
{
    if (!is_wanted(worker, SYNTH_TRANSACTION))
        return;
    struct sample sample = sample_of(worker, SYNTH_TRANSACTION, ip);
    sample.address = to;
    sample.branch = flags;
    flow_emit(worker->flow, &sample, NULL);
}

static void pack_frequency(const struct pt_setup *setup, uint8_t ratio, struct buffer *raw)
{
    unsigned nominal = setup->settings.rates.nominal_ratio;
    uint64_t kilohertz = nominal ? ratio * (pt_setup_tsc_frequency(setup) / nominal / 1000) : 0;
    buffer_u32(raw, ratio | nominal << 16);
    buffer_u32(raw, (uint32_t)kilohertz);
    buffer_u32(raw, 0);
}

static void pack_control_event(const struct ipt_event *event, struct buffer *raw)
{
    const struct ipt_note *note = event->note;
    uint32_t count = (uint32_t)min_u64(note->item_count, MOST_EVENT_DATA);
    buffer_u32(raw, note->code | (uint32_t)note->has_ip << 7 | (uint32_t)note->vector << 8 |
                        count << 16);
    for (uint32_t i = 0; i < count; i++) {
        buffer_u64(raw, event->items[i].id);
        buffer_u64(raw, event->items[i].value);
    }
}

static void pack(const struct pt_setup *setup, enum pt_synth_event which,
                 const struct ipt_event *event, struct buffer *raw)
{
    if (which == SYNTH_CBR) {
        pack_frequency(setup, (uint8_t)event->value, raw);
    } else if (which == SYNTH_EVENT) {
        pack_control_event(event, raw);
    } else if (which == SYNTH_EXSTOP) {
        buffer_u32(raw, event->ip_in_packet);
    } else {
        buffer_u32(raw, which == SYNTH_INTERRUPT_FLAG
                            ? event->note->code | (uint32_t)event->note->at_branch << 1
                            : event->ip_in_packet);
        buffer_u64(raw, event->value);
    }
}

static enum pt_synth_event synth_event_of(const struct ipt_event *event)
{
    static const enum pt_synth_event by_type[] = {
        [IPT_EVENT_PSB] = SYNTH_PSB,         [IPT_EVENT_CBR] = SYNTH_CBR,
        [IPT_EVENT_PTWRITE] = SYNTH_PTWRITE, [IPT_EVENT_MWAIT] = SYNTH_MWAIT,
        [IPT_EVENT_PWRE] = SYNTH_PWRE,       [IPT_EVENT_PWRX] = SYNTH_PWRX,
    };
    if (!event->note)
        return by_type[event->type];
    return event->note->type == IPT_NOTE_EXSTOP  ? SYNTH_EXSTOP
           : event->note->type == IPT_NOTE_EVENT ? SYNTH_EVENT
                                                 : SYNTH_INTERRUPT_FLAG;
}

static void announce_address(struct pt_worker *worker, const struct ipt_event *event)
{
    const struct ipt_block *block = ipt_blocks_at(worker->blocks, event->ip);
    bool is_ptwrite = block && block->count == 1 && block->exit == IPT_EXIT_PTWRITE;
    uint64_t next = event->ip + (is_ptwrite ? block->size : 0);
    block = is_ptwrite ? ipt_blocks_at(worker->blocks, next) : NULL;
    flow_announce_address(worker->flow, next, block ? block->code : NULL, block ? block->size : 0,
                          event->value);
}

void pt_events_emit(struct pt_worker *worker, const struct ipt_event *event)
{
    enum pt_synth_event which = synth_event_of(event);
    if (which == SYNTH_CBR) {
        if (event->value == worker->core_ratio)
            return;
        worker->core_ratio = (uint8_t)event->value;
    }
    if (is_wanted(worker, which)) {
        struct buffer *raw = &worker->raw;
        buffer_truncate(raw, 0);
        pack(&worker->source->setup, which, event, raw);
        worker->out_of_memory |= raw->failed;
        struct sample sample = sample_of(worker, which, event->ip);
        struct sample_detail detail = {.raw = {(const uint8_t *)raw->bytes, raw->size}};
        flow_emit(worker->flow, &sample, &detail);
    }
    if (which == SYNTH_PTWRITE && worker->source->plan.itrace.ptwrite_addresses &&
        flow_wants_code(worker->flow))
        announce_address(worker, event);
}
