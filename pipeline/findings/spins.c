/* Names what the spinning loops waited on, who waited and who wrote. */
#include "pipeline/findings/spins.h"

#include "base/intern.h"
#include "base/text.h"
#include "c2c/model/spins.h"
#include "c2c/model/thresholds.h"
#include "pipeline/words/spins.h"

enum {
    MOST_SHOWN_CALLERS = 4,
};

/* Where a sample was, with its callers. */
struct sampled_at {
    uint32_t pid;
    uint64_t time, ip;
    const struct chain *chain; /* or NULL */
};

/* A function's part in a wait, shown by its costliest place. */
struct party_tally {
    struct wait_party party;
    double at_place;
    struct sampled_at origin;
    size_t depth; /* of the party among those callers */
};

typedef VEC(struct party_tally) party_tallies;

/* The spins of one name. */
struct named_spin {
    const char *name; /* interned */
    struct spin_story story;
    struct data_name data;
    uint64_t cost, ticks, cost_of_example;
    id_list threads;
    party_tallies waiters, writers;
};

struct spin_lister {
    struct builder *builder;
    struct interned names;
    struct table spins;
    struct buffer name;
    struct error *error;
};

static struct sampled_at origin_of_poll(const struct spin_lister *lister,
                                        const struct poll_row *row)
{
    return (struct sampled_at){
        row->key.pid, row->first_time, row->key.ip,
        table_find(&lister->builder->exam->gathered->chains, &row->key.chain)};
}

static size_t depth_of(const struct sampled_at *origin)
{
    return origin->chain ? origin->chain->callers.count : 0;
}

/* The code `depth` calls out, or as far as the callers go. NULL without memory. */
static const struct code_name *code_at(struct spin_lister *lister, const struct sampled_at *origin,
                                       size_t depth, uint64_t *ip)
{
    depth = min_u64(depth, depth_of(origin));
    *ip = depth ? origin->chain->callers.items[depth - 1] - 1 : origin->ip;
    return namer_code(lister->builder->exam->namer, origin->pid, origin->time, *ip, lister->error);
}

/* The user's own code from `depth` calls out on; where there is none, the code there. */
static bool find_party(struct spin_lister *lister, const struct sampled_at *origin, size_t depth,
                       struct party_tally *found)
{
    struct wait_party *party = &found->party;
    *found = (struct party_tally){
        .party = {.pid = origin->pid, .time = origin->time}, .origin = *origin, .depth = depth};
    party->code = code_at(lister, origin, depth, &party->ip);
    while (party->code && party->code->is_library && ++depth <= depth_of(origin)) {
        uint64_t ip;
        const struct code_name *code = code_at(lister, origin, depth, &ip);
        if (!code || (!code->is_library && code_label(code))) {
            party->code = code;
            party->ip = ip;
            found->depth = depth;
        }
    }
    return party->code != NULL;
}

static bool add_party(struct spin_lister *lister, party_tallies *tallies,
                      const struct sampled_at *origin, size_t depth, double part)
{
    struct party_tally found;
    if (!find_party(lister, origin, depth, &found))
        return false;
    found.party.share = found.at_place = part;
    VEC_EACH (tally, tallies) {
        if (strcmp(party_name(&tally->party), party_name(&found.party)) != 0)
            continue;
        found.party.share = tally->party.share += part;
        if (part > tally->at_place)
            *tally = found;
        return true;
    }
    return VEC_PUSH(tallies, found) || FAIL_MEMORY(lister->error);
}

static bool add_parties(struct spin_lister *lister, struct named_spin *spin,
                        const struct polled *polled)
{
    const struct examination *exam = lister->builder->exam;
    VEC_EACH (row, &polled->rows) {
        struct sampled_at origin = origin_of_poll(lister, row);
        spin->ticks += row->samples;
        if (!(VEC_PUSH(&spin->threads, row->key.tid) || FAIL_MEMORY(lister->error)) ||
            !add_party(lister, &spin->waiters, &origin, row->key.spin.depth, (double)row->cost))
            return false;
    }
    spin->story.writes += polled->writes;
    for (size_t i = 0; polled->writes && i < polled->line->rows.count; i++) {
        const struct row *row = &polled->line->rows.items[i];
        struct sampled_at origin = {row->key.pid, row->first_time, row->key.ip,
                                    table_find(&exam->gathered->chains, &row->key.chain)};
        if (polled_is_written_by(polled, row, exam->setup->line_size) &&
            !add_party(lister, &spin->writers, &origin, 0,
                       (double)polled->cost * (double)row->samples / (double)polled->writes))
            return false;
    }
    return true;
}

static bool describe(struct spin_lister *lister, const struct poll_row *row, struct data_name *data,
                     struct spin_story *story)
{
    struct sampled_at origin = origin_of_poll(lister, row);
    struct data_query query = {
        .pid = row->key.pid,
        .tid = row->key.tid,
        .time = row->first_time,
        .last_time = row->last_time,
        .address = row->key.address,
        .size = row->key.size,
        .ip = row->key.flags & SAMPLE_EXACT ? row->key.ip : 0,
        .callers = {origin.chain ? origin.chain->callers.items : NULL,
                    origin.chain ? origin.chain->callers.count : 0},
    };
    struct party_tally waiter;
    uint64_t ip;
    *data = (struct data_name){0};
    *story = (struct spin_story){.is_atomic = row->key.flags & SAMPLE_LOCKED};
    story->loop = code_at(lister, &origin, row->key.spin.depth, &ip);
    if (!story->loop || !find_party(lister, &origin, row->key.spin.depth, &waiter) ||
        (query.address && !namer_data(lister->builder->exam->namer, &query, data, lister->error)))
        return false;
    story->waiter = party_name(&waiter.party);
    story->data = query.address ? data : NULL;
    return true;
}

/* Ticks that do not show the address, or what it is, go with the loop's costliest that do. */
static bool add_polled(struct spin_lister *lister, const struct polled *polled,
                       const struct polled *first_of_loop)
{
    const struct poll_row *row = polled->rows.items;
    bool is_telling = row->key.address && (row->key.flags & SAMPLE_EXACT);
    struct data_name data;
    struct spin_story story;
    if (!describe(lister, is_telling ? row : first_of_loop->rows.items, &data, &story))
        return false;
    buffer_truncate(&lister->name, 0);
    name_spin(&story, &lister->name);
    const char *name =
        lister->name.failed ? NULL : intern_string(&lister->names, buffer_text(&lister->name));
    struct named_spin *spin = name ? table_insert(&lister->spins, &name, NULL) : NULL;
    if (!spin)
        return FAIL_MEMORY(lister->error);
    spin->cost = add_saturating(spin->cost, polled->cost);
    if (polled->cost >= spin->cost_of_example) {
        spin->cost_of_example = polled->cost;
        story.writes = spin->story.writes;
        spin->story = story;
        spin->data = data;
    }
    return add_parties(lister, spin, polled);
}

static int order_parties(const void *first, const void *second)
{
    const struct wait_party *a = first, *b = second;
    int order = (a->share < b->share) - (a->share > b->share);
    return order ? order : strcmp(party_name(a), party_name(b));
}

/* Up to the first that is not the user's. */
static struct wait_party with_callers(struct spin_lister *lister, const struct party_tally *tally)
{
    struct wait_party party = tally->party;
    size_t end = min_u64(depth_of(&tally->origin), tally->depth + MOST_SHOWN_CALLERS);
    party.callers.items =
        builder_array(lister->builder, MOST_SHOWN_CALLERS, sizeof *party.callers.items);
    for (size_t depth = tally->depth + 1; party.callers.items && depth <= end; depth++) {
        const struct code_name *code = code_at(lister, &tally->origin, depth, &(uint64_t){0});
        lister->builder->failed |= !code;
        if (!code || code->is_library)
            break;
        party.callers.items[party.callers.count++] = code;
    }
    return party;
}

static party_span keep_parties(struct spin_lister *lister, const party_tallies *tallies)
{
    struct builder *builder = lister->builder;
    struct wait_party *parties = builder_array(builder, tallies->count, sizeof *parties);
    double all = 0;
    if (!parties)
        return (party_span){0};
    VEC_EACH (tally, tallies)
        all += tally->party.share;
    for (size_t i = 0; i < tallies->count; i++) {
        parties[i] = with_callers(lister, &tallies->items[i]);
        parties[i].share /= all > 0 ? all : 1;
    }
    sort_items(parties, tallies->count, sizeof *parties, order_parties);
    return (party_span){parties, tallies->count};
}

static void keep_spin(struct spin_lister *lister, struct named_spin *spin)
{
    struct builder *builder = lister->builder;
    struct wait wait = {
        .kind = WAIT_SPIN,
        .name = builder_copy(builder, spin->name, strlen(spin->name) + 1, 1),
        .seconds = (double)spin->cost / 1e9,
        .ticks = spin->ticks,
        .waiters = keep_parties(lister, &spin->waiters),
        .holders = keep_parties(lister, &spin->writers),
    };
    VEC_EACH (tid, &spin->threads)
        builder_add_id(builder, *tid);
    wait.thread_count = (uint32_t)builder_take_ids(builder).count;
    if (spin->story.data) {
        spin->story.data = &spin->data;
        spin->data.is_lock = spin_is_on_lock(&spin->story);
        wait.data = builder_copy(builder, &spin->data, 1, sizeof spin->data);
    }
    builder->failed |=
        !word_spin(&spin->story, builder->arena, &wait) || !VEC_PUSH(&builder->waits, wait);
}

bool list_spins(struct builder *builder, struct gathered *gathered, double *seconds,
                struct error *error)
{
    const struct examination *exam = builder->exam;
    const struct source *source = exam->setup->source;
    *seconds = -1;
    if (!source || !source->sampling.tick_ns)
        return true;
    struct spins spins = {0};
    struct spin_lister lister = {builder, .spins = TABLE_OF(struct named_spin, const char *),
                                 .error = error};
    bool ok = spins_judge(exam->setup, gathered, &spins) || FAIL_MEMORY(error);
    *seconds = (double)spins.cost / 1e9;
    const struct polled *first = spins.waits.items;
    VEC_EACH (polled, &spins.waits) {
        if (polled->rows.items->key.spin.loop != first->rows.items->key.spin.loop)
            first = polled;
        /* A name may take the reading of debug information. */
        if (exam->setup->show_all ||
            share_of_cost(exam->survey, polled->cost_of_loop) >= DISPLAY_FLOOR)
            ok = ok && add_polled(&lister, polled, first);
    }
    for (size_t i = 0; i < lister.spins.count; i++) {
        struct named_spin *spin = table_at(&lister.spins, i);
        if (ok)
            keep_spin(&lister, spin);
        VEC_FREE(&spin->threads);
        VEC_FREE(&spin->waiters);
        VEC_FREE(&spin->writers);
    }
    table_free(&lister.spins);
    interned_free(&lister.names);
    buffer_free(&lister.name);
    spins_free(&spins);
    return ok && (!builder->failed || FAIL_MEMORY(error));
}
