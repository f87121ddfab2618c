#include "c2c/advice/advice.h"

#include <math.h>

#include "c2c/advice/phrases.h"
#include "c2c/advice/proposal.h"

static void say_true_sharing(const struct finding *finding, struct buffer *text)
{
    const char *names[MOST_NAMES] = {0};
    size_t count = 0;
    bool has_lock = false, has_count = false, has_readers = false, several_writers = false;
    VEC_EACH (field, &finding->fields) {
        if (!field->is_shared)
            continue;
        if (count < MOST_NAMES)
            names[count] = field->name;
        count++;
        has_lock |= is_lock(field->example->data);
        has_count |= field->example->data->is_reference_count;
        has_readers |= field->readers && field->loads > 2 * field->stores;
        several_writers |= field->writers > 1;
    }
    buffer_puts(next_sentence(text), count ? "Padding will not help " : "Padding will not help");
    append_list(text, names, count);
    if (!count && finding->verdict == VERDICT_MIXED)
        buffer_puts(text, " the rest");
    buffer_puts(text, ": the threads use the same bytes.");
    if (has_count)
        buffer_puts(next_sentence(text),
                    "Every copy of the pointer writes the count: pass a reference "
                    "instead, or copy it once for each thread.");
    else if (has_lock)
        buffer_puts(next_sentence(text),
                    "Shard what the lock guards, or take it less often by batching.");
    else if (several_writers && !has_readers)
        buffer_puts(next_sentence(text),
                    "Shard it into a padded copy for each thread and combine them when "
                    "reading, or batch the updates. If a store often changes nothing, "
                    "test before writing.");
    else
        buffer_puts(next_sentence(text),
                    "Write less often: test before writing, or batch the updates. "
                    "Readers can keep a private copy, or it can be sharded.");
}

static void say_what_remains(const struct finding *finding, struct buffer *text)
{
    const char *names[MOST_NAMES] = {0};
    size_t count = 0;
    VEC_EACH (field, &finding->fields) {
        if (field->is_shared && count < MOST_NAMES)
            names[count] = field->name;
        count += field->is_shared;
    }
    if (!count)
        return;
    buffer_puts(next_sentence(text), "Expect some true sharing of ");
    append_list(text, names, count);
    buffer_puts(text, " to remain.");
}

static void say_how_to_get_names(const struct finding *finding, struct buffer *text)
{
    const struct code_name *code =
        finding->fields.count ? access_own_code(finding->fields.items[0].example) : NULL;
    if (code && code->is_stripped && code->binary && !finding->fields.items[0].example->data->owner)
        buffer_printf(next_sentence(text),
                      "For names, %s needs debug information: install its debug package or set "
                      "DEBUGINFOD_URLS and report again, or build it with -g.",
                      code->binary);
}

/* Whether most of the writing is by stores that nothing in their own thread waits for. */
static bool stalls_late(const struct finding *finding)
{
    uint64_t stores = 0, unawaited = 0;
    VEC_EACH (line, &finding->lines) {
        VEC_EACH (thread, &(*line)->threads) {
            bool reads_back = false;
            for (size_t i = 0; i < COUNT_OF(thread->read.words); i++)
                reads_back |= (thread->read.words[i] & thread->written.words[i]) != 0;
            stores += thread->stores;
            unawaited += reads_back ? 0 : thread->stores;
        }
    }
    return 2 * unawaited > stores && 10 * finding->counts.of[COUNT_LOCKED] < stores;
}

/* Only time can bound time: latencies overlap each other, and a threshold hides most of them. */
static double bound_speedup(const struct analysis *analysis, const struct finding *finding,
                            double removed)
{
    if (analysis->share_basis != SHARE_OF_CPU_TIME || stalls_late(finding))
        return 0;
    /* The true share may lie a few standard errors above the sampled one. */
    double share = finding->share * removed;
    share += 3 * sqrt(fmax(share * (1 - share), 0) / (double)max_u64(analysis->ticks, 1));
    /* When next to nothing else was sampled, the samples set no limit. */
    return share < 0.995 ? 1 / (1 - share) : 0;
}

static bool advise_on_layout(const struct analysis *analysis, const struct finding *finding,
                             struct buffer *text, struct buffer *code, struct advice *advice)
{
    struct remedy remedy;
    bool ok = remedy_make(&remedy, finding, analysis->line_size);
    double removed = ok ? remedy_replay(&remedy, finding) : 0;
    bool has_edits = remedy.relayout_count || remedy.isolation_count;
    /* What padding leaves of mixed sharing is for the advice on true sharing. */
    bool is_futile = finding->verdict == VERDICT_MIXED && has_edits && removed < 0.2;
    if (removed > 0 && !is_futile) {
        propose(&remedy, text, code, advice);
        advice->removed_share = removed;
        advice->most_speedup = bound_speedup(analysis, finding, removed);
    } else if (ok && !is_futile) {
        propose_without_types(&remedy, text);
    }
    if (!text->size && !is_futile)
        buffer_printf(text, "Put the data that different threads use on separate %u-byte lines.",
                      analysis->line_size);
    remedy_free(&remedy);
    return ok;
}

bool advise(const struct analysis *analysis, const struct finding *finding, struct arena *arena,
            struct advice *advice)
{
    *advice = (struct advice){
        .extra_bytes = -1,
        .removed_share = -1,
        .most_speedup = bound_speedup(analysis, finding, 1),
    };
    struct buffer text = {0}, code = {0};
    bool ok = true;
    if (finding->verdict == VERDICT_FALSE_SHARING || finding->verdict == VERDICT_MIXED)
        ok = advise_on_layout(analysis, finding, &text, &code, advice);
    if (finding->verdict == VERDICT_FALSE_SHARING)
        say_what_remains(finding, &text);
    if (finding->verdict == VERDICT_TRUE_SHARING || finding->verdict == VERDICT_MIXED)
        say_true_sharing(finding, &text);
    if (finding->verdict == VERDICT_UNCLEAR)
        buffer_puts(&text, "The hardware saw contention, but only one side was sampled. Record for "
                           "longer, with stores, and with every process that shares this memory.");
    if (analysis->share_basis == SHARE_OF_CPU_TIME && stalls_late(finding))
        buffer_puts(next_sentence(&text),
                    "Plain stores stall the code that follows them, so this can cost "
                    "far more than its share.");
    if (finding->only_hyperthreads)
        buffer_puts(next_sentence(&text),
                    "Here the threads shared one core, which is cheap; on separate "
                    "cores this costs far more.");
    say_how_to_get_names(finding, &text);
    advice->summary = arena_strdup(arena, buffer_text(&text));
    advice->code = code.size ? arena_strdup(arena, buffer_text(&code)) : NULL;
    ok = ok && !text.failed && !code.failed && advice->summary && (advice->code || !code.size);
    buffer_free(&text);
    buffer_free(&code);
    return ok;
}
