/*
 * Finds the addresses that the code alone settles, for traces that record only control flow. Fed
 * every executed instruction in order, it follows constants through the registers: PC-relative and
 * absolute operands, adrp with add, moves, lea and sums.
 */
#pragma once

#include "decoder/registers.h"

enum {
    TRACKED_CALLS = 16,
};

/* Plain data: it may be copied, and needs no freeing. */
struct address_tracker {
    struct known_registers registers;
    /* The innermost calls, in a ring. A callee saves registers in memory, which is not followed. */
    struct tracked_call {
        uint64_t return_address;
        struct known_registers registers;
    } calls[TRACKED_CALLS];
    unsigned next_call, depth;
    bool has_returned;
};

/* At the start, and wherever instructions were missed: a gap, a switch of threads, an interrupt. */
void address_tracker_reset(struct address_tracker *tracker);

/*
 * Executes `insn`, which was decoded at `ip`. Bit i of the result says that addresses[i] now holds
 * the address of insn->accesses[i].
 */
unsigned address_tracker_step(struct address_tracker *tracker, uint64_t ip, const struct insn *insn,
                              uint64_t addresses[INSN_MAX_ACCESSES]);
