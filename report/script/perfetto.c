/* The call tree as trace-event JSON: a "B" event where each call begins, and an "E" at its end. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "pipeline/calls/tree.h"
#include "report/script/state.h"

enum {
    NS_PER_BRANCH = 1000,       /* in a trace without time */
    FIRST_MADE_UP_ID = 1 << 30, /* beyond every real one */
};

struct event_writer {
    struct script *script;
    struct call_tree *tree;
    struct label *names; /* of the callees, made on first use */
    bool has_events;
    size_t thread;
    char ids[64];       /* how the thread's events end */
    uint64_t next_time; /* the earliest for the next event */
    VEC(struct call_step) open;
};

static void start_event(struct event_writer *writer, const char *start)
{
    print_text(writer->script->out, writer->has_events ? ",\n" : "\n");
    print_text(writer->script->out, start);
    writer->has_events = true;
}

static const char *category_of(const struct callee *callee, const struct call_step *step)
{
    if (callee->kind != CALLEE_FUNCTION)
        return callee->kind == CALLEE_GAP ? "gap" : "pause";
    return step->manner == MANNER_TAIL_CALL ? "tail-call"
           : step->manner == MANNER_UNSEEN  ? "begun-earlier"
                                            : "call";
}

static void put_event(struct event_writer *writer, const struct call_step *step, bool ends,
                      uint64_t time)
{
    struct printer *out = writer->script->out;
    const struct callee *callee = call_tree_callee(writer->tree, step->callee);
    struct label *name = &writer->names[step->callee];
    if (!name->text)
        *name = label_of(writer->script, callee->name);
    time = call_tree_elapsed(writer->tree, time) * (writer->tree->has_time ? 1 : NS_PER_BRANCH);
    /* Readers sort by time, and would have to guess the order of equal ones. */
    time = max_u64(time, writer->next_time);
    writer->next_time = time + 1;
    start_event(writer, ends ? "{\"ph\":\"E\",\"name\":" : "{\"ph\":\"B\",\"name\":");
    print_json_string(out, name->text);
    print_text(out, ",\"cat\":\"");
    print_text(out, category_of(callee, step));
    print_text(out, "\",\"ts\":");
    print_decimal(out, time / 1000, 0, ' ');
    print_char(out, '.');
    print_decimal(out, time % 1000, 3, '0');
    print_text(out, writer->ids);
}

static bool begin_call(struct event_writer *writer, struct call_step step, uint64_t time)
{
    put_event(writer, &step, false, time);
    return VEC_PUSH(&writer->open, step);
}

static void end_call(struct event_writer *writer, uint64_t time)
{
    if (writer->open.count)
        put_event(writer, &writer->open.items[--writer->open.count], true, time);
}

/* Those that are open just after the step, outermost first. False without memory. */
static bool begin_open_calls(struct event_writer *writer, uint64_t position, uint64_t time)
{
    struct call_tree *tree = writer->tree;
    VEC(uint64_t) calls = {0};
    bool ok = true;
    for (uint64_t call = call_tree_open_call(tree, writer->thread, position); ok && call != NO_STEP;
         call = call_tree_caller(tree, writer->thread, call))
        ok = VEC_PUSH(&calls, call);
    while (ok && calls.count)
        ok = begin_call(writer, call_tree_step(tree, writer->thread, calls.items[--calls.count]),
                        time);
    VEC_FREE(&calls);
    return ok;
}

/* Calls are cut at the range's ends. */
static bool put_range(struct event_writer *writer, struct time_range range, struct error *error)
{
    struct call_tree *tree = writer->tree;
    const struct traced_thread *thread = &tree->threads.items[writer->thread];
    uint64_t position = 0;
    if (range.first > call_tree_step(tree, writer->thread, 0).time) {
        position = call_tree_step_at(tree, writer->thread, range.first - 1);
        if (!begin_open_calls(writer, position++, range.first))
            return FAIL_MEMORY(error);
    }
    for (; position < thread->steps; position++) {
        struct call_step step = call_tree_step(tree, writer->thread, position);
        if (step.time > range.last)
            break;
        if (step.leaves)
            end_call(writer, step.time);
        else if (!begin_call(writer, step, step.time))
            return FAIL_MEMORY(error);
        if (writer->script->out->failure)
            return printer_check(writer->script->out, error);
    }
    while (writer->open.count)
        end_call(writer, range.last);
    return call_tree_check(tree, error);
}

static void put_name(struct event_writer *writer, const char *what, const char *name)
{
    start_event(writer, "{\"ph\":\"M\",\"name\":\"");
    print_format(writer->script->out, "%s_name\",\"args\":{\"name\":", what);
    print_json_string(writer->script->out, name);
    print_format(writer->script->out, "}%s", writer->ids);
}

static void name_thread(struct event_writer *writer, const struct traced_thread *thread)
{
    struct script *script = writer->script;
    bool is_known = thread->tid && thread->tid != UNKNOWN_ID;
    snprintf(writer->ids, sizeof writer->ids, ",\"pid\":%" PRIu32 ",\"tid\":%zu}",
             thread->pid == UNKNOWN_ID ? FIRST_MADE_UP_ID : thread->pid,
             is_known ? thread->tid : FIRST_MADE_UP_ID + writer->thread);
    const char *process =
        machine_thread(script->recording->machine, thread->pid, thread->last_time).comm;
    if (process)
        put_name(writer, "process", label_of(script, process).text);
    struct buffer name = {0};
    put_name(writer, "thread",
             is_known && thread->comm ? label_of(script, thread->comm).text
                                      : traced_thread_role(&name, thread));
    buffer_free(&name);
}

static int order_ranges(const void *a, const void *b)
{
    return compare_u64(((const struct time_range *)a)->first,
                       ((const struct time_range *)b)->first);
}

/* Sorts the filter's ranges and joins those that overlap. False without memory. */
static bool settle_ranges(struct filter *filter)
{
    size_t count = 0;
    VEC_SORT(&filter->times, order_ranges);
    VEC_EACH (range, &filter->times) {
        struct time_range *last = count ? &filter->times.items[count - 1] : NULL;
        if (last && range->first <= add_saturating(last->last, 1))
            last->last = max_u64(last->last, range->last);
        else
            filter->times.items[count++] = *range;
    }
    filter->times.count = count;
    return count || VEC_PUSH(&filter->times, (struct time_range){0, UINT64_MAX});
}

static bool put_threads(struct event_writer *writer, struct error *error)
{
    struct script *script = writer->script;
    VEC_EACH (thread, &writer->tree->threads) {
        bool is_named = false;
        writer->thread = (size_t)(thread - writer->tree->threads.items);
        writer->next_time = 0;
        VEC_EACH (range, &script->filter.times) {
            struct sample who = {.time = min_u64(thread->last_time, range->last),
                                 .pid = thread->pid,
                                 .tid = thread->tid};
            if (thread->first_time > range->last || !sample_filter_accepts(script, &who))
                continue;
            if (!is_named)
                name_thread(writer, thread);
            is_named = true;
            if (!put_range(writer, *range, error))
                return false;
        }
    }
    return true;
}

static bool put_tree(struct event_writer *writer, struct error *error)
{
    struct script *script = writer->script;
    const struct call_tree *tree = writer->tree;
    if (!tree->threads.count)
        return FAIL(error, ERROR_INPUT,
                    "%s: the trace holds no branches, so there are no calls to write; "
                    "'auxc2c dump' shows what it does hold",
                    script->recording->file->path);
    if (script->options->time && !tree->has_time)
        return FAIL(error, ERROR_USAGE,
                    "--time: the trace has no timestamps; leave the option out");
    writer->names = calloc(call_tree_callee_count(tree), sizeof *writer->names);
    if (!writer->names || !settle_ranges(&script->filter))
        return FAIL_MEMORY(error);
    print_format(script->out,
                 "{\"displayTimeUnit\":\"ns\",\"otherData\":{\"clock\":\"%s\",\"start\":\"%" PRIu64
                 ".%09" PRIu64 "\"},\"traceEvents\":[",
                 tree->has_time ? "time" : "branches", tree->first_time / 1000000000,
                 tree->first_time % 1000000000);
    if (!put_threads(writer, error))
        return false;
    print_text(script->out, "\n]}\n");
    if (!tree->has_time)
        warnings_add(&script->recording->warnings,
                     "The trace has no timestamps, so each branch is shown as a microsecond, and "
                     "every thread starts at 0.");
    recording_warn_of_losses(script->recording, &tree->counts);
    return (!script->out_of_memory || FAIL_MEMORY(error)) && printer_finish(script->out, error);
}

bool print_trace_events(struct script *script, struct error *error)
{
    if (!recording_traces_flow(script->recording))
        return FAIL(error, ERROR_INPUT,
                    "%s: --perfetto needs an Intel PT or CoreSight trace, and this recording has "
                    "none; record with --source pt or --source etm",
                    script->recording->file->path);
    struct event_writer writer = {.script = script,
                                  .tree = call_tree_build(script->recording, error)};
    bool ok = writer.tree && put_tree(&writer, error);
    VEC_FREE(&writer.open);
    free(writer.names);
    call_tree_destroy(writer.tree);
    return ok;
}
