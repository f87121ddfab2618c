/* Replays a trace's branches, each to the stack of its thread. */
#include <stdlib.h>

#include "pipeline/calls/thread.h"

enum {
    MOST_WAITING_STEPS = 1 << 18, /* in all threads together */
};

struct tree_builder {
    struct sample_sink sink; /* first, so that the sink leads back here */
    struct stack_context context;
    struct table stacks;
    uint64_t swept_steps;
};

/* Every CPU has an idle task of its own, and all have the id 0. */
static inline uint64_t owner_of(const struct sample *sample)
{
    bool is_of_cpu = !sample->tid || sample->tid == UNKNOWN_ID;
    return (uint64_t)(is_of_cpu ? sample->cpu : UNKNOWN_ID) << 32 | sample->tid;
}

static struct call_stack *stack_of(struct tree_builder *builder, const struct sample *sample)
{
    bool added;
    uint64_t owner = owner_of(sample);
    struct call_stack *stack = table_insert(&builder->stacks, &owner, &added);
    if (stack && added) {
        stack->context = &builder->context;
        stack->thread = (struct traced_thread){
            .pid = sample->pid, .tid = sample->tid, .cpu = (uint32_t)(owner >> 32)};
        stack->log.pace = 1;
    }
    return stack;
}

/* Each thread keeps no more than its share of the room. */
static bool sweep(struct tree_builder *builder, struct error *error)
{
    for (size_t i = 0; i < builder->stacks.count; i++) {
        struct call_stack *stack = table_at(&builder->stacks, i);
        /* A flush before the next timestamp makes times rougher. */
        if (stack->log.waiting.capacity * builder->stacks.count <= MOST_WAITING_STEPS)
            continue;
        if (!log_flush(&stack->log, builder->context.store, error))
            return false;
        VEC_FREE(&stack->log.waiting);
    }
    builder->swept_steps = builder->context.steps;
    return true;
}

static bool take_samples(struct sample_sink *sink, const struct sample *samples, size_t count,
                         struct error *error)
{
    struct tree_builder *builder = (struct tree_builder *)sink;
    struct stack_context *context = &builder->context;
    struct call_stack *stack = NULL;
    /* Another core has just written them. */
    for (size_t at = 0; at < count * sizeof *samples; at += 64)
        __builtin_prefetch((const char *)samples + at);
    context->error = error;
    for (const struct sample *sample = samples; sample < samples + count; sample++) {
        if (sample->flags & SAMPLE_RECORDED)
            continue;
        if (UNLIKELY(!stack || stack->owner != owner_of(sample)) &&
            !(stack = stack_of(builder, sample)))
            return FAIL_MEMORY(error);
        if (UNLIKELY(sample->kind == SAMPLE_ERROR))
            thread_take_error(stack, sample);
        else if (thread_passes_over(stack, sample))
            continue;
        else
            thread_take_branch(stack, sample);
        if (UNLIKELY(context->has_failed))
            return false;
    }
    if (context->callees->out_of_memory)
        return FAIL_MEMORY(error);
    return context->steps - builder->swept_steps < MOST_WAITING_STEPS || sweep(builder, error);
}

static int order_stacks(const void *first, const void *second)
{
    const struct call_stack *a = *(struct call_stack *const *)first,
                            *b = *(struct call_stack *const *)second;
    int order = compare_u64(a->log.first_clock, b->log.first_clock);
    return order ? order : compare_u64(a->owner, b->owner);
}

static bool add_thread(struct call_tree *tree, struct call_stack *stack)
{
    struct traced_thread thread = stack->thread;
    thread.first_time = stack->log.first_clock;
    thread.last_time = stack->log.latest;
    thread.branches = stack->log.branches;
    thread.comm = machine_thread(tree->callees->machine, thread.tid, stack->time).comm;
    tree->has_time |= stack->log.clock != 0;
    if (!step_store_adopt(tree->store, &stack->log.blocks, &thread))
        return false;
    tree->first_time = tree->first_time ? tree->first_time : thread.first_time;
    tree->last_time = max_u64(tree->last_time, thread.last_time);
    tree->branches += thread.branches;
    tree->calls += thread.calls;
    tree->gaps += thread.gaps;
    return VEC_PUSH(&tree->threads, thread);
}

static bool add_threads(struct call_tree *tree, struct tree_builder *builder, struct error *error)
{
    VEC(struct call_stack *) stacks = {0};
    bool has_memory = true;
    builder->context.error = error;
    for (size_t i = 0; i < builder->stacks.count; i++) {
        struct call_stack *stack = table_at(&builder->stacks, i);
        thread_finish(stack);
        has_memory &= !stack->log.blocks.count || VEC_PUSH(&stacks, stack);
    }
    if (!builder->context.has_failed) {
        VEC_SORT(&stacks, order_stacks);
        VEC_EACH (stack, &stacks)
            has_memory = has_memory && add_thread(tree, *stack);
    }
    VEC_FREE(&stacks);
    return !builder->context.has_failed && (has_memory || FAIL_MEMORY(error));
}

static void name_pauses(struct stack_context *context)
{
    static const char *const names[PAUSE_CAUSES] = {"[system call]", "[interrupt]", "[not traced]",
                                                    "[off CPU]"};
    for (size_t i = 0; i < PAUSE_CAUSES; i++)
        context->pauses[i] = callee_named(context->callees, CALLEE_PAUSE, names[i]);
    context->discontinuity = callee_named(context->callees, CALLEE_GAP, "[gap: Trace is missing]");
}

static bool grow(struct call_tree *tree, struct recording *recording, struct error *error)
{
    struct tree_builder builder = {.sink = {.kinds = BIT(SAMPLE_BRANCH) | BIT(SAMPLE_ERROR),
                                            .deliver = take_samples,
                                            .ignores_records = true},
                                   .context = {.callees = tree->callees, .store = tree->store},
                                   .stacks = TABLE_OF(struct call_stack, uint64_t)};
    /* Of the user's options, only the choice of the clock holds. */
    struct itrace itrace = {.letters =
                                itrace_bit('b') | itrace_bit('e') |
                                (recording->itrace.letters & (itrace_bit('Z') | itrace_bit('T')))};
    name_pauses(&builder.context);
    bool ok = recording_replay_as(recording, &itrace, &builder.sink, error) &&
              add_threads(tree, &builder, error);
    tree->counts = builder.sink.counts;
    for (size_t i = 0; i < builder.stacks.count; i++)
        thread_free(table_at(&builder.stacks, i));
    table_free(&builder.stacks);
    return ok;
}

struct call_tree *call_tree_build(struct recording *recording, struct error *error)
{
    struct call_tree *tree = calloc(1, sizeof *tree);
    if (!tree || !(tree->callees = callees_create(recording->machine)))
        error_set_memory(error);
    else if ((tree->store = step_store_create(tree->callees, error)) &&
             grow(tree, recording, error))
        return tree;
    call_tree_destroy(tree);
    return NULL;
}

void call_tree_destroy(struct call_tree *tree)
{
    if (!tree)
        return;
    step_store_destroy(tree->store);
    callees_destroy(tree->callees);
    VEC_FREE(&tree->threads);
    free(tree);
}
