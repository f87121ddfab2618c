/*
 * Which conflicts another layout would remove. A unit bounces wherever it is put if, when the line
 * changes hands, the rival is on that very unit about as often as on any. That covers one counter,
 * but also a sum and its count, a queue's slots and a bitmap, whose conflicts are mostly on
 * different bytes. Only neighbours in time are compared, so threads may swap their roles.
 */
#include <math.h>
#include <string.h>

#include "c2c/model/model.h"
#include "c2c/model/thresholds.h"

enum {
    FLANK_USES = 8,
    FLANK_REACH = 64,
    PRIOR_MEETINGS = 2, /* what a unit's own replay counts for, beside the meetings on it */
};

/* The uses that one thread made just before a conflict, or just after. */
struct flank {
    uint32_t uses[FLANK_USES];
    size_t count;
};

static struct flank flank_of(const struct scene *scene, size_t edge, bool looks_back)
{
    const struct moment *moments = scene->moments.items;
    uint32_t actor = use_of_moment(scene, edge)->actor;
    struct flank flank = {.uses = {moments[edge].row}, .count = 1};
    bool is_in_stint = true;
    for (size_t step = 1; step < FLANK_REACH && flank.count < FLANK_USES; step++) {
        size_t at = looks_back ? edge - step : edge + step;
        if (at >= scene->moments.count || moments[at + looks_back].follows_gap)
            break;
        bool is_own = use_of_moment(scene, at)->actor == actor &&
                      moments[at].goroutine == moments[edge].goroutine;
        uint64_t lag = looks_back ? moments[edge].time - moments[at].time
                                  : moments[at].time - moments[edge].time;
        is_in_stint &= is_own;
        if (!is_in_stint && lag > AT_ONCE_NS)
            break;
        if (is_own)
            flank.uses[flank.count++] = moments[at].row;
    }
    return flank;
}

bool scene_pair(struct scene *scene)
{
    struct use *uses = scene->uses.items;
    const struct crossing *end = scene->conflicts.items;
    size_t readers = 0;
    VEC_EACH (conflict, &scene->conflicts) {
        /* One write is one piece of evidence, however many threads read it. */
        for (readers = conflict == end ? 0 : readers;
             end < scene->conflicts.items + scene->conflicts.count && end->from == conflict->from;
             end++)
            readers++;
        struct flank before = flank_of(scene, conflict->from, true);
        struct flank after = flank_of(scene, conflict->to, false);
        size_t first = scene->clashes.count;
        for (const uint32_t *a = before.uses; a < before.uses + before.count; a++)
            for (const uint32_t *b = after.uses; b < after.uses + after.count; b++)
                if ((uses[*a].writes || uses[*b].writes) &&
                    !VEC_PUSH(&scene->clashes, (struct clash){*a, *b, 0}))
                    return false;
        for (size_t i = first; i < scene->clashes.count; i++) {
            struct clash *clash = &scene->clashes.items[i];
            clash->weight = 1 / (float)((scene->clashes.count - first) * readers);
            uses[clash->earlier].conflicts += clash->weight;
            uses[clash->later].conflicts += clash->weight;
        }
    }
    return true;
}

/*
 * Code that reads an object's id and then updates its state misses on the id, and would miss on
 * the state if the two were apart. That holds where all threads do the same work, so not if the
 * writer is known to leave the id alone.
 */
static bool is_on_its_way(const struct scene *scene, const struct use *read,
                          const struct use *write)
{
    const struct actor *writer = actor_of_use(scene, write);
    return units_overlap(read->onward, write->unit) &&
           (writer->samples < LEAST_CONFLICTS || byte_set_has(&writer->read, read->offset));
}

/* Who had some bytes last, as far as the samples show. Actors count from 1. */
struct holder {
    uint32_t user, goroutine;
    bool has_written; /* since it got them */
    uint64_t time;
};

static bool takes_from(struct holder *holder, const struct use *use, const struct moment *moment)
{
    uint32_t self = use->actor + 1;
    bool has_them = holder->user == self || is_one_goroutine(holder->goroutine, moment->goroutine);
    bool takes = holder->user && !has_them && (use->writes || holder->has_written);
    *holder = (struct holder){self, moment->goroutine,
                              use->writes || (has_them && holder->has_written), moment->time};
    return takes;
}

/* Rivals seldom meet on a unit that is seldom sampled, so each is also replayed by itself. */
static void replay_units(const struct scene *scene, contact_list *contacts)
{
    struct holder line = {0}, units[MAX_LINE_SIZE];
    size_t size = 0;
    VEC_EACH (use, &scene->uses)
        size = max_u64(size, use->unit.end);
    bool has_moved = false;
    VEC_EACH (moment, &scene->moments) {
        const struct use *use = &scene->uses.items[moment->row];
        if (moment == scene->moments.items || moment->follows_gap)
            memset(units, 0, size * sizeof *units), line = units[0];
        bool is_same_tick = line.time == moment->time && line.user == use->actor + 1;
        has_moved = takes_from(&line, use, moment) || (is_same_tick && has_moved);
        struct holder *unit = &units[use->unit.start];
        if (unit->user && is_successor(scene, unit->user - 1, use->actor))
            *unit = (struct holder){0};
        bool counts = unit->user && !(unit->time == moment->time && unit->user == line.user);
        bool takes = takes_from(unit, use, moment);
        for (size_t at = use->unit.start + 1u; at < use->unit.end; at++)
            units[at] = *unit;
        contacts->items[use->contact].line_moves += counts && (has_moved || takes);
        contacts->items[use->contact].own_moves += counts && takes;
    }
}

bool scene_list_contacts(struct scene *scene, contact_list *contacts, bool adds)
{
    VEC_EACH (use, &scene->uses) {
        const struct contact *all = contacts->items;
        uint32_t at = 0;
        while (at < contacts->count &&
               (all[at].unit.start != use->unit.start || all[at].unit.end != use->unit.end ||
                all[at].writes != use->writes))
            at++;
        if (at == contacts->count &&
            !VEC_PUSH(contacts, (struct contact){.unit = use->unit, .writes = use->writes}))
            return false;
        use->contact = at;
    }
    if (!adds)
        return true;
    replay_units(scene, contacts);
    VEC_EACH (clash, &scene->clashes) {
        const struct use *ends[] = {&scene->uses.items[clash->earlier],
                                    &scene->uses.items[clash->later]};
        bool is_same = units_overlap(ends[0]->unit, ends[1]->unit);
        bool is_onward = !is_same && (is_on_its_way(scene, ends[0], ends[1]) ||
                                      is_on_its_way(scene, ends[1], ends[0]));
        for (size_t side = 0; side < 2; side++) {
            struct contact *contact = &contacts->items[ends[side]->contact];
            contact->ends += clash->weight;
            contact->on_same_bytes += is_same ? clash->weight : 0;
            contact->on_the_way += is_onward ? clash->weight : 0;
        }
    }
    return true;
}

/* The part of all ends, or of the writing ones, that lies on a unit. */
static double part_on(const contact_list *contacts, struct line_unit unit, bool of_writes)
{
    double on_unit = 0, all = 0;
    VEC_EACH (contact, contacts) {
        double ends = contact->writes || !of_writes ? contact->ends : 0;
        on_unit += units_overlap(contact->unit, unit) ? ends : 0;
        all += ends;
    }
    return all > 0 ? on_unit / all : 0;
}

/* That part for the unit of an end that is picked at random. */
static double usual_part(const contact_list *contacts, bool of_writes)
{
    double sum = 0, all = 0;
    VEC_EACH (contact, contacts) {
        double ends = contact->writes || !of_writes ? contact->ends : 0;
        sum += ends > 0 ? ends * part_on(contacts, contact->unit, of_writes) : 0;
        all += ends;
    }
    return all > 0 ? sum / all : 0;
}

/* The log of the odds that `seen` of `ends` is no accident, where `expected` were due. */
static double surprise(double ends, double seen, double expected)
{
    if (seen >= expected || expected >= ends)
        return 0;
    double rest = (ends - seen) * log((ends - seen) / (ends - expected));
    return (rest + (seen > 0 ? seen * log(seen / expected) : 0)) / 2;
}

enum verdict contacts_split(contact_list *contacts, double share, double *staying)
{
    const double usual[] = {usual_part(contacts, true), usual_part(contacts, false)};
    double ends = 0, same = 0, shared = 0, expected = 0, stay = 0, surprise_by_unit = 0;
    VEC_EACH (contact, contacts) {
        double seen = contact->on_same_bytes, others = contact->ends - seen;
        double due =
            contact->ends * fmin(part_on(contacts, contact->unit, false), usual[contact->writes]);
        /* Ticks alternate between threads on a line, which doubles its moves but not a unit's. */
        double moves_due = contact->line_moves / 2;
        double alone = moves_due > 0 ? fmin(1, contact->own_moves / moves_due) : seen > 0;
        /* In doubt a unit stays, as padding that does not help is the worse advice. */
        double part =
            fmin(1, (seen + 2 * sqrt(seen) + PRIOR_MEETINGS * alone) / (due + PRIOR_MEETINGS));
        /* How often the write really follows the read is not known. */
        double stays = fmax(part * contact->ends, seen + contact->on_the_way / 2);
        contact->stays = others > 0 ? fmin(1, (stays - seen) / others) : 1;
        contact->is_shared = (seen + contact->own_moves > 0 && part >= MOSTLY) ||
                             (contact->writes && contact->on_the_way > MOSTLY * contact->ends);
        /* Among many units, some fall short by accident. */
        surprise_by_unit += fmax(surprise(contact->ends, seen, due),
                                 surprise(contact->line_moves, contact->own_moves, moves_due)) -
                            fmin(fmax(due, moves_due), 1) / 2;
        ends += contact->ends, same += seen,
            shared += fmax(seen, 2 * contact->own_moves) + contact->on_the_way;
        expected += due, stay += stays;
    }
    double part = ends > 0 ? stay / ends : 1;
    bool is_false = (part <= 1 - LEAST_PART || (1 - part) * share >= NOTABLE_SHARE) &&
                    fmax(surprise(ends, same, expected), surprise_by_unit) >= log(LEAST_ODDS);
    bool is_true = part >= LEAST_PART && shared >= LEAST_CONFLICTS - 0.5;
    if (ends < 2 * LEAST_CONFLICTS - 0.5 || (!is_false && (!is_true || part < MOSTLY)))
        is_false = is_true = false;
    /* What is too rare to count for the verdict does not count for the advice either. */
    VEC_EACH (contact, contacts) {
        contact->stays = !is_false ? 1 : is_true ? contact->stays : 0;
        contact->is_shared |=
            is_true && !is_false && contact->on_same_bytes + contact->own_moves > 0;
    }
    *staying = !is_false ? 1 : is_true ? part : 0;
    return is_false ? (is_true ? VERDICT_MIXED : VERDICT_FALSE_SHARING)
                    : (is_true ? VERDICT_TRUE_SHARING : VERDICT_UNCLEAR);
}

double clash_staying(const struct scene *scene, const contact_list *contacts,
                     const struct clash *clash)
{
    const struct use *a = &scene->uses.items[clash->earlier], *b = &scene->uses.items[clash->later];
    if (units_overlap(a->unit, b->unit))
        return 1;
    return (contacts->items[a->contact].stays + contacts->items[b->contact].stays) / 2;
}
