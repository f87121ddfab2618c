#include "decoder/address_tracker.h"

void address_tracker_reset(struct address_tracker *tracker)
{
    tracker->registers.mask = 0;
    tracker->next_call = tracker->depth = 0;
    tracker->has_returned = false;
}

static void copy_registers(struct known_registers *to, const struct known_registers *from,
                           uint64_t mask)
{
    for (mask &= from->mask; mask; mask &= mask - 1) {
        uint8_t reg = (uint8_t)__builtin_ctzll(mask);
        known_set(to, reg, from->values[reg]);
    }
}

static void enter_call(struct address_tracker *tracker, uint64_t ip, const struct insn *insn)
{
    struct tracked_call *call = &tracker->calls[tracker->next_call];
    call->return_address = ip + insn->length;
    call->registers.mask = 0;
    copy_registers(&call->registers, &tracker->registers, ~(uint64_t)insn->clobbered);
    tracker->next_call = (tracker->next_call + 1) % TRACKED_CALLS;
    tracker->depth += tracker->depth < TRACKED_CALLS;
}

static void leave_call(struct address_tracker *tracker, uint64_t ip)
{
    tracker->next_call = (tracker->next_call + TRACKED_CALLS - 1) % TRACKED_CALLS;
    const struct tracked_call *call = &tracker->calls[tracker->next_call];
    if (tracker->depth == 0 || call->return_address != ip) {
        tracker->depth = 0;
        return;
    }
    tracker->depth--;
    copy_registers(&tracker->registers, &call->registers, ~tracker->registers.mask);
}

unsigned address_tracker_step(struct address_tracker *tracker, uint64_t ip, const struct insn *insn,
                              uint64_t addresses[INSN_MAX_ACCESSES])
{
    if (tracker->has_returned)
        leave_call(tracker, ip);
    unsigned known = 0;
    for (unsigned i = 0; i < insn->access_count; i++)
        if (known_address(&tracker->registers, &insn->accesses[i], &addresses[i]))
            known |= 1u << i;
    if (insn->flow == FLOW_CALL)
        enter_call(tracker, ip, insn);
    known_execute(&tracker->registers, insn);
    tracker->has_returned = insn->flow == FLOW_RETURN;
    return known;
}
