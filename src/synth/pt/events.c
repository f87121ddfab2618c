/* Transactions, PTWRITE, power and Event Trace, with the names, text and raw data that perf gives.
 */
#include <inttypes.h>

#include "synth/pt/state.h"

#define SYNTHESISED_TYPE UINT32_C(0x80000000)

enum {
    TEXT_WIDTH = 34,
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
            attr.type = SYNTHESISED_TYPE;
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

static unsigned field(const struct ipt_event *event, unsigned low, unsigned high)
{
    return (unsigned)bits_of(event->value, low, high);
}

/* A payload that is all text is shown as text too. */
static void describe_ptwrite(const struct ipt_event *event, struct buffer *text)
{
    char letters[9] = "";
    size_t count = 0;
    while (count < 8 && field(event, 8 * (unsigned)count, 8 * (unsigned)count + 7) - ' ' < 95u) {
        letters[count] = (char)(event->value >> (8 * count));
        count++;
    }
    bool is_text = count == 8 || !(event->value >> (8 * count));
    buffer_printf(text, " IP: %d payload: %#" PRIx64 " %s ", event->ip_in_packet, event->value,
                  is_text ? letters : "");
}

static void describe_frequency(const struct pt_setup *setup, unsigned ratio, struct buffer *text,
                               struct buffer *raw)
{
    unsigned nominal = setup->settings.rates.nominal_ratio;
    unsigned kilohertz =
        nominal ? ratio * (unsigned)(pt_setup_tsc_frequency(setup) / nominal / 1000) : 0;
    buffer_printf(text, " cbr: %2u freq: %4u MHz ", ratio, (kilohertz + 500) / 1000);
    if (nominal)
        buffer_printf(text, "(%3u%%) ", (1000 * ratio / nominal + 5) / 10);
    buffer_u32(raw, ratio | nominal << 16);
    buffer_u32(raw, kilohertz);
    buffer_u32(raw, 0);
}

static void describe_control_event(const struct ipt_event *event, struct buffer *text,
                                   struct buffer *raw)
{
    static const char *const types[] = {NULL,       "INTR", "IRET",    "SMI",    "RSM",
                                        "SIPI",     "INIT", "VMENTRY", "VMEXIT", "VMEXIT_INTR",
                                        "SHUTDOWN", NULL,   "UINTR",   "UIRET"};
    static const char *const data_types[] = {"PFA", "VMXQ", "VMXR"};
    const struct ipt_note *note = event->note;
    uint32_t count = (uint32_t)min_u64(note->item_count, 64);
    if (note->code < COUNT_OF(types) && types[note->code])
        buffer_printf(text, " cfe: %s", types[note->code]);
    else
        buffer_printf(text, " cfe: %u", note->code);
    buffer_printf(text, " IP: %d vector: %u", note->has_ip, note->vector);
    buffer_u32(raw, note->code | (uint32_t)note->has_ip << 7 | (uint32_t)note->vector << 8 |
                        count << 16);
    for (const struct ipt_item *item = event->items; count--; item++) {
        if (item->id < COUNT_OF(data_types))
            buffer_printf(text, " %s: %#" PRIx64, data_types[item->id], item->value);
        else
            buffer_printf(text, " %u: %#" PRIx64, item->id, item->value);
        buffer_u64(raw, item->id);
        buffer_u64(raw, item->value);
    }
}

static void describe(struct pt_worker *worker, enum pt_synth_event which,
                     const struct ipt_event *event)
{
    struct buffer *text = &worker->text, *raw = &worker->raw;
    uint32_t flags = 0;
    switch (which) {
    case SYNTH_CBR:
        describe_frequency(&worker->source->setup, field(event, 0, 7), text, raw);
        return;
    case SYNTH_EVENT:
        describe_control_event(event, text, raw);
        return;
    case SYNTH_EXSTOP:
        buffer_printf(text, " IP: %d ", event->ip_in_packet);
        buffer_u32(raw, event->ip_in_packet);
        return;
    case SYNTH_INTERRUPT_FLAG:
        buffer_printf(text, " IFLAG: %d->%d %s branch", !event->note->code, event->note->code,
                      event->note->at_branch ? "via" : "non");
        flags = event->note->code | (uint32_t)event->note->at_branch << 1;
        break;
    case SYNTH_PTWRITE:
        describe_ptwrite(event, text);
        flags = event->ip_in_packet;
        break;
    case SYNTH_MWAIT:
        buffer_printf(text, " hints: %#x extensions: %#x ", field(event, 0, 7),
                      field(event, 32, 33));
        break;
    case SYNTH_PWRE:
        buffer_printf(text, " hw: %u cstate: %u sub-cstate: %u ", field(event, 7, 7),
                      field(event, 12, 15), field(event, 8, 11));
        break;
    case SYNTH_PWRX:
        buffer_printf(text, " deepest cstate: %u last cstate: %u wake reason: %#x ",
                      field(event, 0, 3), field(event, 4, 7), field(event, 8, 11));
        break;
    default:
        buffer_printf(text, " psb offs: %#" PRIx64, event->value);
    }
    buffer_u32(raw, flags);
    buffer_u64(raw, event->value);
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
        struct buffer *text = &worker->text, *raw = &worker->raw;
        buffer_truncate(text, 0);
        buffer_truncate(raw, 0);
        describe(worker, which, event);
        if (text->size < TEXT_WIDTH)
            buffer_printf(text, "%*s", (int)(TEXT_WIDTH - text->size), "");
        worker->out_of_memory |= text->failed || raw->failed;
        struct sample sample = sample_of(worker, which, event->ip);
        struct sample_detail detail = {.text = buffer_text(text),
                                       .raw = {(const uint8_t *)raw->bytes, raw->size}};
        flow_emit(worker->flow, &sample, &detail);
    }
    if (which == SYNTH_PTWRITE && worker->source->plan.itrace.ptwrite_addresses &&
        flow_wants_code(worker->flow))
        announce_address(worker, event);
}
