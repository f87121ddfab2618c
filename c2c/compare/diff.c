#include "c2c/compare/diff.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "c2c/compare/wait_diff.h"
#include "c2c/model/thresholds.h"

/* Clocks end runs more evenly than work does. */
static const double SAME_DURATION = 0.02;
/* Of the time before a fix: less than this was there all along, hidden behind what was fixed. */
static const double UNCOVERED = 0.02;

const char *change_name(enum change change)
{
    static const char *const names[] = {"new", "worse", "same", "better", "fixed"};
    return names[change];
}

void name_without_lines(const char *name, struct buffer *out)
{
    while (*name) {
        if (name[0] == ':' && isdigit((unsigned char)name[1]))
            name += 1 + strspn(name + 1, "0123456789");
        else
            buffer_append(out, name++, 1);
    }
}

static double share_of(const struct digest_entry *entry)
{
    return entry ? entry->share : 0;
}

/*
 * Counting noise, and a floor for what it does not cover: two runs of one program differ in how
 * their threads are placed and how much they overlap.
 */
static double noise_between(const struct comparison *comparison, double before, double after)
{
    double first = (double)max_u64(comparison->before->effective_ticks, 1);
    double second = (double)max_u64(comparison->after->effective_ticks, 1);
    double pooled = (before * first + after * second) / (first + second);
    double counting = SIGNIFICANT * sqrt(pooled * (1 - pooled) * (1 / first + 1 / second));
    double between_runs = fmax(0.002, fmin(0.2, 0.4 * fmax(before, after)));
    return fmax(counting, between_runs);
}

static enum digest_rank rank_of(const struct digest_entry *entry)
{
    return entry ? entry->rank : RANK_UNDECIDED;
}

static void judge_change(const struct comparison *comparison, struct difference *difference)
{
    double before = share_of(difference->before), after = share_of(difference->after);
    bool rose = after > before;
    difference->noise = noise_between(comparison, before, after);
    double beyond_noise = fabs(after - before) - difference->noise;
    /* Silence is evidence only where the finding could not have hidden. */
    double could_hide = (rose ? comparison->before : comparison->after)->could_hide;
    difference->change = CHANGE_SAME;
    if (beyond_noise <= 0 ||
        rank_of(rose ? difference->after : difference->before) == RANK_UNDECIDED)
        return;
    if (could_hide >= fabs(after - before) / 2)
        difference->is_unknown = true;
    else if (rose)
        difference->change = difference->before ? CHANGE_WORSE : CHANGE_NEW;
    else
        difference->change = difference->after ? CHANGE_BETTER : CHANGE_FIXED;
}

/* What no side lists and is no change by itself may yet be one in sum. False without memory. */
static bool fold_small_differences(struct comparison *comparison)
{
    static const char name[] = "the findings below the floor";
    struct digest_entry *before = &comparison->small_before, *after = &comparison->small_after;
    *before = *after = (struct digest_entry){.name = name, .rank = RANK_BELOW_FLOOR};
    size_t kept = 0;
    VEC_EACH (difference, &comparison->differences) {
        uint64_t rank = max_u64(rank_of(difference->before), rank_of(difference->after));
        if (rank == RANK_LISTED || difference->change != CHANGE_SAME || difference->is_unknown) {
            comparison->differences.items[kept++] = *difference;
        } else if (rank == RANK_BELOW_FLOOR) {
            before->share = fmin(1, before->share + share_of(difference->before));
            after->share = fmin(1, after->share + share_of(difference->after));
        }
    }
    comparison->differences.count = kept;
    struct difference sum = {name, before->share > 0 ? before : NULL,
                             after->share > 0 ? after : NULL, .change = CHANGE_SAME};
    judge_change(comparison, &sum);
    return fmax(before->share, after->share) < NOTABLE_SHARE ||
           VEC_PUSH(&comparison->differences, sum);
}

/* Fixing one finding raises the shares of all others, though they cost what they did. */
static void discount_knock_on_changes(struct comparison *comparison)
{
    double gone = 0, come = 0;
    VEC_EACH (difference, &comparison->differences) {
        gone += difference->change == CHANGE_FIXED ? share_of(difference->before) : 0;
        come += difference->change == CHANGE_NEW ? share_of(difference->after) : 0;
    }
    VEC_EACH (difference, &comparison->differences) {
        bool rose = difference->change == CHANGE_WORSE;
        if ((!rose && difference->change != CHANGE_BETTER) || gone >= 1 || come >= 1)
            continue;
        double before = fmin(1, share_of(difference->before) / (1 - gone));
        double after = fmin(1, share_of(difference->after) / (1 - come));
        if ((rose ? after - before : before - after) <=
            noise_between(comparison, before, after) / 2)
            difference->change = CHANGE_SAME;
    }
}

static bool has_same_duration(const struct digest *before, const struct digest *after)
{
    double longer = fmax(before->time.wall, after->time.wall);
    return longer > 0 && fabs(before->time.wall - after->time.wall) < SAME_DURATION * longer;
}

/*
 * A run that gets faster raises the share of whatever takes as long as it did, and a slower one
 * lowers it. So a change has to hold in seconds too, which are shares of the longer run.
 */
static void discount_changes_of_speed(struct comparison *comparison)
{
    double first = comparison->before->time.sampled, second = comparison->after->time.sampled;
    if (first <= 0 || second <= 0 || comparison->has_same_duration)
        return;
    double longer = fmax(first, second), saved = 0;
    VEC_EACH (difference, &comparison->differences)
        if (difference->change > CHANGE_SAME)
            saved += share_of(difference->before) * first - share_of(difference->after) * second;
    VEC_EACH (difference, &comparison->differences) {
        bool rose = difference->change < CHANGE_SAME;
        if (rose ? second >= first : difference->change != CHANGE_BETTER || second <= first)
            continue;
        double before = share_of(difference->before) * first / longer;
        double after = share_of(difference->after) * second / longer;
        double noise = fmax(noise_between(comparison, before, after),
                            rose ? fmin(UNCOVERED, saved / longer) : 0);
        difference->is_by_speed = (rose ? after - before : before - after) <= noise;
        if (difference->is_by_speed)
            difference->change = CHANGE_SAME;
    }
}

struct unmatched {
    uint64_t hash;
    size_t index_plus_one;
};

static uint64_t hash_of_name(const char *name, bool exact, struct buffer *scratch)
{
    if (exact)
        return hash_string(name);
    buffer_truncate(scratch, 0);
    name_without_lines(name, scratch);
    return hash_string(buffer_text(scratch));
}

/* Gives each finding of `before` that has no partner yet the one of `after` with its name. */
static bool match(struct comparison *comparison, bool *taken, bool exact)
{
    const struct digest *after = comparison->after;
    struct table names = TABLE_OF(struct unmatched, uint64_t);
    struct buffer scratch = {0};
    bool ok = true;
    for (size_t i = after->findings.count; ok && i-- > 0;) {
        if (taken[i])
            continue;
        uint64_t hash = hash_of_name(after->findings.items[i].name, exact, &scratch);
        struct unmatched *entry = table_insert(&names, &hash, NULL);
        if ((ok = entry))
            entry->index_plus_one = i + 1;
    }
    VEC_EACH (difference, &comparison->differences) {
        uint64_t hash = hash_of_name(difference->name, exact, &scratch);
        const struct unmatched *entry = difference->after ? NULL : table_find(&names, &hash);
        if (entry && !taken[entry->index_plus_one - 1]) {
            taken[entry->index_plus_one - 1] = true;
            difference->after = &after->findings.items[entry->index_plus_one - 1];
        }
    }
    ok = ok && !scratch.failed;
    buffer_free(&scratch);
    table_free(&names);
    return ok;
}

int order_changes(enum change a, enum change b)
{
    return compare_u64(a == CHANGE_SAME ? CHANGE_FIXED + 1 : a,
                       b == CHANGE_SAME ? CHANGE_FIXED + 1 : b);
}

static int order_differences(const void *first, const void *second)
{
    const struct difference *a = first, *b = second;
    double x = fmax(share_of(a->before), share_of(a->after));
    double y = fmax(share_of(b->before), share_of(b->after));
    if (a->change != b->change)
        return order_changes(a->change, b->change);
    return x != y ? (x < y) - (x > y) : strcmp(a->name, b->name);
}

bool compare_digests(const struct digest *before, const struct digest *after,
                     struct comparison *comparison, struct error *error)
{
    *comparison = (struct comparison){.before = before, .after = after};
    if (before->source && after->source && strcmp(before->source, after->source) != 0)
        return FAIL(error, ERROR_USAGE,
                    "%s was recorded with %s and %s with %s, and their shares measure different "
                    "things; record both with the same --source",
                    before->path, before->source, after->path, after->source);
    bool *taken = calloc(after->findings.count + 1, sizeof *taken);
    bool ok = taken;
    VEC_EACH (entry, &before->findings)
        ok = ok && VEC_PUSH(&comparison->differences,
                            (struct difference){.name = entry->name, .before = entry});
    /* An edit moves allocation sites to other lines. */
    ok = ok && match(comparison, taken, true) && match(comparison, taken, false);
    for (size_t i = 0; ok && i < after->findings.count; i++) {
        const struct digest_entry *entry = &after->findings.items[i];
        ok = taken[i] || VEC_PUSH(&comparison->differences,
                                  (struct difference){.name = entry->name, .after = entry});
    }
    free(taken);
    VEC_EACH (difference, &comparison->differences)
        judge_change(comparison, difference);
    ok = ok && fold_small_differences(comparison);
    comparison->has_same_duration = has_same_duration(before, after);
    discount_changes_of_speed(comparison);
    discount_knock_on_changes(comparison);
    comparison->is_conclusive = !before->why_inconclusive && !after->why_inconclusive;
    VEC_EACH (difference, &comparison->differences)
        comparison->is_conclusive &= !difference->is_unknown;
    VEC_SORT(&comparison->differences, order_differences);
    return (ok && compare_waits(comparison)) || FAIL_MEMORY(error);
}

void comparison_free(struct comparison *comparison)
{
    VEC_FREE(&comparison->differences);
    VEC_FREE(&comparison->waits);
}

bool comparison_is_worse(const struct comparison *comparison)
{
    bool is_worse = false;
    VEC_EACH (difference, &comparison->differences)
        is_worse |= difference->change < CHANGE_SAME;
    VEC_EACH (difference, &comparison->waits)
        is_worse |= difference->change < CHANGE_SAME;
    return is_worse;
}
