/* Weighs what lines showed, alone or together, and says how sure that is. */
#include <math.h>

#include "c2c/model/model.h"
#include "c2c/model/thresholds.h"

void exchange_add_slow(struct exchange *sum, uint64_t samples, uint64_t first, uint64_t last)
{
    if (!samples)
        return;
    sum->first_slow = sum->slow_samples ? min_u64(sum->first_slow, first) : first;
    sum->last_slow = max_u64(sum->last_slow, last);
    sum->slow_samples += samples;
}

void exchange_add(struct exchange *sum, const struct exchange *more)
{
    sum->lines += more->lines;
    sum->cost = add_saturating(sum->cost, more->cost);
    sum->stake = add_saturating(sum->stake, more->stake);
    sum->stalled_cost = add_saturating(sum->stalled_cost, more->stalled_cost);
    sum->samples += more->samples;
    exchange_add_slow(sum, more->slow_samples, more->first_slow, more->last_slow);
    sum->snoops += more->snoops;
    sum->turns += more->turns;
    sum->switches += more->switches;
    sum->returns += more->returns;
    sum->conflicts += more->conflicts;
    sum->atomic_conflicts += more->atomic_conflicts;
    sum->is_recycled |= more->is_recycled;
    for (unsigned scale = 0; scale < LAG_SCALES; scale++) {
        sum->meetings[scale] += more->meetings[scale];
        sum->by_chance[scale] += more->by_chance[scale];
    }
}

bool exchange_stands_alone(const struct exchange *exchange)
{
    return exchange->conflicts >= HIGH_EVIDENCE;
}

static uint64_t lag_of(unsigned scale)
{
    return BIT(FINEST_LAG_SHIFT + scale);
}

static bool falls_short(const struct exchange *exchange, unsigned scale)
{
    return SHORTFALL * exchange->meetings[scale] < exchange->by_chance[scale];
}

/* The finest lag that the sampling does not blur, and that could part two turns. */
static unsigned sharpest_scale(const struct backdrop *backdrop, const struct exchange *exchange)
{
    /* Slow ticks drift past each other, so given time they meet at lags far under their period. */
    bool is_in_step = (double)exchange->slow_samples > MOSTLY * (double)exchange->samples &&
                      exchange->last_slow - exchange->first_slow < backdrop->slow_sweep_ns;
    uint64_t blur = is_in_step ? backdrop->slow_blur_ns : backdrop->blur_ns;
    unsigned scale = 0;
    while (scale + 1 < LAG_SCALES && lag_of(scale) < max_u64(blur, SHORT_TURN_NS))
        scale++;
    return scale;
}

static bool keep_their_distance(const struct backdrop *backdrop, const struct exchange *exchange)
{
    for (unsigned scale = sharpest_scale(backdrop, exchange); scale < LAG_SCALES; scale++)
        if (exchange->by_chance[scale] >= EXPECTED_MEETINGS &&
            (backdrop->is_blur_certain || exchange->meetings[scale] > 0))
            return falls_short(exchange, scale);
    return false;
}

/* The shortest lag at which the threads are seen to mix. */
static uint64_t resolution_of(const struct backdrop *backdrop, const struct exchange *exchange)
{
    for (unsigned scale = 0; scale < LAG_SCALES; scale++)
        if (exchange->meetings[scale] >= LEAST_CONFLICTS && !falls_short(exchange, scale))
            return lag_of(scale);
    return max_u64(lag_of(LAG_SCALES), (backdrop->last_time - backdrop->first_time) /
                                           max_u64(exchange->switches / exchange->lines, 1));
}

static bool is_revisited(const struct exchange *exchange)
{
    return exchange->returns >= (LEAST_CONFLICTS - 1) * exchange->lines;
}

static bool is_most(double part, double whole)
{
    return part > MOSTLY * whole;
}

/*
 * Turns that are shorter than the resolution look like a fight. Plain accesses to the same bytes
 * are often made in such turns, under a lock, so they must be seen at once or seen to stall. Nobody
 * takes turns at atomics or at bytes of their own, but a buffer that is passed on can look so.
 */
static bool is_fight(const struct backdrop *backdrop, const struct exchange *exchange,
                     enum verdict verdict, uint64_t resolution)
{
    bool needs_no_lock = verdict == VERDICT_FALSE_SHARING || verdict == VERDICT_MIXED ||
                         is_most((double)exchange->atomic_conflicts, (double)exchange->conflicts);
    bool meet_often = SHORTFALL * exchange->meetings[sharpest_scale(backdrop, exchange)] >=
                      (float)exchange->switches;
    if (resolution <= AT_ONCE_NS)
        return true;
    if (!is_revisited(exchange))
        return needs_no_lock && (resolution <= SOON_NS || meet_often);
    return needs_no_lock || meet_often ||
           is_most((double)exchange->stalled_cost, (double)exchange->cost);
}

enum standing model_rule(const struct backdrop *backdrop, const struct exchange *exchange,
                         contact_list *contacts, struct ruling *ruling)
{
    double staying;
    enum verdict verdict = contacts_split(
        contacts, (double)exchange->cost / (double)max_u64(backdrop->cost, 1), &staying);
    /* The smallest cost keeps the verdict of lines whose samples cost nothing. */
    double told = verdict == VERDICT_UNCLEAR ? 0 : (double)max_u64(exchange->cost, 1);
    *ruling = (struct ruling){
        .cost = exchange->cost,
        .samples = exchange->samples,
        .removable_cost = told * (1 - staying),
        .staying_cost = told * staying,
        .notable_cost = NOTABLE_SHARE * (double)backdrop->cost,
        .conflicts = exchange->conflicts,
        .snoops = exchange->snoops,
    };
    if (exchange->snoops)
        return STANDING_CONTENDED;
    if (keep_their_distance(backdrop, exchange))
        return STANDING_INNOCENT;
    ruling->resolution_ns = resolution_of(backdrop, exchange);
    if (!exchange->is_recycled && is_fight(backdrop, exchange, verdict, ruling->resolution_ns))
        return STANDING_CONTENDED;
    ruling->cost = exchange->stake;
    return is_revisited(exchange) ? STANDING_UNDECIDED : STANDING_SCATTERED;
}

void ruling_add(struct ruling *sum, const struct ruling *more)
{
    if (more->cost >= sum->cost)
        sum->resolution_ns = more->resolution_ns;
    sum->cost = add_saturating(sum->cost, more->cost);
    sum->samples += more->samples;
    sum->removable_cost += more->removable_cost;
    sum->staying_cost += more->staying_cost;
    sum->notable_cost = more->notable_cost;
    sum->conflicts += more->conflicts;
    sum->snoops += more->snoops;
}

enum verdict ruling_verdict(const struct ruling *ruling)
{
    double told = ruling->removable_cost + ruling->staying_cost;
    if (told <= 0 || told < LEAST_PART * (double)ruling->cost)
        return VERDICT_UNCLEAR;
    if (ruling->staying_cost < LEAST_PART * told)
        return VERDICT_FALSE_SHARING;
    return ruling->removable_cost < fmin(LEAST_PART * told, ruling->notable_cost)
               ? VERDICT_TRUE_SHARING
               : VERDICT_MIXED;
}

static uint64_t evidence_of(const struct ruling *ruling)
{
    if (!ruling->snoops)
        return ruling->conflicts;
    return max_u64(ruling->snoops,
                   min_u64(ruling->conflicts, CONFLICTS_OF_A_SNOOP * ruling->snoops));
}

enum confidence ruling_confidence(const struct ruling *ruling)
{
    uint64_t evidence = min_u64(evidence_of(ruling), ruling->conflicts);
    if (ruling_verdict(ruling) == VERDICT_UNCLEAR || evidence < MEDIUM_EVIDENCE)
        return CONFIDENCE_LOW;
    return evidence < HIGH_EVIDENCE || ruling->resolution_ns > SOON_NS ? CONFIDENCE_MEDIUM
                                                                       : CONFIDENCE_HIGH;
}

bool ruling_is_above_floor(const struct ruling *ruling, double share)
{
    double error = 1 / sqrt((double)max_u64(evidence_of(ruling), 1));
    return share * (1 - FLOOR_MARGIN * error) >= DISPLAY_FLOOR;
}
