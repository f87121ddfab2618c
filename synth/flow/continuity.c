/* M: how long a thread's registers hold: through the kernel, over gaps, and into the next stint. */
#include "synth/flow/follower.h"

enum {
    /* From an interrupt to its sample, where the trace does not show the return. */
    LONGEST_INTERRUPT_NS = 100 * 1000,
};

static void learn_linked(struct flow_memory *memory, size_t first, size_t count)
{
    const struct tracked_fact *facts = memory->clues->stints.facts.items + first;
    bool has_settled = false;
    for (const struct tracked_fact *fact = facts; fact < facts + count; fact++) {
        if (fact->value.unknown || fact->address.unknown)
            continue;
        if (fact->size && !has_settled)
            address_tracker_settle(&memory->user);
        has_settled |= fact->size != 0;
        address_tracker_learn(&memory->user, fact);
    }
}

static void note_gap(struct flow *flow, uint64_t from, uint64_t until)
{
    struct clue_sink *gathered = flow->memory->gathered;
    if (gathered && !VEC_PUSH(&gathered->stints.gaps, (struct trace_gap){from, until}))
        flow_run_out_of_memory(flow);
}

static bool has_room(const struct flow_memory *memory)
{
    return memory->kept_facts <= memory->clues->facts_per_job;
}

static void keep_stint(struct flow *flow)
{
    struct flow_memory *memory = flow->memory;
    struct tracked_facts end;
    address_tracker_describe(&memory->user, &end);
    struct term base = memory->user.operands[OPERAND_THREAD_BASE];
    if (!base.unknown && !steady_words_see(&memory->gathered->words, memory->window.who.pid,
                                           thread_base_word(memory->stint.key.tid),
                                           memory->stint.end_time, base.offset))
        flow_run_out_of_memory(flow);
    memory->last_kept = memory->stint.end_time;
    memory->kept_facts += memory->user.at_start.count + end.count;
    if (!stints_add(&memory->gathered->stints, memory->stint, &memory->user.at_start, &end))
        flow_run_out_of_memory(flow);
}

/* The thread goes on at `next_ip`, if that is not 0. */
static void end_stint(struct flow *flow)
{
    struct flow_memory *memory = flow->memory;
    const struct traced_stint *linked = memory->linked;
    flow_memory_hold(flow);
    if (memory->has_stint) {
        if (!memory->is_suspended)
            memory->stint.end_time = flow->now.time;
        memory->stint.end_ip = memory->next_ip;
        if (linked && memory->next_ip && linked->end_ip == memory->next_ip)
            learn_linked(memory, linked->first_fact + linked->start_facts, linked->end_facts);
    }
    memory_close_window(flow);
    memory->watch = (struct precise_watch){.from = UINT64_MAX};
    if (memory->has_stint && memory->gathered && memory->stint.key.tid != UNKNOWN_ID &&
        has_room(memory))
        keep_stint(flow);
    memory->has_stint = memory->is_suspended = false;
    memory->next_ip = 0;
}

void continuity_leave(struct flow *flow)
{
    if (flow->memory->is_suspended)
        registers_take_tick(flow,
                            add_saturating(flow->memory->stint.end_time, LONGEST_INTERRUPT_NS));
    end_stint(flow);
}

static void begin_stint(struct flow *flow, uint64_t ip)
{
    struct flow_memory *memory = flow->memory;
    const struct flow_context *now = &flow->now;
    struct stint_key *key = &memory->stint.key;
    *key = (struct stint_key){now->time, ip, key->number + 1, now->tid, now->cpu};
    memory->has_stint = true;
    memory->window.who = *now;
    if (memory->is_in_gap)
        note_gap(flow, memory->gap_start, now->time);
    memory->is_in_gap = false;
    unknowns_clear(&memory->unknowns);
    address_tracker_start(&memory->user);
    memory->solved = 1;
    memory->linked = stints_find(&memory->clues->stints, key);
    if (memory->linked)
        learn_linked(memory, memory->linked->first_fact, memory->linked->start_facts);
    struct tracked_fact base = {.reg = OPERAND_THREAD_BASE};
    if (steady_words_value(&memory->clues->words, now->pid, thread_base_word(now->tid), now->time,
                           &base.value.offset))
        address_tracker_learn(&memory->user, &base);
    registers_watch_next(flow);
    memory->cycles = flow->now.cycles;
}

/* In a CPU's trace, a thread that comes back to the same place may have run elsewhere meanwhile. */
static bool may_have_moved(const struct flow *flow)
{
    const struct recording *recording = flow->plan->recording;
    struct switch_record task;
    uint64_t until;
    if (!(flow->plan->attr.sample_type & PERF_SAMPLE_CPU) || !flow->now.time)
        return false;
    return !flow->plan->knows_switches ||
           !machine_task_on_cpu(recording->machine, flow->now.cpu, flow->memory->stint.end_time,
                                &task, &until) ||
           until <= flow->now.time;
}

void continuity_take_up(struct flow *flow, uint64_t ip)
{
    struct flow_memory *memory = flow->memory;
    if (memory->is_suspended) {
        registers_take_tick(flow, flow->now.time);
        if (ip == memory->next_ip && memory_has_same_runner(flow) && !may_have_moved(flow)) {
            memory->is_suspended = false;
            return;
        }
    } else {
        memory->next_ip = 0;
    }
    end_stint(flow);
    begin_stint(flow, ip);
}

void continuity_keep_to_one_runner(struct flow *flow)
{
    if (memory_has_same_runner(flow))
        return;
    continuity_leave(flow);
    flow->memory->window.who = flow->now;
}

void flow_memory_branch(struct flow *flow, uint64_t resume_ip, uint64_t to, uint16_t flags)
{
    const uint16_t to_kernel = BRANCH_ASYNC | BRANCH_INTERRUPT | BRANCH_SYSCALL;
    struct flow_memory *memory = flow->memory;
    if (LIKELY(!(flags & (to_kernel | BRANCH_TRACE_END | BRANCH_TRACE_BEGIN | BRANCH_TX_ABORT)))) {
        uint64_t *expected = flow->now.in_kernel ? &memory->next_kernel_ip : &memory->next_ip;
        if (*expected == resume_ip && (flow->now.in_kernel || !memory->is_suspended))
            *expected = to;
        return;
    }
    memory->next_kernel_ip = 0;
    memory->cycles = flow->now.cycles;
    if (memory->is_suspended)
        return;
    /* Code that a plain branch leaves the trace for runs with the same registers, unseen. */
    memory->is_suspended = (flags & to_kernel) && resume_ip && memory->next_ip == resume_ip;
    memory->stint.end_time = flow->now.time;
    if (!memory->is_suspended)
        memory->next_ip = 0;
}

void flow_memory_break(struct flow *flow, enum flow_break kind)
{
    struct flow_memory *memory = flow->memory;
    memory->next_kernel_ip = memory->announced_ip = 0;
    if (kind == BREAK_IN_KERNEL)
        return;
    if (!memory->is_suspended)
        memory->next_ip = 0;
    continuity_leave(flow);
    if (kind == BREAK_IN_THREAD)
        return;
    if (!memory->is_in_gap) {
        memory->gap_start = flow->now.time;
        memory->has_lost_trace = false;
    }
    memory->is_in_gap = true;
    memory->has_lost_trace |= kind == BREAK_OF_LOSS;
}

void flow_memory_finish(struct flow *flow)
{
    continuity_leave(flow);
    if (!has_room(flow->memory))
        note_gap(flow, flow->memory->last_kept, flow->now.time);
    if (flow->memory->is_in_gap && flow->memory->has_lost_trace)
        note_gap(flow, flow->memory->gap_start, UINT64_MAX);
}
