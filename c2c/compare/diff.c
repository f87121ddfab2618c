#include "c2c/compare/diff.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/text.h"

/* Standard errors. High, because a report has many findings and samples are not independent. */
static const double SIGNIFICANT = 3.5;

const char *change_name(enum change change)
{
    static const char *const names[] = {"new", "worse", "same", "better", "fixed"};
    return names[change];
}

static bool keep_text(struct digest *digest, const char **text)
{
    return !*text || (*text = arena_strdup(&digest->arena, *text));
}

bool digest_add(struct digest *digest, struct digest_entry entry, struct error *error)
{
    return (keep_text(digest, &entry.name) && keep_text(digest, &entry.verdict) &&
            VEC_PUSH(&digest->findings, entry)) ||
           FAIL_MEMORY(error);
}

bool digest_of_analysis(const struct analysis *analysis, struct digest *digest, struct error *error)
{
    digest->path = analysis->path;
    digest->source = analysis->source;
    digest->why_inconclusive = analysis->why_inconclusive;
    digest->ticks = analysis->ticks;
    if (!keep_text(digest, &digest->path) || !keep_text(digest, &digest->source) ||
        !keep_text(digest, &digest->why_inconclusive))
        return FAIL_MEMORY(error);
    struct buffer name = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < analysis->findings.count; i++) {
        const struct finding *finding = &analysis->findings.items[i];
        /* As a saved report has it. */
        buffer_truncate(&name, 0);
        text_append_printable(&name, finding->name, false);
        struct digest_entry entry = {buffer_text(&name), verdict_name(finding->verdict),
                                     finding->share};
        ok = name.failed ? FAIL_MEMORY(error) : digest_add(digest, entry, error);
    }
    buffer_free(&name);
    return ok;
}

void digest_free(struct digest *digest)
{
    VEC_FREE(&digest->findings);
    arena_free(&digest->arena);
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
    double first = (double)max_u64(comparison->before->ticks, 1);
    double second = (double)max_u64(comparison->after->ticks, 1);
    double pooled = (before * first + after * second) / (first + second);
    double counting = SIGNIFICANT * sqrt(pooled * (1 - pooled) * (1 / first + 1 / second));
    double between_runs = fmax(0.002, fmin(0.2, 0.4 * fmax(before, after)));
    return fmax(counting, between_runs);
}

static void judge_change(const struct comparison *comparison, struct difference *difference)
{
    double before = share_of(difference->before), after = share_of(difference->after);
    difference->noise = noise_between(comparison, before, after);
    /* A blind recording's silence is no evidence, for better or for worse. */
    bool blind = comparison->before->why_inconclusive || comparison->after->why_inconclusive;
    if (blind || fabs(after - before) <= difference->noise)
        difference->change = CHANGE_SAME;
    else if (after > before)
        difference->change = difference->before ? CHANGE_WORSE : CHANGE_NEW;
    else
        difference->change = difference->after ? CHANGE_BETTER : CHANGE_FIXED;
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

static int order_differences(const void *first, const void *second)
{
    const struct difference *a = first, *b = second;
    double x = fmax(share_of(a->before), share_of(a->after));
    double y = fmax(share_of(b->before), share_of(b->after));
    if (a->change != b->change && (a->change == CHANGE_SAME || b->change == CHANGE_SAME))
        return a->change == CHANGE_SAME ? 1 : -1;
    if (a->change != b->change)
        return compare_u64(a->change, b->change);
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
    discount_knock_on_changes(comparison);
    VEC_SORT(&comparison->differences, order_differences);
    return ok || FAIL_MEMORY(error);
}
