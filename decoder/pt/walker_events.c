#include "decoder/pt/walker.h"

#ifdef HAVE_LIBIPT
#include "decoder/pt/walker_state.h"

void ipt_advance(struct ipt_walker *walker, uint64_t offset)
{
    struct ipt_position *at = &walker->at;
    at->offset = (uint32_t)max_u64(at->offset, offset);
    if (LIKELY(!at->next_mark || at->next_mark->offset > offset))
        return;
    const struct ipt_time_mark *end = walker->segment.marks.items + walker->segment.marks.count;
    while (at->next_mark && at->next_mark->offset <= offset) {
        at->mark = at->next_mark;
        at->next_mark = at->mark + 1 < end ? at->mark + 1 : NULL;
    }
    at->tsc = max_u64(at->tsc, min_u64(at->mark->tsc, walker->latest_tsc));
    at->cycles = walker->cycles_before + at->mark->cycles;
    walker->listener->moved(walker->listener, false);
}

void ipt_tell(struct ipt_walker *walker, enum ipt_event_type type, uint64_t ip, uint64_t value)
{
    struct ipt_event event = {.type = type, .ip = ip, .value = value};
    walker->listener->happened(walker->listener, &event);
}

static void stop_following(struct ipt_walker *walker, bool is_lost)
{
    walker->at.is_following = false;
    walker->at.ip = 0;
    walker->is_lost = is_lost;
}

/* A kernel that we cannot read makes as many returns as calls, so those of user code survive. */
static void forget_returns(struct ipt_walker *walker, bool only_in_kernel)
{
    while (walker->return_count &&
           (!only_in_kernel || walker->returns[walker->return_top % IPT_RETURN_RING] >> 63)) {
        walker->return_count--;
        walker->return_top--;
    }
}

void ipt_lose_flow(struct ipt_walker *walker, enum ipt_fault fault)
{
    forget_returns(walker, fault == IPT_FAULT_NO_CODE && walker->at.ip >> 63);
    ipt_tell(walker, IPT_EVENT_FAULT, walker->at.ip, fault);
    stop_following(walker, true);
}

void ipt_jump(struct ipt_walker *walker, uint64_t ip, bool is_far)
{
    walker->at.ip = ip;
    walker->loop_steps = 0;
    walker->has_paging = false;
    if (walker->has_next_mode)
        ipt_blocks_set_mode(walker->blocks, walker->next_mode);
    walker->has_next_mode = false;
    if (is_far)
        walker->listener->moved(walker->listener, true);
}

static void visit(struct ipt_walker *walker, uint64_t ip)
{
    if (walker->settings.depth == IPT_DEPTH_PACKETS)
        ipt_tell(walker, IPT_EVENT_VISIT, ip, 0);
}

void ipt_begin(struct ipt_walker *walker, uint64_t ip)
{
    if (walker->settings.depth == IPT_DEPTH_EVENTS)
        return;
    ipt_jump(walker, ip, true);
    if (walker->is_lost && walker->settings.depth == IPT_DEPTH_CODE) {
        const struct ipt_block *block = ipt_blocks_at(walker->blocks, ip);
        walker->out_of_memory |= !block;
        if (!block || !block->count) {
            forget_returns(walker, ip >> 63);
            return;
        }
    }
    walker->is_lost = false;
    walker->at.is_following = walker->settings.depth == IPT_DEPTH_CODE;
    ipt_tell(walker, IPT_EVENT_BEGIN, ip, 0);
    visit(walker, ip);
}

/* libipt 2.1 tells at each PSB whether tracing is on, in the events that start and stop it. */
static bool repeats_header(const struct pt_event *event)
{
    return event->status_update && (event->type == ptev_enabled || event->type == ptev_disabled);
}

void ipt_fetch_event(struct ipt_walker *walker)
{
    uint64_t before = ipt_query_offset(walker);
    walker->event_offset = ipt_answer_offset(walker);
    /* To work around an erratum, libipt may have passed over some branches. */
    walker->tnt_search = max_u64(walker->tnt_search, before);
    walker->bits_left = 0;
    walker->has_resumed = false;
    walker->status = pt_qry_event(walker->query, &walker->event, sizeof walker->event);
    walker->has_event = walker->status >= 0 && !repeats_header(&walker->event);
    walker->event_end = IPT_READS_AHEAD ? before : ipt_query_offset(walker);
}

bool ipt_event_address(const struct pt_event *event, uint64_t *ip)
{
    switch (event->type) {
    case ptev_async_disabled:
        *ip = event->variant.async_disabled.at;
        return true;
    case ptev_async_branch:
        *ip = event->variant.async_branch.from;
        return true;
    case ptev_tsx:
        *ip = event->variant.tsx.ip;
        break;
    case ptev_exstop:
        *ip = event->variant.exstop.ip;
        break;
    default:
        return false;
    }
    return !event->ip_suppressed && !event->status_update;
}

static bool is_sleep(const struct ipt_note *note)
{
    return note->type == IPT_NOTE_MWAIT || note->type == IPT_NOTE_PWRE;
}

void ipt_tell_notes(struct ipt_walker *walker, uint64_t before, uint64_t ip)
{
    const struct ipt_segment *segment = &walker->segment;
    for (; walker->next_note < segment->notes.count &&
           segment->notes.items[walker->next_note].offset < before;
         walker->next_note++) {
        const struct ipt_note *note = &segment->notes.items[walker->next_note];
        if (note->type == IPT_NOTE_OVERFLOW)
            continue;
        if (is_sleep(note)) {
            ipt_tell(walker, note->type == IPT_NOTE_MWAIT ? IPT_EVENT_MWAIT : IPT_EVENT_PWRE, ip,
                     note->payload);
            continue;
        }
        struct ipt_event event = {IPT_EVENT_NOTE, ip, .ip_in_packet = note->has_ip, .note = note};
        if (note->item_count)
            event.items = segment->items.items + note->first_item;
        walker->listener->happened(walker->listener, &event);
    }
}

/* Leaves out a sleep that libipt has read past, as that belongs to the next event. */
static void tell_placed_notes(struct ipt_walker *walker, uint64_t before, uint64_t ip)
{
    const struct ipt_segment *segment = &walker->segment;
    for (size_t i = walker->next_note;
         i < segment->notes.count && segment->notes.items[i].offset < before; i++)
        if (!is_sleep(&segment->notes.items[i]))
            ipt_tell_notes(walker, segment->notes.items[i].offset + 1, ip);
}

static void change_mode(struct ipt_walker *walker, const struct pt_event *event)
{
    struct pt_packet_mode_exec bits = pt_set_exec_mode(event->variant.exec_mode.mode);
    walker->next_mode = (bits.csl ? IPT_MODE_LONG : 0) | (bits.csd ? IPT_MODE_DEFAULT_32 : 0);
    /* It comes after the event of a TIP.PGE or an interrupt, but before an ordinary TIP. */
    walker->has_next_mode = event->variant.exec_mode.ip != walker->at.ip && !event->status_update;
    if (!walker->has_next_mode)
        ipt_blocks_set_mode(walker->blocks, walker->next_mode);
    if (!event->status_update)
        tell_placed_notes(walker, walker->event_end, walker->at.ip);
}

static void interrupt(struct ipt_walker *walker, uint64_t from, uint64_t to)
{
    ipt_tell(walker, walker->is_aborting ? IPT_EVENT_ABORT : IPT_EVENT_INTERRUPT, from, to);
    walker->is_aborting = false;
    if (walker->is_lost) {
        ipt_begin(walker, to);
    } else {
        ipt_jump(walker, to, true);
        visit(walker, to);
    }
}

static void end_flow(struct ipt_walker *walker, enum ipt_event_type type, uint64_t from,
                     uint64_t to)
{
    /* Without an interrupt, only the code tells where tracing ended. */
    if (type == IPT_EVENT_END ? walker->at.is_following : !walker->is_lost)
        ipt_tell(walker, walker->is_aborting ? IPT_EVENT_ABORT : type, from, to);
    walker->is_aborting = false;
    stop_following(walker, false);
}

static void change_transaction(struct ipt_walker *walker, const struct pt_event *event)
{
    walker->at.in_transaction = event->variant.tsx.speculative;
    if (event->status_update || event->ip_suppressed)
        return;
    walker->is_aborting = event->variant.tsx.aborted;
    if (!walker->is_aborting)
        ipt_tell(walker, IPT_EVENT_TRANSACTION, event->variant.tsx.ip, 0);
}

static void overflow(struct ipt_walker *walker, const struct pt_event *event)
{
    const struct ipt_segment *segment = &walker->segment;
    for (size_t i = walker->next_note;
         i < segment->notes.count && segment->notes.items[i].offset < walker->event_end; i++) {
        if (segment->notes.items[i].type == IPT_NOTE_OVERFLOW) {
            ipt_tell_notes(walker, segment->notes.items[i].offset + 1, walker->at.ip);
            break;
        }
    }
    ipt_lose_flow(walker, IPT_FAULT_OVERFLOW);
    walker->is_lost = walker->is_aborting = false;
    if (!event->ip_suppressed)
        ipt_begin(walker, event->variant.overflow.ip);
}

static void apply_power_event(struct ipt_walker *walker, const struct pt_event *event, uint64_t ip)
{
    if (event->type == ptev_cbr) {
        ipt_tell(walker, IPT_EVENT_CBR, ip, event->variant.cbr.ratio);
    } else if (event->type == ptev_pwrx) {
        ipt_tell_notes(walker, walker->event_offset, ip);
        ipt_tell(walker, IPT_EVENT_PWRX, ip,
                 event->variant.pwrx.deepest | (uint64_t)event->variant.pwrx.last << 4 |
                     (uint64_t)event->variant.pwrx.interrupt << 8 |
                     (uint64_t)event->variant.pwrx.store << 10 |
                     (uint64_t)event->variant.pwrx.autonomous << 11);
    }
}

void ipt_apply_event(struct ipt_walker *walker)
{
    const struct pt_event *event = &walker->event;
    uint64_t ip;
    bool has_address = ipt_event_address(event, &ip);
    if (!has_address)
        ip = walker->at.ip;
    walker->has_event = false;
    walker->loop_steps = 0;
    ipt_advance(walker, walker->event_offset);
    if (has_address && !(event->type == ptev_tsx && event->variant.tsx.aborted))
        visit(walker, ip);
    switch (event->type) {
    case ptev_enabled:
        walker->is_lost = false;
        ipt_begin(walker, event->variant.enabled.ip);
        break;
    case ptev_disabled:
        end_flow(walker, IPT_EVENT_END, ip, event->ip_suppressed ? 0 : event->variant.disabled.ip);
        break;
    case ptev_async_disabled:
        tell_placed_notes(walker, walker->event_offset, ip);
        end_flow(walker, IPT_EVENT_INTERRUPTED_END, ip,
                 event->ip_suppressed ? 0 : event->variant.async_disabled.ip);
        break;
    case ptev_async_branch:
        tell_placed_notes(walker, walker->event_offset, ip);
        interrupt(walker, ip, event->ip_suppressed ? 0 : event->variant.async_branch.to);
        break;
    case ptev_exec_mode:
        change_mode(walker, event);
        break;
    case ptev_tsx:
        change_transaction(walker, event);
        break;
    case ptev_paging:
        walker->has_paging = !event->status_update;
        break;
    case ptev_overflow:
        overflow(walker, event);
        break;
    case ptev_stop:
        stop_following(walker, false);
        break;
    case ptev_exstop:
        tell_placed_notes(walker, walker->event_end, ip);
        break;
    case ptev_ptwrite: {
        struct ipt_event written = {
            IPT_EVENT_PTWRITE, event->ip_suppressed ? ip : event->variant.ptwrite.ip,
            event->variant.ptwrite.payload, .ip_in_packet = !event->ip_suppressed};
        if (written.ip_in_packet)
            visit(walker, written.ip);
        walker->listener->happened(walker->listener, &written);
        break;
    }
    default:
        apply_power_event(walker, event, ip);
    }
}
#endif
