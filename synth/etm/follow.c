/* Tells the flow what ran: ranges of instructions, and the branches and gaps between them. */
#include "synth/etm/state.h"

enum {
    PART_BYTES = 1024,
    /* The codes that perf gives the same troubles in other traces. */
    CODE_BAD_PACKET = 3,
    CODE_NO_CODE = 5,
    CODE_OVERFLOW = 7,
    CODE_LOST = 8,
    CODE_UNKNOWN = 9,
};

static uint16_t flags_of_range(const struct etm_follower *follower, const struct etm_event *event)
{
    static const uint16_t flags[] = {[ETM_JUMP] = BRANCH_TAKEN,
                                     [ETM_CALL] = BRANCH_TAKEN | BRANCH_CALL,
                                     [ETM_RETURN] = BRANCH_TAKEN | BRANCH_RETURN};
    if (event->range.branch == ETM_EXCEPTION_RETURN)
        return BRANCH_TAKEN | BRANCH_RETURN |
               (follower->is_in_system_call ? BRANCH_SYSCALL : BRANCH_INTERRUPT);
    bool is_conditional = event->range.branch == ETM_JUMP && event->range.is_conditional;
    return flags[event->range.branch] | (is_conditional ? BRANCH_CONDITIONAL : 0);
}

/* A Thumb instruction is wide if its first halfword begins with 11101, 11110 or 11111. */
static void measure_thumb(const uint8_t *code, uint8_t *lengths, struct flow_range *range)
{
    uint32_t offset = 0;
    for (range->count = 0; offset + 2 <= range->size; range->count++) {
        uint8_t length = code[offset + 1] >= 0xe8 ? 4 : 2;
        if (offset + length > range->size)
            break;
        lengths[range->count] = length;
        offset += length;
    }
    range->size = offset;
    range->lengths = lengths;
}

static void tell_range(struct etm_follower *follower, uint64_t target, uint16_t branch)
{
    const struct etm_step *step = &follower->last;
    const struct etm_event *event = &step->event;
    bool is_thumb = event->range.isa == ETM_T32;
    bool wants_code = event->range.isa == ETM_A64 && flow_wants_code(follower->flow);
    uint8_t code[PART_BYTES], lengths[PART_BYTES / 2];
    for (uint64_t at = event->start; at < event->end;) {
        struct flow_range part = {.start = at,
                                  .size = (uint32_t)min_u64(event->end - at, PART_BYTES)};
        size_t got = 0;
        if (is_thumb || wants_code)
            got = etm_code_read(follower->code, &step->context, step->view, at, code, part.size);
        if (is_thumb) {
            part.size = (uint32_t)got;
            measure_thumb(code, lengths, &part);
        } else {
            part.count = part.size / 4;
            part.size = part.count * 4;
            part.code = got >= part.size ? code : NULL;
        }
        if (!part.count)
            return;
        at += part.size;
        if (at == event->end) {
            part.branch = branch;
            part.is_taken = event->range.is_taken;
            part.target = target;
        }
        flow_run(follower->flow, &part);
    }
}

/* Tells the waiting step, after which the flow went on at `target`; 0 if the trace stops there. */
static void settle(struct etm_follower *follower, uint64_t target)
{
    if (!follower->is_waiting)
        return;
    follower->is_waiting = false;
    const struct etm_event *event = &follower->last.event;
    uint16_t ending = target ? 0 : BRANCH_TAKEN | BRANCH_TRACE_END;
    *flow_context(follower->flow) = follower->last.context;
    if (event->kind == ETM_EXCEPTION) {
        flow_branch(follower->flow, event->start, target, follower->last_branch | ending);
        return;
    }
    bool is_taken = event->range.is_taken;
    tell_range(follower, target, follower->last_branch | (is_taken ? ending : 0));
    if (ending && !is_taken)
        flow_branch(follower->flow, event->end, 0, ending);
}

/* The flow is seen at `address`. */
static void arrive(struct etm_follower *follower, const struct etm_step *step, uint64_t address)
{
    follower->has_seen_flow = true;
    if (follower->is_waiting) {
        settle(follower, address);
    } else {
        *flow_context(follower->flow) = step->context;
        flow_branch(follower->flow, 0, address, BRANCH_TAKEN | BRANCH_TRACE_BEGIN);
    }
}

static void hold(struct etm_follower *follower, const struct etm_step *step, uint16_t branch)
{
    follower->last = *step;
    follower->last_branch = branch;
    follower->is_waiting = true;
    follower->is_in_gap = false;
}

static void take_exception(struct etm_follower *follower, const struct etm_step *step)
{
    struct etm_event *last = &follower->last.event;
    bool follows_on = follower->is_waiting && last->kind == ETM_RANGE && !last->range.is_taken;
    uint64_t from = step->event.start ? step->event.start : follows_on ? last->end : 0;
    follower->is_in_system_call = step->event.cause == ETM_SYSTEM_CALL;
    if (follower->is_in_system_call && follows_on && from == last->end) {
        last->range.is_taken = true;
        follower->last_branch = BRANCH_TAKEN | BRANCH_CALL | BRANCH_SYSCALL;
        return;
    }
    if (from)
        arrive(follower, step, from);
    else
        settle(follower, 0);
    hold(follower, step,
         BRANCH_TAKEN | BRANCH_CALL | BRANCH_INTERRUPT |
             (step->event.cause == ETM_INTERRUPT ? BRANCH_ASYNC : 0));
    last->start = from;
}

static void report_gap(struct etm_follower *follower, const struct etm_step *step,
                       enum flow_gap gap, uint32_t code, const char *text)
{
    bool has_address = code == CODE_NO_CODE || code == CODE_UNKNOWN;
    uint64_t address = has_address ? step->event.start : 0;
    if (address)
        arrive(follower, step, address);
    else
        settle(follower, 0);
    *flow_context(follower->flow) = step->context;
    if (address || !follower->is_in_gap)
        flow_gap(follower->flow, gap, address, code, text);
    follower->is_in_gap = !address;
}

void etm_follow(struct etm_follower *follower, const struct etm_step *step)
{
    switch (step->event.kind) {
    case ETM_RANGE:
        arrive(follower, step, step->event.start);
        hold(follower, step, flags_of_range(follower, &step->event));
        break;
    case ETM_EXCEPTION:
        take_exception(follower, step);
        break;
    case ETM_NO_CODE:
        report_gap(follower, step, FLOW_DECODE_ERROR, CODE_NO_CODE, "Failed to get instruction");
        break;
    case ETM_NO_PATH:
        report_gap(follower, step, FLOW_LOST_DATA, CODE_UNKNOWN, "Path was not traced");
        break;
    case ETM_OVERFLOW:
        report_gap(follower, step, FLOW_OVERFLOW, CODE_OVERFLOW, "Overflow packet");
        break;
    case ETM_BAD_PACKET:
        report_gap(follower, step, FLOW_DECODE_ERROR, CODE_BAD_PACKET, "Bad packet");
        break;
    default:
        settle(follower, 0);
    }
}

void etm_follow_end(struct etm_follower *follower, bool is_truncated)
{
    settle(follower, 0);
    follower->is_in_gap = false;
    if (is_truncated)
        flow_gap(follower->flow, FLOW_LOST_DATA, 0, CODE_LOST, "Lost trace data");
}
