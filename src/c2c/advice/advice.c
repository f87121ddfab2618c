#include "c2c/advice/advice.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "c2c/advice/declare.h"

enum {
    MOST_NAMES = 4,
};

/* Starts a sentence. */
static struct buffer *next(struct buffer *text)
{
    if (text->size)
        buffer_puts(text, " ");
    return text;
}

static void append_list(struct buffer *text, const char *const *names, size_t count)
{
    size_t listed = min_u64(count, MOST_NAMES);
    for (size_t i = 0; i < listed; i++)
        buffer_printf(text, "%s%s", !i ? "" : i + 1 == count ? " and " : ", ", names[i]);
    if (count > listed)
        buffer_printf(text, " and %zu more", count - listed);
}

static void append_type(struct buffer *text, const struct relayout *relayout)
{
    const struct type_layout *type = relayout->type;
    const char *pattern = relayout->example->pattern;
    const char *member = pattern ? strrchr(pattern, '.') : NULL;
    if (type->name)
        buffer_puts(text, type->name);
    else if (member)
        buffer_printf(text, "the unnamed struct of %.*s", (int)(member - pattern), pattern);
    else
        buffer_puts(text, "the unnamed struct");
    if (type->declared_at)
        buffer_printf(text, " (%s)", type->declared_at);
}

static void say_how_to_allocate(const struct data_name *data, uint32_t line_size,
                                struct buffer *text)
{
    bool is_certain = data->kind == OBJECT_HEAP || data->allocated_at;
    /* That is a large block, or a thread's stack. */
    bool is_possible = data->kind == OBJECT_MAPPING && text_compare(data->object, "//anon") == 0;
    if (!(is_certain || is_possible) || data->language == LANGUAGE_RUST ||
        data->language == LANGUAGE_GO)
        return;
    if (!data->allocated_at && strstr(buffer_text(text), "he allocation must"))
        return;
    buffer_puts(next(text), is_certain ? "The allocation" : "If it is on the heap, the allocation");
    if (data->allocated_at)
        buffer_printf(text, " at %s", data->allocated_at);
    if (data->language == LANGUAGE_CXX)
        buffer_puts(text, " must honour that: new and std::vector do from C++17, malloc does not.");
    else
        buffer_printf(text,
                      " must be aligned too: use aligned_alloc(%u, size), which unlike calloc does "
                      "not clear it.",
                      line_size);
}

/* The contended members that share one new line. */
static void append_group(struct buffer *text, const struct relayout *relayout, uint32_t group)
{
    const char *names[MOST_NAMES] = {0};
    size_t count = 0;
    VEC_EACH (placed, &relayout->members) {
        const struct type_member *member = placed->member;
        if (!placed->is_contended || placed->group != group)
            continue;
        if (count < MOST_NAMES)
            names[count] = !member->declaration ? "the virtual table pointer"
                           : member->name       ? member->name
                                                : "an unnamed member";
        count++;
    }
    append_list(text, names, count);
}

static void say_members(const struct relayout *relayout, struct buffer *text)
{
    buffer_puts(next(text), "In ");
    append_type(text, relayout);
    uint32_t listed = 0;
    for (uint32_t group = 0; group < relayout->group_count; group++) {
        size_t start = text->size;
        buffer_puts(text, !listed ? ", separate " : listed == 1 ? " from " : ", and from ");
        size_t names = text->size;
        append_group(text, relayout, group);
        if (text->size == names)
            buffer_truncate(text, start);
        else
            listed++;
    }
}

static void say_relayout(const struct relayout *relayout, uint32_t line_size, struct buffer *text)
{
    if (relayout->group_count > 1) {
        say_members(relayout, text);
    } else {
        bool has_many = relayout->has_rival_instances;
        buffer_puts(next(text), !has_many              ? "Give "
                                : relayout->type->name ? "Give each "
                                                       : "Give each object of ");
        append_type(text, relayout);
        buffer_printf(text, " its own line by aligning it to %u bytes", line_size);
    }
    const char *measure = relayout->has_rival_instances ? "stride" : "size";
    if (relayout->size == relayout->type->size)
        buffer_printf(text, "; its %s stays %" PRIu64 " bytes.", measure, relayout->size);
    else
        buffer_printf(text, "; its %s goes from %" PRIu64 " to %" PRIu64 " bytes.", measure,
                      relayout->type->size, relayout->size);
    if (relayout->spares_unwatched)
        buffer_puts(next(text),
                    "Members that lay on other lines stay apart, as they may be busy too.");
    if (relayout->is_reordered)
        buffer_puts(next(text), "Members change places, so check their initialisers.");
    if (relayout->example->language == LANGUAGE_CXX)
        buffer_puts(next(text), "Only the data members are shown: keep the rest of the class.");
    say_how_to_allocate(relayout->example, line_size, text);
}

static uint64_t isolated_size(const struct isolation *isolation)
{
    const struct data_name *data = isolation->example;
    if (isolation->kind == ISOLATE_ROWS)
        return data->row.size;
    if (isolation->kind == ISOLATE_VALUES || isolation->kind == ISOLATE_LOCAL)
        return data->field_extent.size;
    return isolation->kind == ISOLATE_ELEMENTS ? data->element.size : data->bounds.size;
}

static bool is_lock(const struct data_name *data)
{
    const char *type = data->field_type;
    return data->is_primitive && type &&
           (strcasestr(type, "mutex") || strcasestr(type, "lock") || strcasestr(type, "latch"));
}

static void say_blocks(const struct data_name *data, uint32_t line_size, struct buffer *text)
{
    uint64_t size = data->bounds.size;
    buffer_printf(next(text), "Keep the %" PRIu64 "-byte blocks from %s apart: ", size,
                  data->allocated_at);
    if (data->language == LANGUAGE_RUST)
        buffer_printf(text, "give what they hold #[repr(align(%u))].", line_size);
    else if (data->language == LANGUAGE_CXX)
        buffer_printf(text, "give what they hold alignas(%u).", line_size);
    else
        buffer_printf(text,
                      "allocate them with aligned_alloc(%u, %" PRIu64
                      "), which unlike calloc does not clear them.",
                      line_size, align_up(size, line_size));
}

static void say_isolation(const struct isolation *isolation, uint32_t line_size,
                          struct buffer *text)
{
    const struct data_name *data = isolation->example;
    uint64_t size = isolated_size(isolation), padded = align_up(size, line_size);
    const char *ending = is_lock(data) ? "." : ", or work on a local and store once.";
    if (isolation->kind == ISOLATE_ELEMENTS) {
        const char *array = data->array ? data->array : data->pattern;
        buffer_printf(next(text),
                      "Give each element of %s its own line, a stride of %" PRIu64
                      " bytes instead of %" PRIu64 "%s",
                      array ? array : "the array", padded, size, ending);
        if (data->array && text_ends_with(data->array, "[]"))
            buffer_puts(next(text),
                        "It takes less room to give each thread a row, and pad the rows.");
        say_how_to_allocate(data, line_size, text);
    } else if (isolation->kind == ISOLATE_ROWS) {
        buffer_printf(next(text),
                      "Start each row of %.*s on its own line, a stride of %" PRIu64
                      " bytes instead of %" PRIu64 ".",
                      (int)strlen(data->array) - 2, data->array, padded, size);
        say_how_to_allocate(data, line_size, text);
    } else if (isolation->kind == ISOLATE_VALUES) {
        buffer_printf(next(text),
                      "Give each %s its own line, by padding it from %" PRIu64 " to %" PRIu64
                      " bytes where it is declared or allocated%s",
                      data->pattern, size, padded, ending);
        say_how_to_allocate(data, line_size, text);
        if (data->kind == OBJECT_HEAP && !data->allocated_at)
            buffer_puts(next(text), "--heap shows where it is made.");
    } else if (isolation->kind == ISOLATE_BLOCKS) {
        say_blocks(data, line_size, text);
    }
}

static void say_variables(const struct remedy *remedy, struct buffer *text)
{
    const char *names[MOST_EDITS] = {0};
    size_t count = 0;
    for (size_t i = 0; i < remedy->isolation_count; i++) {
        const struct isolation *isolation = &remedy->isolations[i];
        if (isolation->kind == ISOLATE_VARIABLE)
            names[count++] = isolation->example->object;
        else if (isolation->kind == ISOLATE_LOCAL)
            names[count++] = isolation->example->pattern;
    }
    if (!count)
        return;
    buffer_puts(next(text), "Align ");
    append_list(text, names, count);
    buffer_printf(text,
                  " to %u bytes, so that %s one line. Keep the rest of %s, such as static and "
                  "initial values.",
                  remedy->line_size,
                  count > 1 ? "they cannot be packed into" : "it and its neighbour cannot share",
                  count > 1 ? "their definitions" : "its definition");
}

static void append_access(struct buffer *text, const struct access *access)
{
    const char *function = code_label(access_own_code(access));
    if (access->data->field)
        buffer_puts(text, access->data->field);
    else
        buffer_printf(text, "the data at offset %u", access->offset);
    if (function && !(access->data->field && strstr(access->data->field, function)))
        buffer_printf(text, " (in %s)", function);
}

/* Java's agents write "Lapp/Main;::run" or "void app.Main.run(int)"; V8 and .NET write neither. */
static bool is_java(const struct code_name *code)
{
    const char *symbol = code->symbol;
    if (!code->is_jit || !symbol)
        return false;
    if (symbol[0] == 'L' && strchr(symbol, ';'))
        return true;
    return !strchr(symbol, ':') && strchr(symbol, '.') && strchr(symbol, '(');
}

static void say_without_types(const struct remedy *remedy, struct buffer *text)
{
    if (!remedy->worst[0] || remedy->worst[0] == remedy->worst[1])
        return;
    const struct data_name *first = remedy->worst[0]->data, *second = remedy->worst[1]->data;
    if (first->is_primitive && second->is_primitive && first->field_type &&
        first->kind != OBJECT_GLOBAL && text_compare(first->field_type, second->field_type) == 0) {
        buffer_printf(next(text),
                      "Neighbours of type %s share lines: pad and align each to %u bytes.",
                      first->field_type, remedy->line_size);
        return;
    }
    buffer_puts(next(text), "Move ");
    append_access(text, remedy->worst[0]);
    buffer_puts(text, " and ");
    append_access(text, remedy->worst[1]);
    buffer_printf(text, " at least %u bytes apart.", remedy->line_size);
    if (is_java(remedy->worst[0]->code))
        buffer_puts(next(text), "In Java, mark the fields @Contended and run with "
                                "-XX:-RestrictContended, or put padding fields between them.");
    else if (remedy->worst[0]->code->is_jit)
        buffer_puts(next(text), "Leave unused elements or fields between them.");
    else if (first->kind == OBJECT_HEAP && !first->allocated_at && remedy->worst[0]->code->source)
        buffer_puts(next(text), "--heap shows where the data is allocated.");
}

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
    buffer_puts(next(text), count ? "Padding will not help " : "Padding will not help");
    append_list(text, names, count);
    if (!count && finding->verdict == VERDICT_MIXED)
        buffer_puts(text, " the rest");
    buffer_puts(text, ": the threads use the same bytes.");
    if (has_count)
        buffer_puts(next(text), "Every copy of the pointer writes the count: pass a reference "
                                "instead, or copy it once for each thread.");
    else if (has_lock)
        buffer_puts(next(text), "Shard what the lock guards, or take it less often by batching.");
    else if (several_writers && !has_readers)
        buffer_puts(next(text), "Shard it into a padded copy for each thread and combine them when "
                                "reading, or batch the updates. If a store often changes nothing, "
                                "test before writing.");
    else
        buffer_puts(next(text), "Write less often: test before writing, or batch the updates. "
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
    buffer_puts(next(text), "Expect some true sharing of ");
    append_list(text, names, count);
    buffer_puts(text, " to remain.");
}

static void propose(const struct remedy *remedy, struct buffer *text, struct buffer *code,
                    struct advice *advice)
{
    uint64_t extra = 0;
    for (size_t i = 0; i < remedy->relayout_count; i++) {
        const struct relayout *relayout = &remedy->relayouts[i];
        say_relayout(relayout, remedy->line_size, text);
        declare_relayout(relayout, remedy->line_size, code);
        extra += relayout->size - min_u64(relayout->size, relayout->type->size);
    }
    say_variables(remedy, text);
    for (size_t i = 0; i < remedy->isolation_count; i++) {
        uint64_t size = isolated_size(&remedy->isolations[i]);
        say_isolation(&remedy->isolations[i], remedy->line_size, text);
        declare_isolation(&remedy->isolations[i], remedy->line_size, code);
        extra += align_up(size, remedy->line_size) - size;
    }
    advice->extra_bytes = (int64_t)min_u64(extra, INT64_MAX);
    if (code->size)
        buffer_truncate(code, code->size - 1);
}

static void say_how_to_get_names(const struct finding *finding, struct buffer *text)
{
    const struct code_name *code =
        finding->fields.count ? access_own_code(finding->fields.items[0].example) : NULL;
    if (code && code->is_stripped && code->binary && !finding->fields.items[0].example->data->owner)
        buffer_printf(next(text),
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
        say_without_types(&remedy, text);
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
        buffer_puts(next(&text), "Plain stores stall the code that follows them, so this can cost "
                                 "far more than its share.");
    if (finding->only_hyperthreads)
        buffer_puts(next(&text), "Here the threads shared one core, which is cheap; on separate "
                                 "cores this costs far more.");
    say_how_to_get_names(finding, &text);
    advice->summary = arena_strdup(arena, buffer_text(&text));
    advice->code = code.size ? arena_strdup(arena, buffer_text(&code)) : NULL;
    ok = ok && !text.failed && !code.failed && advice->summary && (advice->code || !code.size);
    buffer_free(&text);
    buffer_free(&code);
    return ok;
}
