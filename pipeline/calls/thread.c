#include "pipeline/calls/thread.h"

enum {
    MOST_UNTIMED_STEPS = 16 * BLOCK_STEPS,
};

static void flush(struct call_stack *stack)
{
    struct stack_context *context = stack->context;
    if (!context->has_failed)
        context->has_failed = !log_flush(&stack->log, context->store, context->error);
}

static void reach_time(struct call_stack *stack, uint64_t time)
{
    log_reach_time(&stack->log, time, is_paused(stack));
    if (stack->log.timed >= BLOCK_STEPS)
        flush(stack);
}

static void show_gap(struct call_stack *stack)
{
    stack_enter_gap(stack, stack->gap);
    reach_time(stack, stack->time);
    stack_leave(stack, MANNER_PLAIN);
    stack->gap = 0;
}

/*
 * The flow is seen again at `address`, or else is lost anew. Calls go on through the gap only where
 * code that was missing has returned to them; after any other, they may be other calls.
 */
static void end_gap(struct call_stack *stack, uint64_t address)
{
    if (stack->is_gap_in_code && stack_awaits(stack, address)) {
        show_gap(stack);
        stack_return_to(stack, address);
        return;
    }
    stack_abandon(stack, stack->is_gap_in_code ? address : 0, MANNER_UNSEEN);
    show_gap(stack);
    if (!stack->open.count)
        stack_end_stretch(stack, MANNER_UNSEEN);
    if (address)
        stack_enter_unseen(stack, address);
}

static bool has_code(const struct call_stack *stack, uint64_t address)
{
    uint8_t byte;
    return machine_read_code(machine_of(stack), stack->thread.pid, stack->time, address, &byte, 1);
}

/* Missing code is still seen to be interrupted and resumed. */
static bool goes_on_in_gap(const struct call_stack *stack, const struct sample *branch)
{
    if (!stack->is_gap_in_code)
        return false;
    if (branch->branch & BRANCH_TRACE_BEGIN)
        return !stack_awaits(stack, branch->address) && !has_code(stack, branch->address);
    return !branch->insn_length && !has_code(stack, branch->ip);
}

static void follow_switches(struct call_stack *stack, const struct sample *branch)
{
    if (branch->cpu == UNKNOWN_ID || !branch->time ||
        (branch->cpu == stack->cpu && branch->time < stack->next_switch))
        return;
    struct switch_record task = {.tid = UNKNOWN_ID};
    uint64_t left = stack->next_switch, until = UINT64_MAX;
    machine_task_on_cpu(machine_of(stack), branch->cpu, branch->time, &task, &until);
    /* Tracing starts a moment before the record that names the incoming task. */
    if (task.tid == UNKNOWN_ID && until != UINT64_MAX)
        machine_task_on_cpu(machine_of(stack), branch->cpu, until, &task, &until);
    bool has_cpu = task.tid == branch->tid;
    uint64_t back = min_u64(task.time, branch->time);
    stack->cpu = branch->cpu;
    stack->next_switch = has_cpu ? until : 0;
    if (!has_cpu || !left || left >= back || !stack->open.count || stack->gap)
        return;
    reach_time(stack, left);
    stack_enter_pause(stack, PAUSE_OFF_CPU, 0);
    reach_time(stack, back);
    stack_leave(stack, MANNER_PLAIN);
}

/* The trace begins with no end before it; or it was lost meanwhile, and may have had the thread. */
static bool is_discontinuous(const struct call_stack *stack, uint64_t address)
{
    const struct open_call *top = top_of(stack);
    return top && (top->kind == OPEN_FUNCTION ||
                   (stack->known_losses != stack->context->losses && top->returns_to != address));
}

void thread_take_branch(struct call_stack *stack, const struct sample *branch)
{
    bool begins = branch->branch & BRANCH_TRACE_BEGIN;
    uint64_t since = stack->time, address = begins ? branch->address : branch->ip;
    stack->time = branch->time;
    stack->thread.pid = branch->pid;
    if (UNLIKELY(stack->gap) && goes_on_in_gap(stack, branch))
        return;
    stack->log.branches++;
    if (begins && !stack->gap && is_discontinuous(stack, address)) {
        stack->gap = stack->context->discontinuity;
        /* The kernel is switched between threads at other places than the records say. */
        stack->is_gap_in_code = machine_is_kernel_address(machine_of(stack), address);
    }
    if (branch->time != since)
        follow_switches(stack, branch);
    if (UNLIKELY(stack->gap)) {
        end_gap(stack, address);
    } else {
        if (branch->time != since)
            reach_time(stack, branch->time);
        if (begins)
            stack_resume(stack, address, since);
    }
    if (!begins)
        stack_follow(stack, branch, since);
    stack->known_losses = stack->context->losses;
    if (UNLIKELY(stack->log.waiting.count >= (stack->log.clock ? MOST_UNTIMED_STEPS : BLOCK_STEPS)))
        flush(stack);
}

/* The trace only touched it: neither its call nor anything in it was seen. */
static void drop_empty_call(struct call_stack *stack, uint64_t address)
{
    const struct open_call *top = top_of(stack);
    if (top && !top->returns_to && top->entry == address && log_last_entry(&stack->log)) {
        stack->open.count--;
        stack->log.timed = min_u64(stack->log.timed, --stack->log.waiting.count);
    }
}

void thread_take_error(struct call_stack *stack, const struct sample *error)
{
    uint32_t gap = callee_of_error(stack->context->callees, error);
    bool is_in_code = error_is_of_missing_code(error);
    stack->time = error->time;
    stack->context->losses += !is_in_code;
    if (gap == stack->gap)
        return;
    if (is_in_code && error->ip && !stack->gap)
        drop_empty_call(stack, error->ip);
    /* Missing code may call other missing code. */
    if (stack->gap && stack->is_gap_in_code && is_in_code)
        show_gap(stack);
    else if (stack->gap)
        end_gap(stack, 0);
    else
        reach_time(stack, error->time);
    stack->gap = gap;
    stack->is_gap_in_code = is_in_code;
    if (!stack->open.count)
        stack_end_stretch(stack, MANNER_UNSEEN);
    if (stack->log.waiting.count >= MOST_UNTIMED_STEPS)
        flush(stack);
}

void thread_finish(struct call_stack *stack)
{
    if (stack->gap)
        show_gap(stack);
    stack_end_stretch(stack, MANNER_UNSEEN);
    flush(stack);
}

void thread_free(struct call_stack *stack)
{
    log_free(&stack->log);
    VEC_FREE(&stack->open);
}
