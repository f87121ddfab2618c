/*
 * The depth here is perf's, which knows only calls and the addresses that they return to. The call
 * tree knows functions too, and so differs after a longjmp or a gap.
 */
#include "base/limits.h"
#include "report/script/state.h"
#include "synth/flow/flow.h"

enum {
    INDENT_STEP = 4,
    COLUMN_STEP = 32,
    MOST_SLACK = 52,
    DEEPEST_INDENT = 4 * LIMIT_CALL_DEPTH, /* then it starts again at the margin */
};

struct awaited_return {
    uint64_t address;
    bool left_trace;
};

struct return_stack {
    uint64_t owner;
    VEC(struct awaited_return) returns;
    bool has_interrupt; /* the latest branch was one */
};

bool call_indent_start(struct script *script, struct error *error)
{
    struct call_indent *indent = &script->call_indent;
    struct recording *recording = script->recording;
    struct itrace itrace = recording->itrace;
    for (size_t i = 0; i < recording->events.count; i++)
        indent->is_active |=
            script->styles[i].is_branch && (script->styles[i].fields & FIELD_CALLINDENT);
    indent->stacks = TABLE_OF(struct return_stack, uint64_t);
    indent->shown = UINT16_MAX;
    if (!indent->is_active || !recording_traces_flow(recording))
        return true;
    indent->shown = flow_branch_filter(&itrace);
    indent->to_skip = itrace.skip;
    if (indent->shown != UINT16_MAX)
        itrace.letters |= itrace_bit('c') | itrace_bit('r');
    itrace.skip = 0;
    return recording_set_itrace(recording, &itrace, error);
}

static void return_to(struct return_stack *stack, uint64_t address)
{
    for (size_t depth = stack->returns.count; depth--;) {
        if (stack->returns.items[depth].address == address) {
            stack->returns.count = depth;
            return;
        }
    }
}

/* Where code is missing, a trace shows interrupts, and nothing of their handlers or returns. */
static void drop_unseen_interrupt(struct return_stack *stack, unsigned flags)
{
    if (stack->has_interrupt && stack->returns.count &&
        (flags & (BRANCH_ASYNC | BRANCH_TRACE_BEGIN | BRANCH_TRACE_END)))
        stack->returns.count--;
    stack->has_interrupt = (flags & BRANCH_ASYNC) && !(flags & BRANCH_TRACE_END);
}

static bool follow_branch(struct call_indent *indent, const struct sample *sample)
{
    /* Every CPU has an idle task of its own, and all have the id 0. */
    uint64_t owner = sample->tid ? sample->tid : BIT(32) | sample->cpu;
    struct return_stack *stack = table_insert(&indent->stacks, &owner, NULL);
    if (!stack)
        return false;
    struct awaited_return awaited = {sample->ip + sample->insn_length,
                                     sample->branch & BRANCH_TRACE_END};
    drop_unseen_interrupt(stack, sample->branch);
    if (sample->branch & BRANCH_CALL) {
        stack->returns.count %= DEEPEST_INDENT;
        if (sample->address && sample->address != awaited.address &&
            !VEC_PUSH(&stack->returns, awaited))
            return false;
    } else if (sample->branch & BRANCH_TRACE_BEGIN) {
        return_to(stack, sample->address);
        while (stack->returns.count && stack->returns.items[stack->returns.count - 1].left_trace)
            stack->returns.count--;
    } else if ((sample->branch & BRANCH_RETURN) && sample->ip) {
        return_to(stack, sample->address);
    }
    indent->depth = stack->returns.count + !!(sample->branch & BRANCH_RETURN);
    return true;
}

bool call_indent_follow(struct script *script, const struct sample *sample)
{
    struct call_indent *indent = &script->call_indent;
    if (sample->kind == SAMPLE_ERROR || (sample->flags & SAMPLE_RECORDED)) {
        indent->depth = 0;
        return true;
    }
    if (sample->kind == SAMPLE_BRANCH) {
        script->out_of_memory |= !follow_branch(indent, sample);
        if (!(sample->branch & indent->shown))
            return false;
    }
    if (!indent->to_skip)
        return true;
    indent->to_skip--;
    return false;
}

/* Returns the columns that it took. */
static size_t print_function(struct script *script, const struct sample *sample, uint64_t address)
{
    struct label name = place_of(script, sample, address)->symbol;
    size_t margin = INDENT_STEP * script->call_indent.depth;
    print_spaces(script->out, margin);
    if (!name.text) {
        print_wide_hex(script->out, address);
        return margin + 16;
    }
    print_bytes(script->out, name.text, name.size);
    return margin + name.size;
}

void print_call_indent(struct script *script, const struct sample *sample, uint64_t fields)
{
    size_t *column = &script->call_indent.column;
    if ((fields & FIELD_DSO) && !(fields & (FIELD_IP | FIELD_ADDR))) {
        const char *binary = place_of(script, sample, sample->ip)->binary.text;
        print_format(script->out, script->options->pads_binaries ? "(%-49.49s )\t" : "(%s)\t",
                     binary ? binary : "[unknown]");
    }
    uint64_t address = sample->branch & (BRANCH_CALL | BRANCH_TRACE_BEGIN)   ? sample->address
                       : sample->branch & (BRANCH_RETURN | BRANCH_TRACE_END) ? sample->ip
                                                                             : 0;
    size_t size = address ? print_function(script, sample, address) : 0;
    if (size > *column || (size && size + MOST_SLACK < *column))
        *column = align_up(size + INDENT_STEP, COLUMN_STEP);
    print_spaces(script->out, *column - size);
}

void call_indent_free(struct call_indent *indent)
{
    for (size_t i = 0; i < indent->stacks.count; i++)
        VEC_FREE(&((struct return_stack *)table_at(&indent->stacks, i))->returns);
    table_free(&indent->stacks);
}
