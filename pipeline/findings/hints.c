#include "pipeline/findings/hints.h"

#include <inttypes.h>

enum {
    MOST_HINTS = 20,
    WIDEST_LINE = 128, /* of the machines in use */
};

static const char *label_of(struct builder *builder, const struct use *use, struct error *error)
{
    struct examination *exam = builder->exam;
    if (!exam->names.count && !examine_names(exam, error))
        return NULL;
    const char *field = name_of_use(exam, use)->pattern;
    field = field ? field : arena_printf(builder->arena, "0x%" PRIx64, use->row->key.address);
    if (!field)
        error_set_memory(error);
    return field;
}

static bool add_hint(struct hint_finder *finder, struct hint hint, struct error *error)
{
    return (hint.name && hint.text && VEC_PUSH(&finder->hints, hint)) || FAIL_MEMORY(error);
}

static bool consider_split_atomic(struct hint_finder *finder, struct builder *builder,
                                  struct error *error)
{
    const struct examination *exam = builder->exam;
    const struct use *split = NULL;
    uint64_t cost = 0;
    VEC_EACH (use, &exam->scene.uses) {
        if (!use->atomic || !use->straddles || use->row->key.before)
            continue;
        split = use;
        /* Where the size was known, half of the cost went to the next line. */
        cost += use->row->cost << (use->row->key.size != 0);
    }
    if (!split)
        return true;
    struct hint hint = {HINT_SPLIT_ATOMIC, split->row->key.address,
                        share_of_cost(exam->survey, cost), label_of(builder, split, error), NULL};
    if (!hint.name)
        return false;
    hint.text = arena_printf(builder->arena,
                             "An atomic access to %s straddles two cache lines, which locks the "
                             "bus or faults. Align it to its own size.",
                             hint.name);
    return add_hint(finder, hint, error);
}

/* The costliest store of a busy line that is all but one thread's own, or NULL. */
static const struct use *lone_write(const struct examination *exam)
{
    const struct use *best = NULL;
    if (exam->exchange.cost < exam->survey->cost / 100 || exam->scene.moments.count < 20)
        return NULL;
    VEC_EACH (use, &exam->scene.uses)
        if (use->writes && (!best || use->row->cost > best->row->cost))
            best = use;
    bool alone = best && actor_of_use(&exam->scene, best)->samples * 10 >=
                             exam->counts.of[COUNT_SAMPLES] * 9;
    return alone ? best : NULL;
}

static bool are_neighbours(const struct lone_writer *a, const struct lone_writer *b)
{
    uint64_t start = max_u64(a->first_time, b->first_time),
             end = min_u64(a->last_time, b->last_time);
    uint64_t shorter = min_u64(a->last_time - a->first_time, b->last_time - b->first_time);
    return a->name && a->key + 1 == b->key && a->tid != b->tid &&
           (a->cpu != b->cpu || a->cpu == UNKNOWN_ID) && start <= end && end - start >= shorter / 2;
}

/* The steps in which the data could lie elsewhere; a word, if nothing is known of it. */
static uint64_t alignment_of(const struct data_name *data)
{
    uint64_t alignment =
        data->levels.count ? data->levels.items->type->alignment : sizeof(uint64_t);
    alignment = max_u64(alignment, data->variable ? data->variable->alignment : 0);
    return alignment & -alignment;
}

static bool consider_pair(struct hint_finder *finder, struct builder *builder, struct error *error)
{
    const struct examination *exam = builder->exam;
    const struct use *use = lone_write(exam), *first = use, *last = use;
    uint32_t line = exam->setup->line_size;
    if (!use)
        return true;
    VEC_EACH (other, &exam->scene.uses) {
        first = other->writes && other->actor == use->actor && other < first ? other : first;
        last = other->writes && other->actor == use->actor ? other : last;
    }
    const struct actor *actor = actor_of_use(&exam->scene, use);
    struct lone_writer lower = finder->previous;
    struct lone_writer writer = {
        .key = exam->line->key,
        .address = use->row->key.address - use->offset,
        .cost = exam->exchange.cost,
        .first_time = actor->first_time,
        .last_time = actor->last_time,
        .tid = use->row->key.tid,
        .cpu = use->row->key.first_cpu + (uint32_t)__builtin_ctzll(use->row->cpus),
        .end = last->offset + (uint32_t)max_u64(last->size, 1),
        .name = label_of(builder, last, error),
    };
    finder->previous = writer;
    if (!writer.name || !are_neighbours(&lower, &writer))
        return writer.name;
    uint64_t step = alignment_of(name_of_use(exam, first));
    bool is_latent =
        step < line && (first->offset & ~(step - 1)) + step < align_up(lower.end, step);
    const char *upper = label_of(builder, first, error);
    if (!upper || (!is_latent && (lower.key % 2 || 2 * line > WIDEST_LINE)))
        return upper;
    bool are_alike = strcmp(lower.name, upper) == 0;
    struct hint hint = {
        .kind = is_latent ? HINT_LATENT_SHARING : HINT_ADJACENT_LINES,
        .address = lower.address,
        .share = share_of_cost(exam->survey, add_saturating(lower.cost, writer.cost)),
        .name = are_alike ? upper : arena_printf(builder->arena, "%s + %s", lower.name, upper),
        .text =
            is_latent
                ? arena_printf(
                      builder->arena,
                      "No contention in this run, by luck: different threads write these %" PRIu32
                      " bytes apart, and another placement would put them on one line. Keep them "
                      "%" PRIu32 " bytes apart.",
                      line + first->offset - lower.end, line)
                : arena_printf(
                      builder->arena,
                      "No contention here, and nothing to change for this machine. On one with "
                      "%" PRIu32
                      "-byte lines, different threads would write one line; --line-size %" PRIu32
                      " shows that.",
                      2 * line, 2 * line),
    };
    return add_hint(finder, hint, error);
}

bool hints_consider(struct hint_finder *finder, struct builder *builder, struct error *error)
{
    const struct examination *exam = builder->exam;
    /* Hints are about layout, which in the kernel is not the user's. */
    if (machine_is_kernel_address(exam->setup->recording->machine,
                                  exam->line->rows.items->key.address))
        return true;
    return consider_split_atomic(finder, builder, error) &&
           (exam->exchange.conflicts || consider_pair(finder, builder, error));
}

static int order_hints(const void *first, const void *second)
{
    const struct hint *a = first, *b = second;
    if (a->share != b->share)
        return a->share < b->share ? 1 : -1;
    return compare_u64(a->address, b->address);
}

static int order_by_name(const void *first, const void *second)
{
    const struct hint *a = first, *b = second;
    int order = a->kind != b->kind ? compare_u64(a->kind, b->kind) : strcmp(a->name, b->name);
    return order ? order : compare_u64(a->address, b->address);
}

/* The elements of one array make one hint. */
static void fold_hints(struct hint_finder *finder)
{
    VEC_SORT(&finder->hints, order_by_name);
    size_t count = 0;
    VEC_EACH (hint, &finder->hints) {
        struct hint *last = count ? &finder->hints.items[count - 1] : NULL;
        if (last && last->kind == hint->kind && strcmp(last->name, hint->name) == 0)
            last->share += hint->share;
        else
            finder->hints.items[count++] = *hint;
    }
    finder->hints.count = count;
}

void hints_finish(struct hint_finder *finder, struct builder *builder, struct analysis *analysis)
{
    fold_hints(finder);
    VEC_SORT(&finder->hints, order_hints);
    finder->hints.count = min_u64(finder->hints.count, MOST_HINTS);
    BUILDER_KEEP(builder, &analysis->hints, &finder->hints);
}
