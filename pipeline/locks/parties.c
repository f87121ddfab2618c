#include <inttypes.h>

#include "base/text.h"
#include "c2c/model/thresholds.h"
#include "pipeline/locks/study.h"

enum {
    MOST_CALLERS = 6,
};

/* The code as if this one of its inlined frames were all of it. */
static const struct code_name *code_of_frame(struct builder *builder, const struct code_name *code,
                                             const struct code_frame *frame)
{
    struct code_name *copy = builder_copy(builder, code, 1, sizeof *code);
    if (!copy)
        return code;
    copy->own = *frame;
    copy->source =
        frame->file && frame->line
            ? arena_printf(builder->arena, "%s:%" PRIu32, text_base_name(frame->file), frame->line)
            : NULL;
    return copy;
}

static size_t list_own_code(struct lock_study *study, const struct frame_chain *frames,
                            size_t first, const struct code_name **own, size_t capacity,
                            uint64_t *ip)
{
    size_t count = 0;
    for (size_t i = first; i < frames->count && count < capacity; i++) {
        const struct code_name *code = study_code(study, frames, i);
        if (code->is_library || !code->binary)
            continue;
        *ip = count ? *ip : frames->ips[i];
        if (!code->frames.count)
            own[count++] = code;
        VEC_EACH (frame, &code->frames)
            if (count < capacity && !frame->is_library &&
                (count || lock_function_named(frame->function).role == LOCK_UNRELATED))
                own[count++] = code_of_frame(study->builder, code, frame);
    }
    return count;
}

const struct party_place *party_place_of(struct lock_study *study, const struct frame_chain *frames,
                                         size_t first)
{
    bool is_new;
    struct party_place *place =
        study_recall(study, &study->places, frames_hash(frames, first), sizeof *place, &is_new);
    if (!is_new)
        return place;
    const struct code_name *own[MOST_CALLERS + 1];
    size_t count = list_own_code(study, frames, first, own, COUNT_OF(own), &place->ip);
    place->code = count ? own[0] : study_code(study, frames, first);
    place->ip = count ? place->ip : frames->ips[first];
    place->pid = frames->pid;
    place->time = frames->time;
    if (count > 1)
        place->callers.items = builder_copy(study->builder, own + 1, count - 1, sizeof(void *));
    place->callers.count = place->callers.items ? count - 1 : 0;
    return place;
}

static int order_functions(const struct party_vote *a, const struct party_vote *b)
{
    return text_compare(code_label(a->place->code), code_label(b->place->code));
}

/* Processes and threads have places of their own, which count as one if they read the same. */
static int order_places(const struct party_vote *a, const struct party_vote *b)
{
    const struct party_place *x = a->place, *y = b->place;
    int order = order_functions(a, b);
    order = order ? order : text_compare(x->code->source, y->code->source);
    for (size_t i = 0; !order && i < min_u64(x->callers.count, y->callers.count); i++)
        order = text_compare(code_label(x->callers.items[i]), code_label(y->callers.items[i]));
    return order ? order : compare_u64(x->callers.count, y->callers.count);
}

static int by_place(const void *a, const void *b)
{
    return order_places(a, b);
}

static int by_doing(const void *first, const void *second)
{
    const struct party_vote *a = first, *b = second;
    return a->is_asleep != b->is_asleep ? a->is_asleep - b->is_asleep
                                        : text_compare(a->doing, b->doing);
}

/* Sorts the votes, and gives one of the heaviest run of equals with the weight of that run. */
static struct party_vote commonest(struct party_vote *votes, size_t count,
                                   int (*order)(const void *, const void *))
{
    struct party_vote best = {.place = votes->place}, run = best;
    sort_items(votes, count, sizeof *votes, order);
    for (size_t i = 0; i < count; i++) {
        if (i && !order(&votes[i - 1], &votes[i]))
            run.ns += votes[i].ns;
        else
            run = votes[i];
        best = run.ns > best.ns ? run : best;
    }
    return best;
}

static int largest_first(const void *first, const void *second)
{
    const struct wait_party *a = first, *b = second;
    int order = (a->share < b->share) - (a->share > b->share);
    return order ? order : strcmp(party_name(a), party_name(b));
}

party_span count_votes(struct lock_study *study, vote_list *votes)
{
    struct builder *builder = study->builder;
    VEC(struct wait_party) parties = {0};
    double all = 0;
    VEC_EACH (vote, votes)
        all += vote->ns;
    VEC_SORT(votes, by_place);
    for (size_t first = 0, end; first < votes->count && all > 0; first = end) {
        struct party_vote *run = &votes->items[first];
        double ns = 0;
        bool is_guess = true;
        for (end = first; end < votes->count && !order_functions(run, &votes->items[end]); end++) {
            ns += votes->items[end].ns;
            is_guess &= votes->items[end].is_guess;
        }
        /* Some ticks fall just after the lock was released. */
        if (is_guess && ns < STRAY_PART * all)
            continue;
        const struct party_place *place = commonest(run, end - first, by_place).place;
        struct party_vote usual = commonest(run, end - first, by_doing);
        struct wait_party party = {
            place->code,       place->ip,
            place->pid,        place->time,
            .share = ns / all, .callers = {place->callers.items, place->callers.count}};
        if (usual.doing && usual.ns > MOSTLY * ns)
            party.doing = arena_printf(builder->arena, "%sin %s", usual.is_asleep ? "asleep " : "",
                                       usual.doing);
        builder->failed |= !VEC_PUSH(&parties, party);
    }
    VEC_SORT(&parties, largest_first);
    party_span kept;
    BUILDER_KEEP(builder, &kept, &parties);
    VEC_FREE(&parties);
    VEC_FREE(votes);
    return kept;
}
