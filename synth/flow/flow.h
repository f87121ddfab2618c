/*
 * Samples from executed control flow, the same for every kind of trace: the --itrace letters
 * i y b c r e g l A and M. A source calls flow_plan_create() when it opens, keeps one flow for
 * each worker, and tells it what ran between flow_begin() and flow_finish().
 */
#pragma once

#include "synth/flow/stretches.h"

/* What the options ask of a flow, and the events made for it. */
struct flow_plan {
    struct itrace itrace;
    enum arch arch;
    struct event_attr attr; /* the start of any further event that the source adds */
    uint32_t kinds;         /* the bits of enum sample_kind that a flow makes */
    uint16_t instructions_event, cycles_event, branches_event, memory_event;
    uint16_t branch_filter; /* a branch is wanted if it has one of these flags */
    /* Samples depend on earlier trace (periods, g, l), so a job should cover its whole queue. */
    bool needs_history;

    /* For M. */
    const struct recording *recording;
    struct flow_clues *clues;
    const struct stretches *stretches; /* NULL if the whole trace is followed */
    bool has_ticks;                    /* samples with registers, beside the trace or in it */
    bool knows_switches;
    bool times_accesses; /* so their cost is in cycles */
};

struct flow_traits {
    const struct event_attr *traced; /* the trace's own event; may be NULL */
    enum arch arch;
    bool has_time, has_cpu, has_cycles;
    bool estimates_time;    /* too roughly to tell which interrupt a sample was taken in */
    bool has_fine_time;     /* its clock is never more than a few microseconds behind */
    bool has_cycle_packets; /* else its cycles come from a slower clock */
    bool has_no_flow;       /* the trace holds other things only: make no events for i, y and b */
};

/* The `branch_filter` that the letters c and r ask for. */
uint16_t flow_branch_filter(const struct itrace *itrace);

bool flow_plan_create(struct flow_plan *plan, struct recording *recording,
                      const struct flow_traits *traits, struct error *error);
/*
 * For a source that can start anywhere: sets `stretches` if the trace is long and M was not asked
 * for by name. `marks` stand in for missing ticks, as for stretches_choose().
 */
bool flow_plan_thin(struct flow_plan *plan, const tick_list *marks, struct error *error);
/*
 * Last in `open`, once the source can run its jobs: M's first pass, where it needs one. If that
 * takes the `stretches` away, make new jobs and call it again.
 */
bool flow_plan_gather_clues(struct flow_plan *plan, struct recording *recording,
                            struct source *source, struct error *error);
void flow_plan_free(struct flow_plan *plan);

/* Who runs and when. The source keeps this current; all samples are stamped with it. */
struct flow_context {
    uint64_t time;
    uint64_t ticks;  /* the trace's own clock, for periods in `t` */
    uint64_t cycles; /* a running count, or 0 */
    uint32_t pid, tid, cpu;
    bool in_kernel;
};

/* Instructions that ran one after another. */
struct flow_range {
    uint64_t start;
    uint32_t size, count;   /* in bytes and in instructions; neither is 0 */
    const uint8_t *lengths; /* of each instruction; NULL if all are equally long */
    const uint8_t *code;    /* `size` bytes, if flow_wants_code(); NULL leaves out M's samples */
    /* What the last instruction is, as enum branch_flag; 0 if it is no branch. */
    uint16_t branch;
    bool is_taken;
    uint64_t target; /* if taken; 0 if not known */
};

struct flow;

/* NULL without memory. The plan must outlive it. */
struct flow *flow_create(const struct flow_plan *plan);
void flow_destroy(struct flow *flow);
struct flow_context *flow_context(struct flow *flow);

/* Starts a job, forgetting all before it. */
void flow_begin(struct flow *flow, struct sample_sink *sink, struct error *error);
/* Just after that, if the plan has stretches: the one that the job is for. */
void flow_keep_to(struct flow *flow, const struct time_stretch *stretch);
/* Once the sink has refused or memory has run out, all calls do nothing: end the job soon. */
bool flow_has_failed(const struct flow *flow);
/* Delivers what is left. False if the job failed; the error given to flow_begin() says why. */
bool flow_finish(struct flow *flow);

/* If not, ranges that end in no taken branch may be left out. */
bool flow_counts_instructions(const struct flow *flow);
bool flow_wants_code(const struct flow *flow);
void flow_run(struct flow *flow, const struct flow_range *range);
/* In place of a range that ends in a taken branch, unless the flow counts instructions. */
void flow_jump(struct flow *flow, uint64_t from, unsigned length, uint64_t to, uint16_t flags);
/* Whether flow_quiet_instructions() can be more than 0 in this job. */
bool flow_can_be_quiet(const struct flow *flow);
/* How many more instructions, at the present time, yield nothing and may go to flow_skip(). */
uint64_t flow_quiet_instructions(struct flow *flow);
/* The time before which that number does not depend on the clock. */
uint64_t flow_quiet_until(const struct flow *flow);
void flow_skip(struct flow *flow, uint64_t count);
/* A change of flow that no instruction made: an interrupt, or the trace's beginning or end. */
void flow_branch(struct flow *flow, uint64_t from, uint64_t to, uint16_t flags);
/* For decoding without the code: an instruction sample at `ip`, whatever the period. */
void flow_visit(struct flow *flow, uint64_t ip);

enum flow_gap {
    FLOW_DECODE_ERROR,
    FLOW_OVERFLOW,  /* hidden by e-o */
    FLOW_LOST_DATA, /* hidden by e-l; where the plan has stretches, the source counts them */
};

/* The trace is not continuous here: drops all call stacks, last branches and registers. */
void flow_forget(struct flow *flow);
/* Counts the gap, reports it for `e`, and forgets the call stack and registers. */
void flow_gap(struct flow *flow, enum flow_gap gap, uint64_t ip, uint32_t code, const char *text);

/* For the source's own samples: one stamped with the context, and with period 1. */
struct sample flow_sample(const struct flow *flow, enum sample_kind kind, uint16_t event,
                          uint64_t ip);
/* Delivers it in turn, if the sink wants its kind, adding what g and l ask. `detail` may be NULL.
 */
void flow_emit(struct flow *flow, const struct sample *sample, const struct sample_detail *detail);

/* What g and l would give a sample at `ip` now; valid until the next call on the flow. */
void flow_history(struct flow *flow, uint64_t ip, struct sample_detail *detail);

/*
 * The program itself has told the address of its next access. `code` follows the instruction that
 * told, at `ip`; without it (size 0) the access counts as a load of unknown size.
 */
void flow_announce_address(struct flow *flow, uint64_t ip, const uint8_t *code, size_t size,
                           uint64_t address);
/* The trace itself has told the registers, as they are just before the instruction at `ip`. */
void flow_tell_registers(struct flow *flow, uint64_t ip, const struct registers *registers);
