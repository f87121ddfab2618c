#include <stdlib.h>

#include "synth/data_source.h"
#include "synth/flow/state.h"

enum {
    PERIODIC_KINDS = BIT(SAMPLE_INSTRUCTION) | BIT(SAMPLE_CYCLES),
};

struct flow *flow_create(const struct flow_plan *plan)
{
    const struct itrace *itrace = &plan->itrace;
    struct flow *flow = calloc(1, sizeof *flow);
    if (!flow)
        return NULL;
    flow->plan = plan;
    flow->blank = (struct sample){.period = 1, .data_source = SOURCE_NOTHING_KNOWN};
    flow->history.call_depth = itrace_has(itrace, 'g') ? itrace->callchain_depth : 0;
    flow->history.branch_depth = itrace_has(itrace, 'l') ? itrace->branch_depth : 0;
    flow->keeps_history = flow->history.call_depth || flow->history.branch_depth;
    if (plan->kinds & BIT(SAMPLE_MEMORY)) {
        flow->memory = flow_memory_create(plan);
        if (!flow->memory) {
            free(flow);
            return NULL;
        }
    }
    return flow;
}

void flow_destroy(struct flow *flow)
{
    if (!flow)
        return;
    history_clear(&flow->history);
    flow_memory_destroy(flow->memory);
    free(flow);
}

struct flow_context *flow_context(struct flow *flow)
{
    return &flow->now;
}

void flow_begin(struct flow *flow, struct sample_sink *sink, struct error *error)
{
    flow->now = (struct flow_context){.pid = UNKNOWN_ID, .tid = UNKNOWN_ID, .cpu = UNKNOWN_ID};
    flow->sink = sink;
    flow->error = error;
    flow->kinds = flow->plan->kinds & sink->kinds;
    flow->has_failed = false;
    flow->count = 0;
    flow->instructions = flow->clock = flow->instructions_at_clock = flow->next_due = 0;
    flow->sampled_instructions = flow->sampled_cycles = flow->seen_cycles = 0;
    flow->instruction_ipc = flow->branch_ipc = (struct flow_ipc){0};
    history_clear(&flow->history);
    if (flow_wants_code(flow))
        flow_memory_begin(flow);
}

void flow_forget(struct flow *flow)
{
    history_clear(&flow->history);
    if (flow_wants_code(flow))
        flow_memory_break(flow, BREAK_IN_TRACE);
}

bool flow_has_failed(const struct flow *flow)
{
    return flow->has_failed;
}

bool flow_counts_instructions(const struct flow *flow)
{
    bool reports_ipc = (flow->kinds & BIT(SAMPLE_BRANCH)) && !flow->sink->ignores_records;
    return reports_ipc || (flow->kinds & (PERIODIC_KINDS | BIT(SAMPLE_MEMORY)));
}

bool flow_wants_code(const struct flow *flow)
{
    return flow->kinds & BIT(SAMPLE_MEMORY);
}

static void flush(struct flow *flow)
{
    if (flow_wants_code(flow))
        flow_memory_hold(flow);
    else if (flow->count && !flow->has_failed)
        flow->has_failed =
            !flow->sink->deliver(flow->sink, flow->samples, flow->count, flow->error);
    flow->count = 0;
}

bool flow_finish(struct flow *flow)
{
    flush(flow);
    if (flow_wants_code(flow))
        flow_memory_finish(flow);
    return !flow->has_failed;
}

void flow_run_out_of_memory(struct flow *flow)
{
    if (!flow->has_failed)
        error_set_memory(flow->error);
    flow->has_failed = true;
}

static inline void stamp(const struct flow *flow, enum sample_kind kind, uint16_t event,
                         uint64_t ip, struct sample *sample)
{
    *sample = flow->blank;
    sample->time = flow->now.time;
    sample->ip = ip;
    sample->pid = flow->now.pid;
    sample->tid = flow->now.tid;
    sample->cpu = flow->now.cpu;
    sample->flags = flow->now.in_kernel ? SAMPLE_KERNEL : 0;
    sample->event = event;
    sample->kind = (uint8_t)kind;
}

struct sample flow_sample(const struct flow *flow, enum sample_kind kind, uint16_t event,
                          uint64_t ip)
{
    struct sample sample;
    stamp(flow, kind, event, ip, &sample);
    return sample;
}

void flow_history(struct flow *flow, uint64_t ip, struct sample_detail *detail)
{
    if (!history_describe(&flow->history, flow->now.tid, ip, flow->now.in_kernel, detail))
        flow_run_out_of_memory(flow);
}

void flow_emit(struct flow *flow, const struct sample *sample, const struct sample_detail *detail)
{
    if (!(flow->sink->kinds & BIT(sample->kind)))
        return;
    bool has_history = flow->keeps_history && sample->kind != SAMPLE_ERROR;
    struct sample_detail *kept = &flow->details[flow->count];
    flow->samples[flow->count++] = *sample;
    if (detail || has_history) {
        *kept = detail ? *detail : (struct sample_detail){0};
        flow->samples[flow->count - 1].detail = kept;
    }
    if (has_history)
        flow_history(flow, sample->ip, kept);
    /* What a detail points to does not last. */
    if (detail || has_history || flow->count == SAMPLE_BATCH)
        flush(flow);
}

/* Without A, only an instruction whose own packet brought the cycle count reports it. */
static inline bool has_ipc(const struct flow *flow, const struct flow_ipc *last, bool is_last)
{
    if (flow->sink->ignores_records)
        return false;
    if (flow->now.cycles != flow->seen_cycles)
        return is_last && flow->now.cycles > last->cycles;
    return flow->now.cycles > last->cycles && itrace_has(&flow->plan->itrace, 'A');
}

static void take_ipc(const struct flow *flow, struct flow_ipc *last, uint64_t instructions,
                     struct sample_detail *detail)
{
    *detail = (struct sample_detail){.instructions = instructions - last->instructions,
                                     .cycles = flow->now.cycles - last->cycles};
    *last = (struct flow_ipc){instructions, flow->now.cycles};
}

static inline void take_branch(struct flow *flow, uint64_t from, unsigned length, uint64_t to,
                               uint16_t flags)
{
    if (UNLIKELY(flow->keeps_history) &&
        !history_add(&flow->history, flow->now.tid, from, to, from + length, flags))
        flow_run_out_of_memory(flow);
    if (flow->kinds & BIT(SAMPLE_MEMORY))
        flow_memory_branch(flow, from + length, to, flags);
    if (!(flow->kinds & BIT(SAMPLE_BRANCH)) || !(flags & flow->plan->branch_filter))
        return;
    struct sample *sample = &flow->samples[flow->count];
    stamp(flow, SAMPLE_BRANCH, flow->plan->branches_event, from, sample);
    sample->address = to;
    sample->branch = flags;
    sample->insn_length = (uint8_t)length;
    if (has_ipc(flow, &flow->branch_ipc, true)) {
        take_ipc(flow, &flow->branch_ipc, flow->instructions, &flow->details[flow->count]);
        sample->detail = &flow->details[flow->count];
    }
    if (++flow->count == SAMPLE_BATCH)
        flush(flow);
}

void flow_jump(struct flow *flow, uint64_t from, unsigned length, uint64_t to, uint16_t flags)
{
    take_branch(flow, from, length, to, flags);
    flow->seen_cycles = flow->now.cycles;
}

void flow_branch(struct flow *flow, uint64_t from, uint64_t to, uint16_t flags)
{
    flow_jump(flow, from, 0, to, flags);
}

/* For the instruction at `index`, which `instructions` already counts. */
static void sample_instruction(struct flow *flow, const struct flow_range *range, uint32_t index,
                               uint64_t ip)
{
    bool is_last = index + 1 == range->count;
    struct sample sample =
        flow_sample(flow, SAMPLE_INSTRUCTION, flow->plan->instructions_event, ip);
    sample.insn_length = (uint8_t)flow_length_of(range, index);
    sample.branch = is_last ? range->branch : range->branch & BRANCH_IN_TX;
    sample.address = is_last && range->is_taken ? range->target : 0;
    if (flow->kinds & BIT(SAMPLE_INSTRUCTION)) {
        struct sample_detail detail;
        bool reports_ipc = has_ipc(flow, &flow->instruction_ipc, is_last);
        if (reports_ipc)
            take_ipc(flow, &flow->instruction_ipc, flow->instructions, &detail);
        sample.period = flow->instructions - flow->sampled_instructions;
        flow->sampled_instructions = flow->instructions;
        flow_emit(flow, &sample, reports_ipc ? &detail : NULL);
    }
    if ((flow->kinds & BIT(SAMPLE_CYCLES)) && flow->now.cycles > flow->sampled_cycles) {
        sample.kind = SAMPLE_CYCLES;
        sample.event = flow->plan->cycles_event;
        sample.period = flow->now.cycles - flow->sampled_cycles;
        flow->sampled_cycles = flow->now.cycles;
        flow_emit(flow, &sample, NULL);
    }
}

/* Now, in the period's unit. Between readings of a clock, an instruction counts as one unit. */
static uint64_t period_clock(struct flow *flow)
{
    const struct itrace *itrace = &flow->plan->itrace;
    uint64_t clock = itrace->unit == ITRACE_TICKS         ? flow->now.ticks
                     : itrace->unit == ITRACE_NANOSECONDS ? flow->now.time
                                                          : 0;
    if (clock != flow->clock) {
        flow->clock = clock;
        flow->instructions_at_clock = flow->instructions;
    }
    if (!flow->next_due)
        flow->next_due = clock ? clock : itrace->period;
    return clock + (flow->instructions - flow->instructions_at_clock);
}

static void run_each(struct flow *flow, const struct flow_range *range, uint64_t clock)
{
    uint64_t period = flow->plan->itrace.period;
    uint32_t offset = 0;
    for (uint32_t index = 0; index < range->count; index++) {
        unsigned length = flow_length_of(range, index);
        flow->instructions++;
        if ((flow->kinds & PERIODIC_KINDS) && ++clock >= flow->next_due) {
            flow->next_due = add_saturating(period == 1 ? clock : clock - clock % period, period);
            sample_instruction(flow, range, index, range->start + offset);
        }
        if (flow_wants_code(flow))
            flow_memory_run(flow, range, range->start + offset, range->start + offset + length);
        offset += length;
    }
}

void flow_run(struct flow *flow, const struct flow_range *range)
{
    bool is_periodic = flow->kinds & PERIODIC_KINDS;
    uint64_t clock = is_periodic ? period_clock(flow) : 0;
    if (is_periodic && clock + range->count >= flow->next_due) {
        run_each(flow, range, clock);
    } else {
        flow->instructions += range->count;
        if (flow_wants_code(flow))
            flow_memory_run(flow, range, range->start, range->start + range->size);
    }
    if (range->is_taken) {
        unsigned length = flow_length_of(range, range->count - 1);
        take_branch(flow, range->start + range->size - length, length, range->target,
                    range->branch);
    }
    flow->seen_cycles = flow->now.cycles;
}

bool flow_can_be_quiet(const struct flow *flow)
{
    return !flow->keeps_history && !(flow->kinds & BIT(SAMPLE_BRANCH)) &&
           (!flow_wants_code(flow) || flow->plan->stretches);
}

uint64_t flow_quiet_instructions(struct flow *flow)
{
    if (flow_wants_code(flow) && !flow_memory_is_idle(flow))
        return 0;
    if (!(flow->kinds & PERIODIC_KINDS))
        return UINT64_MAX;
    uint64_t clock = period_clock(flow);
    return flow->next_due > clock ? flow->next_due - clock - 1 : 0;
}

uint64_t flow_quiet_until(const struct flow *flow)
{
    bool goes_by_clock =
        (flow->kinds & PERIODIC_KINDS) && flow->plan->itrace.unit != ITRACE_INSTRUCTIONS;
    return goes_by_clock ? 0 : flow_wants_code(flow) ? flow_memory_idle_until(flow) : UINT64_MAX;
}

void flow_skip(struct flow *flow, uint64_t count)
{
    flow->instructions += count;
    flow->seen_cycles = flow->now.cycles;
}

void flow_visit(struct flow *flow, uint64_t ip)
{
    struct sample sample =
        flow_sample(flow, SAMPLE_INSTRUCTION, flow->plan->instructions_event, ip);
    if (flow->kinds & BIT(SAMPLE_INSTRUCTION))
        flow_emit(flow, &sample, NULL);
}

void flow_gap(struct flow *flow, enum flow_gap gap, uint64_t ip, uint32_t code, const char *text)
{
    static const uint32_t hiding_flags[] = {
        [FLOW_OVERFLOW] = 1u << ('o' - 'a'), [FLOW_LOST_DATA] = 1u << ('l' - 'a')};
    unsigned weight = flow_wants_code(flow) ? flow_memory_weight(flow) : 1;
    if (gap == FLOW_DECODE_ERROR)
        flow->sink->counts.decode_errors += weight;
    else if (gap == FLOW_OVERFLOW || !flow->plan->stretches)
        flow->sink->counts.lost += weight;
    /* User code gets its stack and registers back from a kernel that cannot be followed. */
    if (gap != FLOW_DECODE_ERROR || !flow->now.in_kernel)
        history_forget(&flow->history, flow->now.tid);
    if (flow_wants_code(flow))
        flow_memory_break(flow, gap != FLOW_DECODE_ERROR ? BREAK_OF_LOSS
                                : flow->now.in_kernel    ? BREAK_IN_KERNEL
                                                         : BREAK_IN_THREAD);
    if (!(flow->kinds & BIT(SAMPLE_ERROR)) ||
        (flow->plan->itrace.error_flags_off & hiding_flags[gap]))
        return;
    struct sample sample = flow_sample(flow, SAMPLE_ERROR, 0, ip);
    flow_emit(flow, &sample, &(struct sample_detail){.text = text, .error_code = code});
}
