#include "c2c/compare/gate.h"

#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/text.h"
#include "c2c/compare/diff.h"
#include "c2c/model/account.h"
#include "c2c/model/thresholds.h"

static const struct rule_name {
    const char *name;
    unsigned verdicts;
} rule_names[] = {
    {"false-sharing", 1u << VERDICT_FALSE_SHARING | 1u << VERDICT_MIXED},
    {"true-sharing", 1u << VERDICT_TRUE_SHARING | 1u << VERDICT_MIXED},
    {"lock-wait", 1u << GATE_LOCK_WAIT},
    {"any", (2u << VERDICT_UNCLEAR) - 1},
};

/* Returns the end of the rule, or NULL if it is none. */
static const char *add_rule(struct gate *gate, const char *text)
{
    size_t length = strcspn(text, ":,");
    unsigned verdicts = 0;
    for (size_t i = 0; i < COUNT_OF(rule_names); i++)
        if (strlen(rule_names[i].name) == length && strncmp(text, rule_names[i].name, length) == 0)
            verdicts = rule_names[i].verdicts;
    double percent = 0;
    text += length;
    if (*text == ':') {
        char *end;
        percent = strtod(text + 1, &end);
        if (end == text + 1 || !(percent >= 0 && percent <= 100))
            return NULL;
        text = end + (*end == '%');
    }
    for (unsigned verdict = 0; verdict <= GATE_LOCK_WAIT; verdict++) {
        bool is_stricter =
            !(gate->verdicts & 1u << verdict) || percent / 100 < gate->least_share[verdict];
        if ((verdicts & 1u << verdict) && is_stricter)
            gate->least_share[verdict] = percent / 100;
    }
    gate->verdicts |= verdicts;
    return verdicts && (!*text || *text == ',') ? text : NULL;
}

bool gate_add_rules(struct gate *gate, const char *rules, struct error *error)
{
    for (const char *at = rules; (at = add_rule(gate, at)); at++)
        if (!*at)
            return true;
    return FAIL(
        error, ERROR_USAGE,
        "--fail-on takes false-sharing, true-sharing, any or lock-wait, each with an optional "
        ":PERCENT from 0 to 100, not '%s'",
        rules);
}

static bool hash_name(const char *name, uint64_t *hash)
{
    struct buffer shown = {0}, plain = {0};
    text_append_printable(&shown, name, false);
    name_without_lines(buffer_text(&shown), &plain);
    *hash = hash_string(buffer_text(&plain));
    bool ok = !shown.failed && !plain.failed;
    buffer_free(&shown);
    buffer_free(&plain);
    return ok;
}

bool gate_accept(struct gate *gate, const char *name, struct error *error)
{
    uint64_t hash;
    if (!gate->accepted.entry_size)
        gate->accepted = TABLE_OF(struct acceptance, uint64_t);
    struct acceptance *entry =
        hash_name(name, &hash) ? table_insert(&gate->accepted, &hash, NULL) : NULL;
    return (entry && (entry->name = arena_strdup(&gate->names, name))) || FAIL_MEMORY(error);
}

bool gate_accept_lines(struct gate *gate, const char *text, struct error *error)
{
    char *rest = arena_strdup(&gate->names, text);
    bool ok = rest || FAIL_MEMORY(error);
    for (const char *line; ok && (line = text_next_line(&rest));)
        ok = *line == '#' || gate_accept(gate, line, error);
    return ok;
}

void gate_free(struct gate *gate)
{
    table_free(&gate->accepted);
    arena_free(&gate->names);
}

static struct acceptance *acceptance_of(const struct gate *gate, const char *name)
{
    uint64_t hash;
    return gate->accepted.count && hash_name(name, &hash) ? table_find(&gate->accepted, &hash)
                                                          : NULL;
}

void gate_mark_used(struct gate *gate, const char *name)
{
    struct acceptance *entry = acceptance_of(gate, name);
    if (entry)
        entry->is_used = true;
}

static bool is_accepted(const struct gate *gate, const struct gist *gist)
{
    return acceptance_of(gate, gist->name) || acceptance_of(gate, gist->id);
}

bool gate_stops(const struct gate *gate, const struct gist *gist)
{
    return (gate->verdicts & 1u << gist->verdict) &&
           gist->share >= gate->least_share[gist->verdict] && !is_accepted(gate, gist);
}

/* Spinning on a lock is waiting for it too. A minor wait counts only if the rule names a share. */
bool gate_stops_wait(const struct gate *gate, const struct wait *wait, bool is_listed)
{
    double least = gate->least_share[GATE_LOCK_WAIT];
    return (gate->verdicts & 1u << GATE_LOCK_WAIT) &&
           (wait->kind == WAIT_LOCK || (wait->data && wait->data->is_lock)) &&
           (least > 0 ? wait->share >= least : is_listed) &&
           !is_accepted(gate, &(struct gist){.id = wait->id, .name = wait->name});
}

/* The least share that fails the gate; `usual` stands in for a rule without one. */
static double stake_of(const struct gate *gate, enum verdict verdict, double usual)
{
    if (!(gate->verdicts & 1u << verdict))
        return HUGE_VAL;
    return gate->least_share[verdict] > 0 ? gate->least_share[verdict] : usual;
}

struct gate_result gate_apply(const struct gate *gate, const struct analysis *analysis)
{
    struct gate_result result = {0};
    double sums[VERDICT_UNCLEAR + 1] = {0}, unclear = 0, stake = HUGE_VAL;
    VEC_EACH (finding, &analysis->findings) {
        struct gist gist = finding_gist(finding);
        result.is_failed |= gate_stops(gate, &gist);
        if (gist.verdict == VERDICT_UNCLEAR && !is_accepted(gate, &gist))
            unclear = fmax(unclear, gist.share);
    }
    VEC_EACH (gist, &analysis->below_floor)
        sums[gist->verdict] += is_accepted(gate, gist) ? 0 : gist->share;
    /* Only the rule "any" covers what is unclear, and mixed findings count as both kinds. */
    for (enum verdict verdict = 0; verdict <= VERDICT_UNCLEAR; verdict++) {
        double least = stake_of(gate, verdict, NOTABLE_SHARE);
        double sum = verdict == VERDICT_UNCLEAR ? sums[0] + sums[1] + sums[2] + sums[3]
                     : verdict == VERDICT_MIXED ? 0
                                                : sums[verdict] + sums[VERDICT_MIXED];
        if (sum >= least)
            result.share_below_floor = fmax(result.share_below_floor, sum);
        stake = fmin(stake, stake_of(gate, verdict, USUAL_STAKE));
    }
    result.is_failed |= result.share_below_floor > 0;
    VEC_EACH (wait, &analysis->waits)
        result.is_failed |= gate_stops_wait(gate, wait, true);
    VEC_EACH (wait, &analysis->minor_waits)
        result.is_failed |= gate_stops_wait(gate, wait, false);
    result.lacks_waits = (gate->verdicts & 1u << GATE_LOCK_WAIT) && analysis->why_waits_unknown;
    const struct blind_spot *blindest = account_blindest(&analysis->account);
    result.blind_spot = blindest->could_hold > stake ? blindest : NULL;
    const struct blind_spot *cut = &analysis->account.blind_spots[BLIND_CUT];
    if (!result.blind_spot && (gate->verdicts & 1u << GATE_LOCK_WAIT) &&
        cut->could_hold > USUAL_STAKE)
        result.blind_spot = cut;
    unclear = fmax(unclear, sums[VERDICT_UNCLEAR]);
    result.unclear_share = unclear > stake ? unclear : 0;
    return result;
}
