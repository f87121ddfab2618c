/*
 * Whether threads mix in time. Sampling misses nearly every real move of a line, but threads that
 * use it at once show up shuffled (A B B A B A), and as close together as chance has it. Threads
 * that take turns show up in long stints (A A A B B B), or keep their distance.
 */
#include <math.h>

#include "c2c/model/model.h"
#include "c2c/model/thresholds.h"

static uint64_t time_at(const struct scene *scene, size_t index)
{
    return scene->moments.items[index].time;
}

static bool cut_stints(struct scene *scene, uint64_t *cpu_changes)
{
    scene->stints.count = 0;
    struct stint *stint = NULL;
    for (uint32_t i = 0; i < scene->moments.count; i++) {
        const struct use *use = use_of_moment(scene, i);
        struct actor *actor = actor_of_use(scene, use);
        if (!stint || stint->actor != use->actor || scene->moments.items[i].follows_gap) {
            if (!VEC_PUSH(&scene->stints, (struct stint){.first = i, .actor = use->actor}))
                return false;
            stint = &scene->stints.items[scene->stints.count - 1];
            actor->last_run = (uint32_t)scene->stints.count;
        }
        if (!actor->first_run) {
            actor->first_run = actor->last_run;
            actor->first_time = time_at(scene, i);
        }
        actor->last_time = time_at(scene, i);
        stint->ticks += i == stint->first || time_at(scene, i) != time_at(scene, i - 1);
        stint->last = i;
        stint->after_write = use->writes ? i + 1 : stint->after_write;
        *cpu_changes += i && cpu_of_moment(scene, i) != cpu_of_moment(scene, i - 1);
    }
    return true;
}

/* The line's ticks per nanosecond around a switch, from up to two spaces on either side. */
static double pace_around(const struct scene *scene, const struct backdrop *backdrop,
                          struct crossing at)
{
    const struct moment *moments = scene->moments.items;
    uint64_t early = time_at(scene, at.from), late = time_at(scene, at.to), lag = late - early;
    unsigned before = 0, after = 0;
    size_t i = at.from, j = at.to + 1;
    for (; before < 2 && i && !moments[i].follows_gap; early = moments[--i].time)
        before += moments[i - 1].time != early;
    for (; after < 2 && j < scene->moments.count && !moments[j].follows_gap;
         late = moments[j++].time)
        after += moments[j].time != late;
    if (before < 2 && !i)
        early = min_u64(early, backdrop->first_time), before++;
    if (after < 2 && j == scene->moments.count)
        late = max_u64(late, backdrop->last_time), after++;
    /* One space less makes the estimate unbiased. */
    return ((double)max_u64(before + after, 1) - 1) / ((double)(late - early - lag) + 1);
}

static void count_meeting(struct exchange *exchange, uint64_t lag, double pace)
{
    for (unsigned scale = 0; scale < LAG_SCALES; scale++) {
        float expected = (float)(pace * (double)BIT(FINEST_LAG_SHIFT + scale));
        exchange->meetings[scale] += lag <= BIT(FINEST_LAG_SHIFT + scale) ? 1.0F : 0.0F;
        exchange->by_chance[scale] += expected / (1 + expected);
    }
}

static uint64_t length_of(const struct scene *scene, const struct stint *stint)
{
    return time_at(scene, stint->last) - time_at(scene, stint->first);
}

/* The stint `taker` gets the line from the stint `holder`. False without memory. */
static bool change_hands(struct scene *scene, const struct backdrop *backdrop,
                         const struct stint *holder, const struct stint *taker,
                         struct exchange *exchange)
{
    struct crossing at = {taker->after_write ? holder->last : holder->after_write - 1,
                          taker->first};
    const struct actor *giver = table_at(&scene->actors, holder->actor);
    const struct actor *getter = table_at(&scene->actors, taker->actor);
    if (cpu_of_moment(scene, at.from) == cpu_of_moment(scene, at.to) &&
        cpu_of_moment(scene, at.to) != UNKNOWN_ID)
        return true;
    if (is_one_goroutine(scene->moments.items[at.from].goroutine,
                         scene->moments.items[at.to].goroutine))
        return true;
    uint64_t lag = time_at(scene, at.to) - time_at(scene, at.from);
    uint64_t longest = max_u64(length_of(scene, holder), length_of(scene, taker));
    bool is_turn =
        holder->ticks >= TURN_TICKS && taker->ticks >= TURN_TICKS && longest > SHORT_TURN_NS;
    /* Of several readers, only the first shows how soon they follow a write. */
    if (holder + 1 == taker && is_turn) {
        exchange->turns++;
    } else if (holder + 1 == taker) {
        struct crossing edges = {holder->last, taker->first};
        exchange->switches++;
        exchange->returns += getter->latest_run != 0;
        count_meeting(exchange, time_at(scene, edges.to) - time_at(scene, edges.from),
                      pace_around(scene, backdrop, edges));
    }
    /* A thread that takes over from one that has left for good says nothing about a fight. */
    bool is_glimpse = giver->first_run == giver->last_run && getter->first_run == getter->last_run;
    bool is_conflict = is_turn      ? exchange->snoops && max_u64(longest, lag) < LONG_TURN_NS
                       : is_glimpse ? exchange->snoops || lag <= SOON_NS
                                    : giver->last_run > getter->first_run;
    if (!is_conflict)
        return true;
    bool is_new = !scene->conflicts.count ||
                  scene->conflicts.items[scene->conflicts.count - 1].from != at.from;
    exchange->conflicts += is_new;
    exchange->atomic_conflicts +=
        is_new && (use_of_moment(scene, at.from)->atomic || use_of_moment(scene, at.to)->atomic);
    return VEC_PUSH(&scene->conflicts, at);
}

/* A write takes the line from whoever had it, and a read from a writer that it has not seen. */
static bool replay(struct scene *scene, const struct backdrop *backdrop, struct exchange *exchange)
{
    scene->conflicts.count = scene->clashes.count = 0;
    uint32_t writer = 0;
    for (uint32_t number = 1; number <= scene->stints.count; number++) {
        const struct stint *stint = &scene->stints.items[number - 1];
        struct actor *actor = table_at(&scene->actors, stint->actor);
        bool is_first = number == 1 || scene->moments.items[stint->first].follows_gap;
        writer = is_first ? 0 : writer;
        uint32_t holder = stint->after_write && !is_first ? number - 1 : writer;
        if (holder > actor->latest_run &&
            !is_successor(scene, scene->stints.items[holder - 1].actor, stint->actor) &&
            !change_hands(scene, backdrop, &scene->stints.items[holder - 1], stint, exchange))
            return false;
        actor->latest_run = number;
        writer = stint->after_write ? number : writer;
    }
    return true;
}

/* A line's samples, by what the hardware says of them. */
struct testimony {
    uint64_t writes, loads, modified;
    uint64_t unmoved;                  /* that no other core served */
    uint64_t served_afar, maybe_moved; /* loads from beyond the core: by no core, or perhaps one */
};

static struct testimony hear_hardware(const struct scene *scene, struct exchange *exchange)
{
    struct testimony heard = {0};
    VEC_EACH (use, &scene->uses) {
        const struct row *row = use->row;
        uint64_t loads = row->key.flags & SAMPLE_STORE ? 0 : row->samples;
        exchange->cost = add_saturating(exchange->cost, row->cost);
        exchange->stalled_cost =
            add_saturating(exchange->stalled_cost, use->stalls ? row->cost : 0);
        exchange->samples += row->samples;
        exchange_add_slow(exchange, row->slow_samples, row->first_time, row->last_time);
        heard.writes += use->writes ? row->samples : 0;
        heard.loads += loads;
        if (use->transfer == TRANSFER_CERTAIN) {
            exchange->snoops += row->samples;
            heard.modified += row->key.flags & SAMPLE_HITM ? row->samples : 0;
        } else if (use->transfer == TRANSFER_NONE) {
            heard.unmoved += row->samples;
            heard.served_afar += row->key.level >= LEVEL_LLC ? loads : 0;
        } else {
            heard.maybe_moved += loads;
        }
    }
    return heard;
}

static bool is_snooping_harmless(const struct scene *scene, const struct backdrop *backdrop,
                                 const struct exchange *exchange, const struct testimony *heard,
                                 uint64_t cpu_changes)
{
    /* A peer also supplies lines that nobody writes. */
    if (!heard->modified && heard->writes < 2 && heard->loads > 2)
        return scene->actors.count > 1 && backdrop->samples_stores;
    if (exchange->conflicts > exchange->turns || !heard->writes)
        return false;
    if (exchange->snoops <= SNOOPS_OF_A_MOVE * cpu_changes)
        return true;
    return !exchange->conflicts && (cpu_changes || scene->actors.count > 1) &&
           scene->rivals_would_show && heard->writes >= WELL_SAMPLED_WRITES;
}

/* For a line without snoops. A few samples need the hardware's support, and many only its leave. */
static bool is_denied(const struct backdrop *backdrop, const struct exchange *exchange,
                      const struct testimony *heard)
{
    bool stayed = (double)heard->unmoved > (1 - STRAY_PART) * (double)exchange->samples;
    if (!exchange_stands_alone(exchange) &&
        (stayed || (backdrop->sees_transfers && heard->loads && backdrop->shows_transfers)))
        return true;
    if (heard->served_afar >= TURN_TICKS && heard->served_afar > heard->maybe_moved)
        return backdrop->shows_transfers || !backdrop->sees_transfers;
    return stayed && backdrop->shows_transfers;
}

/* A write moves a line once for each thread, and a guest's access there and back. */
static uint64_t stake_of(const struct scene *scene, const struct exchange *exchange,
                         uint64_t writes)
{
    uint64_t busiest = 0;
    for (size_t i = 0; i < scene->actors.count; i++)
        busiest = max_u64(busiest, ((const struct actor *)table_at(&scene->actors, i))->samples);
    double moves = fmin((double)writes * (double)scene->actors.count,
                        2 * (double)(exchange->samples - busiest));
    double part = HITS_OF_A_MOVE * moves / (double)max_u64(exchange->samples, 1);
    return part < 1 ? (uint64_t)(part * (double)exchange->cost) : exchange->cost;
}

bool scene_follow(struct scene *scene, const struct backdrop *backdrop, struct exchange *exchange)
{
    *exchange = (struct exchange){.is_recycled = scene->is_recycled};
    struct testimony heard = hear_hardware(scene, exchange);
    exchange->stake =
        backdrop->counts_accesses ? stake_of(scene, exchange, heard.writes) : exchange->cost;
    uint64_t cpu_changes = 0;
    if (!cut_stints(scene, &cpu_changes) || !replay(scene, backdrop, exchange))
        return false;
    if (exchange->snoops)
        exchange->lines = !is_snooping_harmless(scene, backdrop, exchange, &heard, cpu_changes);
    else
        exchange->lines = SHORTFALL * exchange->turns < exchange->turns + exchange->switches &&
                          !is_denied(backdrop, exchange, &heard);
    return true;
}

void scene_free(struct scene *scene)
{
    VEC_FREE(&scene->uses);
    VEC_FREE(&scene->moments);
    VEC_FREE(&scene->stints);
    VEC_FREE(&scene->conflicts);
    VEC_FREE(&scene->clashes);
    table_free(&scene->actors);
}
