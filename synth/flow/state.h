/* The inside of a flow, shared by the files of this folder. */
#pragma once

#include "decoder/address_tracker.h"
#include "synth/flow/flow.h"
#include "synth/flow/history.h"

enum {
    FLOW_CACHED_INSNS = 1 << 12,
    FLOW_RECENT_ACCESSES = 16,
};

/* The counts at the last sample of one kind that reported IPC. */
struct flow_ipc {
    uint64_t instructions, cycles;
};

struct flow_cached_insn {
    uint64_t ip;
    uint8_t code[INSN_MAX_LENGTH];
    struct insn insn; /* of length 0 in an empty slot */
};

struct flow_memory {
    struct address_tracker tracker;
    uint64_t next_ip; /* the tracker's registers hold only if this runs next, in this thread */
    uint32_t tid;
    /* User code that the kernel has interrupted: it gets its registers back. */
    struct address_tracker suspended;
    uint64_t resume_ip;
    uint32_t suspended_tid;
    uint64_t announced_ip; /* an instruction whose access has been delivered already */
    struct {
        uint64_t ip, address;
    } recent[FLOW_RECENT_ACCESSES];
    unsigned recent_count;
    struct flow_cached_insn insns[FLOW_CACHED_INSNS];
};

struct flow {
    const struct flow_plan *plan;
    struct flow_context now;
    struct sample_sink *sink;
    struct error *error;
    uint32_t kinds; /* that both the options and the sink want */
    bool has_failed, keeps_history;

    uint64_t instructions;                 /* so far */
    uint64_t clock, instructions_at_clock; /* its last reading, in the period's unit */
    uint64_t next_due;                     /* in that unit; 0 before the first instruction */
    uint64_t sampled_instructions, sampled_cycles; /* at the last i and y samples */
    uint64_t seen_cycles;                          /* as of the range before */
    struct flow_ipc instruction_ipc, branch_ipc;

    struct history history;
    struct flow_memory *memory; /* NULL without M */
    struct sample blank; /* copying it is several times faster than the compiler's clearing */
    size_t count;
    struct sample samples[SAMPLE_BATCH];
    struct sample_detail details[SAMPLE_BATCH];
};

static inline unsigned flow_length_of(const struct flow_range *range, uint32_t index)
{
    return range->lengths ? range->lengths[index] : range->size / range->count;
}

void flow_memory_reset(struct flow *flow);
/* Executes one instruction, of `length` bytes. */
void flow_memory_step(struct flow *flow, uint64_t ip, const uint8_t *code, unsigned length);
/* The flow goes on at `to`. After an excursion, it may come back to `resume_ip`. */
void flow_memory_branch(struct flow *flow, uint64_t resume_ip, uint64_t to, uint16_t flags);
