#include "c2c/model/spins.h"

#include "base/search.h"
#include "c2c/scan/locator.h"

static uint64_t rank_of(const struct poll_row *row)
{
    return (uint64_t)row->key.spin.loop * MOST_POLLS + row->key.spin.poll;
}

static int order_places(const struct poll_row *a, const struct poll_row *b)
{
    if (rank_of(a) != rank_of(b))
        return compare_u64(rank_of(a), rank_of(b));
    return a->key.pid != b->key.pid ? compare_u64(a->key.pid, b->key.pid)
                                    : compare_u64(a->key.address, b->key.address);
}

static int order_rows(const void *first, const void *second)
{
    const struct poll_row *a = first, *b = second;
    int order = order_places(a, b);
    order = order ? order : compare_u64(b->key.flags & SAMPLE_EXACT, a->key.flags & SAMPLE_EXACT);
    order = order ? order : compare_u64(b->cost, a->cost);
    return order ? order : memcmp(&a->key, &b->key, sizeof a->key);
}

static int order_polled(const void *first, const void *second)
{
    const struct polled *a = first, *b = second;
    const struct poll_row *x = a->rows.items, *y = b->rows.items;
    if (rank_of(x) != rank_of(y))
        return compare_u64(rank_of(x), rank_of(y));
    if (!x->key.address != !y->key.address)
        return x->key.address ? -1 : 1;
    return a->cost != b->cost ? compare_u64(b->cost, a->cost) : order_places(x, y);
}

bool polled_is_written_by(const struct polled *polled, const struct row *row, uint32_t line_size)
{
    uint32_t offset = (uint32_t)row->key.address & (line_size - 1);
    /* A spinning thread's attempt fails. */
    if ((row->key.flags & (SAMPLE_STORE | SAMPLE_SPINS)) != SAMPLE_STORE ||
        offset >= polled->offset + polled->rows.items->key.size ||
        polled->offset >= offset + row->key.size - row->key.before)
        return false;
    VEC_EACH (poll, &polled->rows)
        if (poll->key.tid != row->key.tid)
            return true;
    return false;
}

static void find_writes(const struct analysis_setup *setup, const struct gathered *gathered,
                        struct locator *locator, struct polled *polled)
{
    const struct poll_row *poll = polled->rows.items;
    struct sample access = {
        .time = poll->first_time, .address = poll->key.address, .pid = poll->key.pid};
    struct located_batch batch;
    locate_batch(locator, &access, 1, &batch);
    polled->line =
        batch.access_count ? table_find(&gathered->lines, &batch.accesses[0].line) : NULL;
    polled->offset = (uint32_t)access.address & (setup->line_size - 1);
    if (polled->line)
        VEC_EACH (row, &polled->line->rows)
            polled->writes +=
                polled_is_written_by(polled, row, setup->line_size) ? row->samples : 0;
}

static struct spin_mark mark_of(const struct polled *polled)
{
    return polled->rows.items->key.spin;
}

struct polled_place {
    uint64_t pid, address;
};

static struct polled_place place_of(const struct polled *polled)
{
    return (struct polled_place){polled->rows.items->key.pid, polled->rows.items->key.address};
}

/* A write of a few nanoseconds is seldom sampled, but nobody resets a flag that is never set. */
static bool find_resets(struct spins *spins)
{
    struct table reset = TABLE_OF(struct polled_place, struct polled_place);
    bool ok = true;
    VEC_EACH (polled, &spins->waits) {
        struct polled_place place = place_of(polled);
        if (mark_of(polled).answers && !mark_of(polled).poll && place.address)
            ok = ok && table_insert(&reset, &place, NULL);
    }
    VEC_EACH (polled, &spins->waits) {
        struct polled_place place = place_of(polled);
        polled->is_reset = table_find(&reset, &place);
    }
    table_free(&reset);
    return ok;
}

static bool list_polled(const struct analysis_setup *setup, const struct gathered *gathered,
                        struct spins *spins)
{
    for (size_t i = 0; i < gathered->polls.count; i++)
        if (!VEC_PUSH(&spins->rows, *(const struct poll_row *)table_at(&gathered->polls, i)))
            return false;
    VEC_SORT(&spins->rows, order_rows);
    VEC_EACH (row, &spins->rows) {
        if ((row == spins->rows.items || order_places(row - 1, row) != 0) &&
            !VEC_PUSH(&spins->waits, (struct polled){.rows.items = row}))
            return false;
        struct polled *polled = &spins->waits.items[spins->waits.count - 1];
        polled->rows.count++;
        polled->cost = add_saturating(polled->cost, row->cost);
    }
    VEC_SORT(&spins->waits, order_polled);
    struct locator locator = {.machine = setup->recording->machine,
                              .line_shift = setup->line_shift};
    VEC_EACH (polled, &spins->waits)
        find_writes(setup, gathered, &locator, polled);
    return find_resets(spins);
}

/* Without another thread, what a loop waits for is a signal or a device. */
static bool has_company(const struct machine *machine, const struct polled *polled)
{
    const struct poll_key *key = &polled->rows.items->key;
    const struct mapping *mapping =
        machine_mapping(machine, key->pid, polled->rows.items->first_time, key->address);
    return polled->rows.items[polled->rows.count - 1].key.tid != key->tid ||
           (key->flags & SAMPLE_KERNEL) || (mapping && mapping->shared) ||
           machine_has_other_threads(machine, key->pid, key->tid);
}

/*
 * Of all that a loop reads, it waits on what others write most. A flag that is set once is never
 * seen to be written, so a loop that can do nothing but wait needs no writer.
 */
static size_t judge_loop(const struct machine *machine, const struct polled *loop, size_t count,
                         struct polled *kept)
{
    uint64_t writes[MOST_POLLS] = {0}, costs[MOST_POLLS] = {0};
    unsigned best = 0;
    bool needs_no_writer = mark_of(loop).only_waits;
    for (size_t i = 0; i < count; i++) {
        unsigned poll = mark_of(&loop[i]).poll;
        writes[poll] += loop[i].writes;
        costs[poll] = add_saturating(costs[poll], loop[i].cost);
        needs_no_writer |= loop[i].is_reset && !poll;
        best = writes[poll] > writes[best] ? poll : best;
    }
    if (!writes[best] && !(needs_no_writer && has_company(machine, loop)))
        return 0;
    size_t kept_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (mark_of(&loop[i]).poll != best)
            continue;
        kept[kept_count] = loop[i];
        kept[kept_count++].cost_of_loop = costs[best];
    }
    return kept_count;
}

static bool is_wait(const struct spins *spins, uint32_t loop)
{
    size_t at = 0;
    SEARCH_PAST(at, spins->waits.count, mark_of(&spins->waits.items[at]).loop < loop);
    return at < spins->waits.count && mark_of(&spins->waits.items[at]).loop == loop;
}

bool spins_judge(const struct analysis_setup *setup, struct gathered *gathered, struct spins *spins)
{
    if (!list_polled(setup, gathered, spins))
        return false;
    struct polled *all = spins->waits.items;
    size_t count = spins->waits.count;
    spins->waits.count = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && mark_of(&all[end]).loop == mark_of(&all[first]).loop)
            end++;
        spins->waits.count += judge_loop(setup->recording->machine, &all[first], end - first,
                                         &all[spins->waits.count]);
    }
    VEC_EACH (wait, &spins->waits)
        spins->cost = add_saturating(spins->cost, wait->cost);
    for (size_t i = 0; spins->waits.count && i < gathered->rows.count; i++) {
        struct row *row = table_at(&gathered->rows, i);
        if ((row->key.flags & SAMPLE_SPINS) && is_wait(spins, row->loop))
            row->cost = 0;
    }
    return true;
}

void spins_free(struct spins *spins)
{
    VEC_FREE(&spins->rows);
    VEC_FREE(&spins->waits);
}
