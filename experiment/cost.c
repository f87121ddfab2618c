#include "experiment/cost.h"

#include <math.h>
#include <stdlib.h>

enum {
    /* What a transfer costs depends on where the threads land, and three runs often land alike. */
    PAIRS_TO_SETTLE = 5,
};

/* The control is good to about two points, so nothing is decided more finely than this. */
static const double HARMLESS_BELOW = 0.03, WORTH_FROM = 0.05;
static const double NARROW = 0.1;
/* Of the CPU time: a difference between the two kinds of run that needs an explanation. */
static const double GROSS = 0.1;
/* A store's wait lands on later code, but a function's saving beyond this is not its accesses'. */
static const double MOST_LATE_FACTOR = 6;
/* Where no access of a function got faster, their times divide its saving. */
static const double TIE_BREAK = 0.02;
/* Clocks end runs more evenly than work does. */
static const double SAME_DURATION = 0.015;
/* A tenth of what was found is not the same behaviour any more. */
static const double FAINT = 0.1;
/* Of the best runs' time side by side. With less, something else had a CPU for part of the run. */
static const double UNCROWDED = 0.8;

const char *worth_name(enum worth worth)
{
    static const char *const names[] = {NULL, "harmless", "uncertain", "worth-fixing"};
    return names[worth];
}

/* Sums over all pairs. */
struct site_sums {
    double usual, saved, claimed;
};

struct function_sums {
    double saved, at_sites, weight;
};

struct finding_sums {
    double saved[MOST_PAIRS];
    double found, seen; /* its share when it was found, and its seconds in the usual runs */
};

struct ledger {
    const struct cost_map *map;
    const struct trial_pair *pairs;
    size_t count;
    double cpu[MOST_PAIRS];
    double unexplained[MOST_PAIRS]; /* saved in user code, and by no finding */
    double explained, found;
    struct site_sums *sites;
    struct function_sums *functions;
    struct finding_sums *findings;
};

static double weight_of(const struct site_sums *site)
{
    return site->claimed > 0 ? fmax(site->saved, 0) + TIE_BREAK * site->usual : 0;
}

static void add_up(struct ledger *ledger)
{
    const struct cost_map *map = ledger->map;
    for (size_t i = 0; i < ledger->count; i++) {
        const struct sampled_run *usual = &ledger->pairs[i].usual,
                                 *control = &ledger->pairs[i].control;
        ledger->cpu[i] = usual->cpu;
        ledger->unexplained[i] =
            (usual->sampled - usual->spinning) - (control->sampled - control->spinning);
        for (size_t at = 0; at < map->sites.count; at++) {
            ledger->sites[at].usual += usual->at_site[at];
            ledger->sites[at].saved += usual->at_site[at] - control->at_site[at];
        }
        for (size_t at = 0; at < map->function_count; at++)
            ledger->functions[at].saved += usual->in_function[at] - control->in_function[at];
    }
    VEC_EACH (claim, &map->claims)
        ledger->sites[claim->site].claimed += claim->share;
    for (size_t at = 0; at < map->sites.count; at++) {
        struct function_sums *function = &ledger->functions[map->sites.items[at].function];
        function->at_sites += ledger->sites[at].usual;
        function->weight += weight_of(&ledger->sites[at]);
    }
}

/* A function's saving goes to its findings, as far as their own accesses got faster. */
static void settle_claim(struct ledger *ledger, const struct cost_claim *claim)
{
    size_t index = ledger->map->sites.items[claim->site].function;
    const struct site_sums *site = &ledger->sites[claim->site];
    const struct function_sums *function = &ledger->functions[index];
    struct finding_sums *finding = &ledger->findings[claim->finding];
    finding->found += claim->share;
    ledger->found += claim->share;
    if (claim->share <= 0 || function->weight <= 0)
        return;
    finding->seen += site->usual * claim->share / site->claimed;
    double part = claim->share / site->claimed * weight_of(site) / function->weight *
                  fmin(1, MOST_LATE_FACTOR * function->at_sites / fmax(function->saved, 1e-9));
    for (size_t i = 0; i < ledger->count; i++) {
        const struct trial_pair *pair = &ledger->pairs[i];
        double saved = part * (pair->usual.in_function[index] - pair->control.in_function[index]);
        finding->saved[i] += saved;
        ledger->unexplained[i] -= saved;
        ledger->explained += saved;
    }
}

static bool exceeds(const struct ledger *ledger, const double *seconds, double least)
{
    bool always = true;
    for (size_t i = 0; i < ledger->count; i++)
        always &= seconds[i] > least * ledger->cpu[i];
    struct interval share = ratio_of_sums(seconds, ledger->cpu, ledger->count);
    return always || (share.value > least && share.low > 0);
}

static bool control_spins_more(const struct ledger *ledger)
{
    double more[MOST_PAIRS] = {0};
    for (size_t i = 0; i < ledger->count; i++)
        more[i] = ledger->pairs[i].control.spinning - ledger->pairs[i].usual.spinning;
    return exceeds(ledger, more, GROSS);
}

/* In all, or away from the findings, where what they save could hide it. */
static bool control_is_slower(const struct ledger *ledger)
{
    double in_all[MOST_PAIRS] = {0}, elsewhere[MOST_PAIRS] = {0};
    for (size_t i = 0; i < ledger->count; i++) {
        const struct sampled_run *usual = &ledger->pairs[i].usual,
                                 *control = &ledger->pairs[i].control;
        double in_kernel = (control->cpu - control->sampled) - (usual->cpu - usual->sampled);
        in_all[i] = control->cpu - usual->cpu;
        elsewhere[i] = fmax(in_kernel, 0) - ledger->unexplained[i];
    }
    return exceeds(ledger, in_all, GROSS) || exceeds(ledger, elsewhere, GROSS);
}

static struct sampled_run total_of(const struct ledger *ledger, bool of_control)
{
    struct sampled_run total = {0};
    for (const struct trial_pair *at = ledger->pairs; at < ledger->pairs + ledger->count; at++) {
        const struct sampled_run *trial = of_control ? &at->control : &at->usual;
        total.wall += trial->wall;
        total.cpu += trial->cpu;
        total.sampled += trial->sampled;
        total.side_by_side += trial->side_by_side;
        total.tasks += trial->tasks;
    }
    return total;
}

static bool has_fixed_duration(const struct ledger *ledger)
{
    double shortest = INFINITY, longest = 0;
    for (const struct trial_pair *at = ledger->pairs; at < ledger->pairs + ledger->count; at++) {
        shortest = fmin(shortest, fmin(at->usual.wall, at->control.wall));
        longest = fmax(longest, fmax(at->usual.wall, at->control.wall));
    }
    /* On one CPU, each thread needs a time slice to notice that the time is up. */
    return longest - shortest < SAME_DURATION * longest + fmin(0.01, GROSS * longest);
}

/* NULL if the control is a fair one. */
static const char *why_unfair(const struct ledger *ledger)
{
    struct sampled_run usual = total_of(ledger, false), control = total_of(ledger, true);
    if (5 * control.tasks < 4 * usual.tasks)
        return "On one CPU the program starts fewer threads; give it a fixed number.";
    if (control.side_by_side > GROSS * control.cpu)
        return "The program's threads would not stay on one CPU.";
    if (control_spins_more(ledger))
        return "The threads spin while they wait, and on one CPU they spin much longer.";
    if (control_is_slower(ledger))
        return "On one CPU the program needs more time for its work: one core's cache is too small "
               "for its threads, or they keep busy while they wait.";
    if (usual.side_by_side < FAINT * ledger->found * usual.sampled)
        return "The threads hardly ran side by side in the repeated runs; is the machine busy?";
    /* A program that mostly sleeps takes the same time too, but has room for its work. */
    if (has_fixed_duration(ledger) && usual.cpu > (1 + GROSS) * usual.wall)
        return "The program runs for a fixed time, so it does less work on one CPU; give it a "
               "fixed amount of work.";
    if (exceeds(ledger, ledger->unexplained, fmax(GROSS, ledger->explained / usual.cpu / 2)))
        return "On one CPU the program also saves much time away from the findings, so it may "
               "do other work there.";
    return NULL;
}

static double as_share(double value)
{
    return fmin(fmax(value, 0), 1);
}

static struct measured_cost cost_of(const struct ledger *ledger, const struct finding_sums *finding)
{
    struct measured_cost cost = {.pairs = ledger->count};
    if (finding->seen <= FAINT * finding->found * total_of(ledger, false).sampled) {
        cost.why_unknown =
            "The repeated runs spent hardly any time at these accesses, unlike the first.";
        return cost;
    }
    struct interval share = ratio_of_sums(finding->saved, ledger->cpu, ledger->count);
    struct interval rest = ratio_of_sums(ledger->unexplained, ledger->cpu, ledger->count);
    /* What was saved elsewhere may be this finding's, landing late. */
    if (rest.low > 0)
        share.high += rest.value * finding->found / ledger->found;
    cost.cpu_share =
        (struct interval){as_share(share.value), as_share(share.low), as_share(share.high)};
    cost.worth = share.low >= WORTH_FROM       ? WORTH_FIXING
                 : share.high < HARMLESS_BELOW ? WORTH_HARMLESS
                                               : WORTH_UNCERTAIN;
    return cost;
}

static double overlap_of(const struct trial_pair *pair)
{
    return pair->usual.side_by_side / fmax(pair->usual.sampled, 1e-9);
}

/* Threads that had to share a CPU fight over nothing. Keeps at least LEAST_PAIRS. */
static size_t keep_uncrowded(const struct trial_pair *pairs, size_t count, struct trial_pair *kept)
{
    size_t kept_count = 0;
    for (size_t i = 0; i < count; i++) {
        size_t better = 0;
        for (size_t other = 0; other < count; other++)
            better += UNCROWDED * overlap_of(&pairs[other]) > overlap_of(&pairs[i]);
        if (better < LEAST_PAIRS)
            kept[kept_count++] = pairs[i];
    }
    return kept_count;
}

bool costs_estimate(const struct cost_map *map, const struct trial_pair *pairs, size_t count,
                    struct measured_cost *costs)
{
    struct trial_pair kept[MOST_PAIRS];
    struct ledger ledger = {
        .map = map,
        .pairs = kept,
        .count = keep_uncrowded(pairs, count, kept),
        .sites = calloc(map->sites.count + 1, sizeof *ledger.sites),
        .functions = calloc(map->function_count + 1, sizeof *ledger.functions),
        .findings = calloc(map->finding_count + 1, sizeof *ledger.findings),
    };
    bool ok = ledger.sites && ledger.functions && ledger.findings;
    if (ok) {
        add_up(&ledger);
        VEC_EACH (claim, &map->claims)
            settle_claim(&ledger, claim);
        struct measured_cost unfair = {.why_unknown = why_unfair(&ledger), .pairs = ledger.count};
        for (size_t i = 0; i < map->finding_count; i++)
            costs[i] = unfair.why_unknown ? unfair : cost_of(&ledger, &ledger.findings[i]);
    }
    free(ledger.sites);
    free(ledger.functions);
    free(ledger.findings);
    return ok;
}

bool costs_are_settled(const struct measured_cost *costs, size_t count)
{
    for (const struct measured_cost *cost = costs; cost < costs + count; cost++) {
        double width = cost->cpu_share.high - cost->cpu_share.low;
        if (cost->pairs < PAIRS_TO_SETTLE ||
            width > (cost->worth == WORTH_UNCERTAIN ? HARMLESS_BELOW : NARROW))
            return false;
    }
    return true;
}
