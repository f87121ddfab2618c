/*
 * A trace holds branches and no stack pointer. A return belongs to the nearest call that awaits its
 * address. Any other way out of a function is judged by the function that it leads to.
 */
#include "pipeline/calls/stack.h"

#define NOT_OPEN SIZE_MAX

enum {
    DEEPEST_CALLS = 1 << 16, /* then all are ended, as at a gap */
    SEARCHED_CALLS = 4096,   /* from the top; a stray branch must not cost the whole depth */
    STUB_BYTES = 12,         /* before the jump, in an entry of a linkage table */
    SYSCALL_BYTES = 4,       /* at most; a system call that is restarted runs again */
};

static const struct code_spot *spot_at(const struct call_stack *stack, uint64_t address)
{
    return spot_of(stack->context->callees, stack->thread.pid, stack->time, address);
}

static void need_memory(struct call_stack *stack, bool was_there)
{
    if (UNLIKELY(!was_there && !stack->context->has_failed)) {
        error_set_memory(stack->context->error);
        stack->context->has_failed = true;
    }
}

static void enter(struct call_stack *stack, struct open_call call, enum call_manner manner)
{
    stack->context->steps++;
    need_memory(stack,
                VEC_PUSH(&stack->open, call) && log_step(&stack->log, call.callee, false, manner));
}

static struct open_call call_of(const struct code_spot *spot, uint64_t returns_to)
{
    return (struct open_call){spot->start,  spot->size,    spot->address, returns_to,
                              spot->callee, OPEN_FUNCTION, spot->role};
}

void stack_enter_pause(struct call_stack *stack, enum pause_cause cause, uint64_t returns_to)
{
    bool is_kernel = cause == PAUSE_SYSTEM_CALL || cause == PAUSE_INTERRUPT;
    enter(stack,
          (struct open_call){.returns_to = returns_to,
                             .callee = stack->context->pauses[cause],
                             .kind = is_kernel ? OPEN_KERNEL : OPEN_PAUSE},
          MANNER_PLAIN);
}

/* Leaves `depth` calls open. */
static void leave_to(struct call_stack *stack, size_t depth, enum call_manner manner)
{
    while (stack->open.count > depth) {
        const struct open_call *call = &stack->open.items[--stack->open.count];
        stack->context->steps++;
        need_memory(stack, log_step(&stack->log, call->callee, true,
                                    call->kind == OPEN_FUNCTION ? manner : MANNER_PLAIN));
    }
}

void stack_enter_gap(struct call_stack *stack, uint32_t callee)
{
    enter(stack, (struct open_call){.callee = callee, .kind = OPEN_PAUSE}, MANNER_PLAIN);
}

void stack_enter_unseen(struct call_stack *stack, uint64_t address)
{
    enter(stack, call_of(spot_at(stack, address), 0), MANNER_UNSEEN);
}

void stack_leave(struct call_stack *stack, enum call_manner manner)
{
    leave_to(stack, stack->open.count - !!stack->open.count, manner);
}

void stack_end_stretch(struct call_stack *stack, enum call_manner manner)
{
    struct stack_context *context = stack->context;
    leave_to(stack, 0, manner);
    if (!context->has_failed)
        context->has_failed = !log_end_stretch(&stack->log, context->store, context->error);
}

static size_t search_floor(const struct call_stack *stack)
{
    return stack->open.count - min_u64(stack->open.count, SEARCHED_CALLS);
}

static size_t find_return(const struct call_stack *stack, uint64_t address)
{
    for (size_t at = stack->open.count, floor = search_floor(stack); address && at-- > floor;)
        if (stack->open.items[at].returns_to == address)
            return at;
    return NOT_OPEN;
}

static size_t find_function(const struct call_stack *stack, const struct code_spot *spot)
{
    for (size_t at = stack->open.count, floor = search_floor(stack); at-- > floor;)
        if (callees_are_same(stack->context->callees, stack->open.items[at].callee, spot->callee))
            return at;
    return NOT_OPEN;
}

static size_t find_kernel_entry(const struct call_stack *stack)
{
    for (size_t at = stack->open.count, floor = search_floor(stack); at-- > floor;)
        if (stack->open.items[at].kind == OPEN_KERNEL)
            return at;
    return NOT_OPEN;
}

bool stack_awaits(const struct call_stack *stack, uint64_t address)
{
    return find_return(stack, address) != NOT_OPEN;
}

bool stack_return_to(struct call_stack *stack, uint64_t address)
{
    size_t at = find_return(stack, address);
    if (at == NOT_OPEN)
        return false;
    if (UNLIKELY(at + 1 < stack->open.count))
        leave_to(stack, at + 1, is_paused(stack) ? MANNER_UNSEEN : MANNER_UNWOUND);
    leave_to(stack, at, MANNER_PLAIN);
    return true;
}

static void run_in(struct open_call *call, const struct code_spot *spot)
{
    call->start = spot->start;
    call->size = spot->size;
}

static bool unwind_to(struct call_stack *stack, const struct code_spot *spot)
{
    size_t at = find_function(stack, spot);
    if (at == NOT_OPEN)
        return false;
    leave_to(stack, at + 1, is_paused(stack) ? MANNER_UNSEEN : MANNER_UNWOUND);
    run_in(top_of(stack), spot);
    return true;
}

void stack_abandon(struct call_stack *stack, uint64_t address, enum call_manner manner)
{
    size_t at =
        machine_is_kernel_address(machine_of(stack), address) ? find_kernel_entry(stack) : NOT_OPEN;
    if (at == NOT_OPEN)
        stack_end_stretch(stack, manner);
    else
        leave_to(stack, at + 1, manner);
}

static void start_afresh(struct call_stack *stack, const struct code_spot *spot,
                         enum call_manner manner)
{
    stack_abandon(stack, spot->address, manner);
    enter(stack, call_of(spot, 0), MANNER_UNSEEN);
}

static bool is_entry(const struct code_spot *spot)
{
    return spot->size && spot->address == spot->start && spot->role != ROLE_COLD_PART;
}

static bool jumps_indirectly(const struct call_stack *stack, uint64_t from)
{
    return is_indirect_jump(stack->context->callees, stack->thread.pid, stack->time, from);
}

static bool is_stub(const struct call_stack *stack, uint64_t from)
{
    const struct open_call *top = top_of(stack);
    return top->role == ROLE_STUB ||
           (top->role == ROLE_UNNAMED && from - top->entry <= STUB_BYTES &&
            jumps_indirectly(stack, from));
}

/* The function takes the place of the top one, which vanishes if it was only a stub. */
static void hand_on(struct call_stack *stack, uint64_t from, const struct code_spot *spot)
{
    struct open_call *top = top_of(stack), next = call_of(spot, top->returns_to);
    struct call_step *last = log_last_entry(&stack->log);
    if (is_stub(stack, from) && last) {
        last->callee = next.callee;
        *top = next;
        return;
    }
    stack_leave(stack, MANNER_TAIL_CALL);
    enter(stack, next, MANNER_TAIL_CALL);
}

/* From the top function, other than by a call or the awaited return. */
static void jump(struct call_stack *stack, uint64_t from, uint64_t to)
{
    struct open_call *top = top_of(stack);
    if (to - top->start < top->size)
        return;
    const struct code_spot *spot = spot_at(stack, to);
    const struct callees *callees = stack->context->callees;
    if (spot->role == ROLE_RETURN_THUNK) {
        run_in(top, spot);
    } else if (top->role == ROLE_STACK_SWITCH && jumps_indirectly(stack, from)) {
        start_afresh(stack, spot, MANNER_UNWOUND);
    } else if (is_entry(spot) || (is_stub(stack, from) && spot->size)) {
        hand_on(stack, from, spot);
    } else if (to == top->returns_to && jumps_indirectly(stack, from)) {
        stack_leave(stack, MANNER_PLAIN);
    } else if (!spot->size && !top->size &&
               callee_at(callees, spot->callee)->binary ==
                   callee_at(callees, top->callee)->binary) {
        return; /* nothing says where functions end here */
    } else if (!unwind_to(stack, spot)) {
        /* Assembly code jumps into the middle of its neighbours, but not through a register. */
        if (spot->size && jumps_indirectly(stack, from))
            start_afresh(stack, spot, MANNER_UNWOUND);
        else
            hand_on(stack, from, spot);
    }
}

static bool has_run_other_program(const struct call_stack *stack, uint64_t address, uint64_t since)
{
    struct memory_span before, after;
    machine_span(machine_of(stack), stack->thread.pid, since, address, &before);
    machine_span(machine_of(stack), stack->thread.pid, stack->time, address, &after);
    return before.memory != after.memory;
}

void stack_resume(struct call_stack *stack, uint64_t address, uint64_t since)
{
    const struct open_call *top = top_of(stack);
    bool is_restart = top && top->kind == OPEN_KERNEL && top->returns_to - address <= SYSCALL_BYTES;
    if (stack_return_to(stack, is_restart ? top->returns_to : address))
        return;
    const struct code_spot *spot = spot_at(stack, address);
    bool has_callers = stack->open.count > 1 &&
                       !(top->returns_to && has_run_other_program(stack, top->returns_to, since));
    /* A signal handler, or a callback from code that is not traced. */
    if (has_callers && is_entry(spot))
        enter(stack, call_of(spot, 0), MANNER_PLAIN);
    else if (has_callers && !spot->size && !stack->open.items[stack->open.count - 2].size)
        stack_leave(stack, MANNER_PLAIN);
    else if (!has_callers || !unwind_to(stack, spot))
        start_afresh(stack, spot, MANNER_UNSEEN);
}

/* The top call was not seen to begin, and now shows who made it. */
static void reveal_caller(struct call_stack *stack, const struct code_spot *spot)
{
    stack_leave(stack, MANNER_PLAIN);
    if (stack->log.revealed_callers.count == DEEPEST_CALLS)
        stack_end_stretch(stack, MANNER_UNSEEN);
    else if (!stack->open.count) {
        need_memory(stack, VEC_PUSH(&stack->log.revealed_callers, spot->callee) &&
                               VEC_PUSH(&stack->open, call_of(spot, 0)));
        return;
    }
    enter(stack, call_of(spot, 0), MANNER_UNSEEN);
}

static void take_return(struct call_stack *stack, const struct sample *branch, uint64_t since)
{
    uint64_t to = branch->address;
    size_t kernel_entry =
        branch->branch & (BRANCH_SYSCALL | BRANCH_INTERRUPT) ? find_kernel_entry(stack) : NOT_OPEN;
    if (kernel_entry != NOT_OPEN) {
        leave_to(stack, kernel_entry + 1, MANNER_PLAIN);
        if (to)
            stack_resume(stack, to, since);
        return;
    }
    const struct open_call *top = top_of(stack);
    bool is_called_back = !top->returns_to && stack->open.count > 1;
    if (!to || (is_called_back && (branch->branch & BRANCH_TRACE_END))) {
        stack_leave(stack, MANNER_PLAIN);
        return;
    }
    if (UNLIKELY(top->role == ROLE_STACK_SWITCH)) {
        start_afresh(stack, spot_at(stack, to), MANNER_UNWOUND);
        return;
    }
    if (LIKELY(top->returns_to || is_called_back) && stack_return_to(stack, to))
        return;
    const struct code_spot *spot = spot_at(stack, to);
    /* A retpoline jumps by returning. */
    if (top->role == ROLE_STUB)
        jump(stack, branch->ip, to);
    else if (!top->returns_to)
        reveal_caller(stack, spot);
    else if (is_entry(spot))
        hand_on(stack, branch->ip, spot);
    else if (!unwind_to(stack, spot))
        start_afresh(stack, spot, MANNER_UNWOUND);
}

static void take_call(struct call_stack *stack, const struct sample *branch)
{
    const struct open_call *top = top_of(stack);
    uint64_t to = branch->address, next = branch->ip + branch->insn_length;
    bool ends_trace = branch->branch & BRANCH_TRACE_END;
    if (branch->branch & (BRANCH_SYSCALL | BRANCH_INTERRUPT | BRANCH_ASYNC)) {
        stack_enter_pause(
            stack, branch->branch & BRANCH_SYSCALL ? PAUSE_SYSTEM_CALL : PAUSE_INTERRUPT, next);
        if (to && !ends_trace)
            enter(stack, call_of(spot_at(stack, to), 0), MANNER_PLAIN);
    } else if (!to) {
        stack_enter_pause(stack, PAUSE_UNTRACED, next);
    } else if (to != next && !(top->role == ROLE_STUB && to - top->start < top->size)) {
        /* Those others only put an address on the stack. */
        enter(stack, call_of(spot_at(stack, to), next), MANNER_PLAIN);
    }
}

static void leave_trace(struct call_stack *stack, const struct sample *branch)
{
    const struct open_call *top = top_of(stack);
    /* A callback that hands on to untraced code will not be seen to return. */
    if (stack->open.count > 1 && top[-1].kind == OPEN_PAUSE && !top->returns_to &&
        (top->role == ROLE_STUB || top->entry == branch->address))
        stack_leave(stack, MANNER_UNSEEN);
    else
        stack_enter_pause(stack, PAUSE_UNTRACED, 0);
}

void stack_follow(struct call_stack *stack, const struct sample *branch, uint64_t since)
{
    uint64_t from = branch->ip;
    unsigned flags = branch->branch;
    if (!stack->open.count || is_paused(stack))
        stack_resume(stack, from, since);
    if (!stack->open.count || is_paused(stack))
        stack_enter_unseen(stack, from);
    if (stack->context->has_failed)
        return;
    /* Code may run on into the next function. */
    const struct open_call *top = top_of(stack);
    if (UNLIKELY(from - top->start >= top->size) && top->size && branch->insn_length)
        jump(stack, 0, from);
    if (!stack->open.count || is_paused(stack))
        return;
    if (flags & (BRANCH_CALL | BRANCH_ASYNC))
        take_call(stack, branch);
    else if (flags & BRANCH_RETURN)
        take_return(stack, branch, since);
    else if (branch->address)
        jump(stack, from, branch->address);
    if ((flags & BRANCH_TRACE_END) && !is_paused(stack))
        leave_trace(stack, branch);
    if (UNLIKELY(stack->open.count >= DEEPEST_CALLS))
        stack_end_stretch(stack, MANNER_UNSEEN);
}
