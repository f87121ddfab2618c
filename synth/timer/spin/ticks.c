#include "synth/timer/spin/ticks.h"

struct tally_key {
    uint32_t loop, tid;
};

struct spin_tally {
    struct tally_key key;
    uint64_t ticks[SPIN_PROVEN + 1];
};

static enum spin_evidence evidence_of(const struct spin *spin, const struct results *results)
{
    unsigned passed = 0;
    for (size_t i = 0; i < spin->route.checks.count; i++) {
        const struct check *check = &spin->route.checks.items[i];
        uint64_t value;
        if (check_fails(check, results))
            return SPIN_REFUTED;
        if (result_of(results, check->left, &value) && result_of(results, check->right, &value))
            passed |= spin->branch_of_check[i];
    }
    if (spin->is_provable && !(spin->proof & ~passed))
        return SPIN_PROVEN;
    return spin->trace && !(spin->trace & ~passed) ? SPIN_LIKELY : SPIN_UNKNOWN;
}

void spin_sight(struct tick *tick, struct spin_sighting *sighting)
{
    *sighting = (struct spin_sighting){0};
    VEC_EACH (spin, &tick->spin->spins) {
        struct results results;
        formula_evaluate(spin->route.steps.items, spin->route.steps.count, &tick->view, &results);
        enum spin_evidence evidence = evidence_of(spin, &results);
        if (sighting->spin && 2 * evidence + spin->mark.only_waits <=
                                  2 * sighting->evidence + sighting->spin->mark.only_waits)
            continue;
        *sighting = (struct spin_sighting){.spin = spin, .mark = spin->mark, .evidence = evidence};
        for (size_t i = 0; i < spin->route.accesses.count; i++)
            if (!find_address(&spin->route.accesses.items[i], &results, &sighting->addresses[i]))
                sighting->addresses[i] = 0;
    }
}

static struct tally_key key_of(const struct tick *tick, const struct spin *spin)
{
    return (struct tally_key){spin->mark.loop, tick->view.tid};
}

void spin_tallies_init(struct table *tallies)
{
    *tallies = TABLE_OF(struct spin_tally, struct tally_key);
}

bool spin_tallies_fill(struct table *tallies, struct tick *ticks, size_t count)
{
    for (struct tick *tick = ticks; tick < ticks + count; tick++) {
        struct spin_sighting sighting;
        if (!tick->spin)
            continue;
        spin_sight(tick, &sighting);
        struct tally_key key = key_of(tick, sighting.spin);
        struct spin_tally *tally = table_insert(tallies, &key, NULL);
        if (!tally)
            return false;
        tally->ticks[sighting.evidence]++;
    }
    return true;
}

bool tick_spins(const struct resolver *resolver, struct tick *tick, struct spin_sighting *sighting)
{
    spin_sight(tick, sighting);
    if (sighting->evidence == SPIN_PROVEN || sighting->evidence == SPIN_REFUTED)
        return sighting->evidence == SPIN_PROVEN;
    const struct spin *spin = sighting->spin;
    struct tally_key key = key_of(tick, spin);
    const struct spin_tally *tally = table_find(&resolver->spin_tallies, &key);
    if (!tally || (spin->follows_load && sighting->evidence == SPIN_UNKNOWN))
        return false;
    if (tally->ticks[SPIN_PROVEN] > tally->ticks[SPIN_REFUTED])
        return true;
    if (spin->follows_load)
        return false;
    uint64_t passing = 1 + tally->ticks[SPIN_REFUTED];
    VEC_EACH (ip, &spin->route.approach)
        passing += resolver_visits(resolver, tick, *ip);
    if (tally->ticks[SPIN_PROVEN] + tally->ticks[SPIN_LIKELY] >= DISMISSAL_RATIO * passing)
        return true;
    /*
     * A short loop may have nearly all its ticks at one place where nothing can be told. If no load
     * explains that pile, going round does; but such a loop needs a writer that is seen.
     */
    if (!tally->ticks[SPIN_PROVEN]) {
        sighting->mark.only_waits = sighting->mark.answers = false;
        sighting->mark.loop ^= 2;
    }
    return !spin->follows_poll &&
           resolver_visits(resolver, tick, tick->ip) >= DISMISSAL_RATIO * passing;
}

void spin_explain(const struct spin_sighting *sighting, struct resolution *resolution)
{
    const struct planned_access *poll = sighting->spin->route.accesses.items;
    if (!resolution->blindness && !resolution->lost_count)
        return;
    /* A plain read of a lock is flagged as locked too, and would pass for a write. */
    bool is_an_access = (poll->flags & SAMPLE_EXACT) &&
                        (poll->flags & (SAMPLE_LOCKED | SAMPLE_STORE)) != SAMPLE_LOCKED;
    if (sighting->addresses[0] && is_an_access) {
        resolution->accesses[0] = (struct resolved_access){poll, sighting->addresses[0]};
        resolution->count = resolution->total_weight = 1;
    } else if (!sighting->mark.only_waits) {
        return;
    }
    resolution->blindness = BLIND_NOT;
}
