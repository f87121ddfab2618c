/* The inside of a flow, shared by the files of this folder. */
#pragma once

#include "synth/flow/flow.h"
#include "synth/flow/history.h"

/* The counts at the last sample of one kind that reported IPC. */
struct flow_ipc {
    uint64_t instructions, cycles;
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

void flow_run_out_of_memory(struct flow *flow);

/* Where the path is not continuous. */
enum flow_break {
    BREAK_IN_KERNEL, /* user code gets its registers back all the same */
    BREAK_IN_THREAD,
    BREAK_IN_TRACE, /* any thread may have run before it goes on, if it does */
    BREAK_OF_LOSS,  /* likewise, and also if it does not */
};

struct flow_memory *flow_memory_create(const struct flow_plan *plan);
void flow_memory_destroy(struct flow_memory *memory);
void flow_memory_begin(struct flow *flow);
void flow_memory_finish(struct flow *flow);
/* Whether instructions at this time lie outside the job's stretch, and change nothing. */
bool flow_memory_is_idle(const struct flow *flow);
/* While it is: the time at which that ends. */
uint64_t flow_memory_idle_until(const struct flow *flow);
/* How many gaps one at this time stands for. */
unsigned flow_memory_weight(const struct flow *flow);
/* Executes the part of the range from `ip` to `next_ip`. */
void flow_memory_run(struct flow *flow, const struct flow_range *range, uint64_t ip,
                     uint64_t next_ip);
/* The flow goes on at `to`. After an excursion, it may come back to `resume_ip`. */
void flow_memory_branch(struct flow *flow, uint64_t resume_ip, uint64_t to, uint16_t flags);
void flow_memory_break(struct flow *flow, enum flow_break kind);
/* Takes over the flow's samples, to deliver them in turn with the accesses. */
void flow_memory_hold(struct flow *flow);
