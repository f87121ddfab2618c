/* One thread's stack of calls, followed from its branches. */
#pragma once

#include "pipeline/calls/log.h"

enum pause_cause {
    PAUSE_SYSTEM_CALL,
    PAUSE_INTERRUPT,
    PAUSE_UNTRACED,
    PAUSE_OFF_CPU,
    PAUSE_CAUSES,
};

/* What all stacks share. */
struct stack_context {
    struct callees *callees;
    struct step_store *store;
    uint32_t pauses[PAUSE_CAUSES], discontinuity; /* as callees */
    uint64_t losses;                              /* so far, on any CPU */
    uint64_t steps;                               /* so far, in all threads */
    struct error *error;
    bool has_failed;
};

enum open_kind {
    OPEN_FUNCTION,
    OPEN_KERNEL, /* a system call or an interrupt; what the kernel runs lies above it */
    OPEN_PAUSE,  /* any other, and gaps */
};

struct open_call {
    uint64_t start, size; /* of the code that it runs in now; size is 0 if that is not known */
    uint64_t entry;       /* where it was entered */
    uint64_t returns_to;  /* 0 if its call was not seen */
    uint32_t callee;
    uint8_t kind, role;
};

struct call_stack {
    uint64_t owner; /* the key of a table */
    struct stack_context *context;
    struct traced_thread thread;
    struct step_log log;
    VEC(struct open_call) open;
    uint64_t time; /* of the sample in hand */
    uint32_t gap;  /* the callee that stands for an error, until the flow is seen again; or 0 */
    bool is_gap_in_code; /* that is missing; nothing was lost */
    uint64_t known_losses;
    uint32_t cpu;
    uint64_t next_switch; /* on that CPU; 0 if no record says that the thread has it */
};

static inline struct open_call *top_of(const struct call_stack *stack)
{
    return stack->open.count ? &stack->open.items[stack->open.count - 1] : NULL;
}

static inline bool is_paused(const struct call_stack *stack)
{
    return stack->open.count && top_of(stack)->kind != OPEN_FUNCTION;
}

static inline struct machine *machine_of(const struct call_stack *stack)
{
    return stack->context->callees->machine;
}

/* A branch, other than the trace's beginning. The thread's branch before was at the time `since`.
 */
void stack_follow(struct call_stack *stack, const struct sample *branch, uint64_t since);
/* The flow goes on at `address`, at the start or after a pause that began at the time `since`. */
void stack_resume(struct call_stack *stack, uint64_t address, uint64_t since);

/* `returns_to` may be 0. */
void stack_enter_pause(struct call_stack *stack, enum pause_cause cause, uint64_t returns_to);
void stack_enter_gap(struct call_stack *stack, uint32_t callee);
/* The function around `address`, whose call was not seen. */
void stack_enter_unseen(struct call_stack *stack, uint64_t address);
/* The top call, if there is one. */
void stack_leave(struct call_stack *stack, enum call_manner manner);
/* Whether an open call returns to `address`. The second also leaves it, and all above it. */
bool stack_awaits(const struct call_stack *stack, uint64_t address);
bool stack_return_to(struct call_stack *stack, uint64_t address);
/* Leaves all calls; what follows has nothing to do with them. */
void stack_end_stretch(struct call_stack *stack, enum call_manner manner);
/* The same before going on at `address`, but if that is in the kernel, user code's calls stay. */
void stack_abandon(struct call_stack *stack, uint64_t address, enum call_manner manner);
