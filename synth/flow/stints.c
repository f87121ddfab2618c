#include "synth/flow/stints.h"

#include "base/search.h"

#include <stdlib.h>

static bool add_facts(struct stints *stints, const struct tracked_fact *facts, size_t count)
{
    if (!VEC_RESERVE(&stints->facts, stints->facts.count + count))
        return false;
    if (count)
        memcpy(stints->facts.items + stints->facts.count, facts, count * sizeof *facts);
    stints->facts.count += count;
    return true;
}

bool stints_add(struct stints *stints, struct traced_stint stint, const struct tracked_facts *start,
                const struct tracked_facts *end)
{
    stint.first_fact = stints->facts.count;
    stint.start_facts = (uint16_t)start->count;
    stint.end_facts = (uint16_t)end->count;
    return add_facts(stints, start->items, start->count) &&
           add_facts(stints, end->items, end->count) && VEC_PUSH(&stints->all, stint);
}

bool stints_merge(struct stints *into, const struct stints *from)
{
    VEC_EACH (stint, &from->all) {
        if (!VEC_PUSH(&into->all, *stint))
            return false;
        into->all.items[into->all.count - 1].first_fact += into->facts.count;
    }
    VEC_EACH (gap, &from->gaps)
        if (!VEC_PUSH(&into->gaps, *gap))
            return false;
    return add_facts(into, from->facts.items, from->facts.count);
}

static int by_thread_and_time(const void *left, const void *right)
{
    const struct stint_key *a = left, *b = right;
    if (a->tid != b->tid)
        return compare_u64(a->tid, b->tid);
    if (a->time != b->time)
        return compare_u64(a->time, b->time);
    if (a->cpu != b->cpu)
        return compare_u64(a->cpu, b->cpu);
    return a->number != b->number ? compare_u64(a->number, b->number) : compare_u64(a->ip, b->ip);
}

static int by_start(const void *left, const void *right)
{
    return compare_u64(((const struct trace_gap *)left)->from,
                       ((const struct trace_gap *)right)->from);
}

/* The gaps are sorted, and each ends no earlier than those before it. */
static bool has_gap(const struct stints *stints, uint64_t from, uint64_t until)
{
    size_t low = 0;
    SEARCH_PAST(low, stints->gaps.count, stints->gaps.items[low].from <= until);
    return low && stints->gaps.items[low - 1].until >= from;
}

static bool leads_to_next(const struct stints *stints, const struct traced_stint *stint)
{
    const struct stint_key *next = &stint[1].key;
    return stint->key.tid == next->tid && stint->end_ip == next->ip &&
           !has_gap(stints, min_u64(stint->end_time, next->time), next->time);
}

static void substitute(struct term *term, uint32_t unknown, uint64_t value)
{
    if (term->unknown == unknown)
        *term = term_constant(value + term->offset);
}

static void learn(struct stints *stints, const struct traced_stint *stint, struct term term,
                  uint64_t value)
{
    struct tracked_fact *facts = stints->facts.items + stint->first_fact;
    for (unsigned i = 0; i < stint->start_facts + stint->end_facts; i++) {
        substitute(&facts[i].value, term.unknown, value - term.offset);
        substitute(&facts[i].address, term.unknown, value - term.offset);
    }
}

static bool is_same_place(const struct tracked_fact *a, const struct tracked_fact *b)
{
    return a->reg == b->reg && a->size == b->size && !a->address.unknown && !b->address.unknown &&
           a->address.offset == b->address.offset;
}

/* Unless `teaches`, only sees whether the two agree. */
static bool join(struct stints *stints, const struct traced_stint *before, bool teaches)
{
    const struct traced_stint *after = before + 1;
    const struct tracked_fact *end = stints->facts.items + before->first_fact + before->start_facts;
    const struct tracked_fact *start = stints->facts.items + after->first_fact;
    for (unsigned i = 0; i < before->end_facts; i++) {
        /* Both lists begin with the same registers, unless a conflict has emptied the second. */
        unsigned last = end[i].size || !after->start_facts ? after->start_facts : i + 1;
        for (unsigned k = end[i].size ? 0 : i; k < last; k++) {
            struct term a = end[i].value, b = start[k].value;
            if (!is_same_place(&end[i], &start[k]))
                continue;
            if (!a.unknown && !b.unknown && a.offset != b.offset)
                return false;
            if (teaches && a.unknown && !b.unknown)
                learn(stints, before, a, b.offset);
            else if (teaches && b.unknown && !a.unknown)
                learn(stints, after, b, a.offset);
        }
    }
    return true;
}

static void link_to_next(struct stints *stints, const struct traced_stint *stint)
{
    if (leads_to_next(stints, stint) && join(stints, stint, false))
        join(stints, stint, true);
}

void stints_link(struct stints *stints)
{
    VEC_SORT(&stints->all, by_thread_and_time);
    VEC_SORT(&stints->gaps, by_start);
    struct trace_gap *gaps = stints->gaps.items;
    for (size_t i = 1; i < stints->gaps.count; i++)
        gaps[i].until = max_u64(gaps[i].until, gaps[i - 1].until);
    /* Slots are matched by address, so they can pass only once the registers have. */
    for (unsigned round = 0; round < 2; round++) {
        for (size_t i = 1; i < stints->all.count; i++)
            link_to_next(stints, &stints->all.items[i - 1]);
        for (size_t i = stints->all.count; i > 1; i--)
            link_to_next(stints, &stints->all.items[i - 2]);
    }
}

const struct traced_stint *stints_find(const struct stints *stints, const struct stint_key *key)
{
    const struct traced_stint *all = stints->all.items;
    size_t count = stints->all.count;
    const struct traced_stint *found =
        count ? bsearch(key, all, count, sizeof *all, by_thread_and_time) : NULL;
    /* A file may hold the same trace twice. */
    if (found && ((found > all && !by_thread_and_time(found - 1, key)) ||
                  (found + 1 < all + count && !by_thread_and_time(found + 1, key))))
        return NULL;
    return found;
}

void stints_free(struct stints *stints)
{
    VEC_FREE(&stints->all);
    VEC_FREE(&stints->facts);
    VEC_FREE(&stints->gaps);
}
