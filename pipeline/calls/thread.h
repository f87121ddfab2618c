/* Takes a thread's samples to its stack: through time, context switches and gaps. */
#pragma once

#include "pipeline/calls/stack.h"

void thread_take_branch(struct call_stack *stack, const struct sample *branch);
void thread_take_error(struct call_stack *stack, const struct sample *error);
/* Ends all calls, and stores every step. */
void thread_finish(struct call_stack *stack);
void thread_free(struct call_stack *stack);

/* Most branches stay inside a function, and need only be counted. */
static inline bool thread_passes_over(struct call_stack *stack, const struct sample *sample)
{
    const unsigned plain = BRANCH_TAKEN | BRANCH_CONDITIONAL | BRANCH_IN_TX;
    if ((sample->branch & ~plain) || sample->time != stack->time || stack->gap ||
        !stack->open.count)
        return false;
    const struct open_call *top = &stack->open.items[stack->open.count - 1];
    bool stays = sample->address - top->start < top->size;
    stack->log.branches += stays;
    return stays;
}
