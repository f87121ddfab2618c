#include "c2c/compare/wait_diff.h"

#include <math.h>

#include "base/text.h"
#include "c2c/model/thresholds.h"

static bool have_one_name(const struct digest_wait *a, const struct digest_wait *b)
{
    struct buffer first = {0}, second = {0};
    name_without_lines(a->name, &first);
    name_without_lines(b->name, &second);
    bool is_same = !strcmp(buffer_text(&first), buffer_text(&second));
    buffer_free(&first);
    buffer_free(&second);
    return is_same;
}

/* A lock without a name goes by the function that waits most, which two runs may disagree on. */
static bool have_one_waiter(const struct digest_wait *a, const struct digest_wait *b)
{
    if (!text_ends_with(a->name, "()") || !text_ends_with(b->name, "()"))
        return false;
    for (size_t i = 0; i < COUNT_OF(a->waiters) && a->waiters[i]; i++)
        for (size_t j = 0; j < COUNT_OF(b->waiters); j++)
            if (!text_compare(a->waiters[i], b->waiters[j]))
                return true;
    return false;
}

static bool are_identical(const struct digest_wait *a, const struct digest_wait *b)
{
    return !strcmp(a->name, b->name);
}

static void pair_up(struct comparison *comparison, bool *taken,
                    bool (*match)(const struct digest_wait *, const struct digest_wait *))
{
    VEC_EACH (difference, &comparison->waits) {
        for (size_t i = 0; !difference->after && i < comparison->after->waits.count; i++) {
            const struct digest_wait *wait = &comparison->after->waits.items[i];
            if (!taken[i] && wait->kind == difference->before->kind &&
                match(difference->before, wait)) {
                taken[i] = true;
                difference->after = wait;
            }
        }
    }
}

static double share_of(const struct digest_wait *wait)
{
    return wait ? wait->share : 0;
}

static double variance_of(const struct digest_wait *wait)
{
    return wait ? wait->share * wait->share * (1 - wait->share) / (double)max_u64(wait->ticks, 1)
                : 0;
}

static bool has_watched(const struct digest *digest, enum wait_kind kind)
{
    return kind == WAIT_SPIN ? digest->time.spinning >= 0
                             : digest->time.blocked >= 0 && !digest->waits_were_hidden;
}

static void judge_wait(const struct comparison *comparison, struct wait_difference *difference)
{
    const struct digest_wait *was = difference->before, *is = difference->after;
    double before = share_of(was), after = share_of(is), larger = fmax(before, after);
    bool rose = after > before;
    /* Waits owe more to the scheduler than findings do, so two runs differ by more. */
    double between_runs = fmax(2 * NOTABLE_SHARE, fmin(0.25, 0.5 * larger));
    difference->noise = fmax(between_runs, SIGNIFICANT * sqrt(variance_of(was) + variance_of(is)));
    difference->change = CHANGE_SAME;
    if (fabs(after - before) <= difference->noise || !(rose ? is : was)->is_listed)
        return;
    /* A run that got faster elsewhere raises the share of a wait that is as long as it was. */
    if (was && is && !comparison->has_same_duration &&
        (rose ? is->seconds : was->seconds) <= 1.25 * (rose ? was->seconds : is->seconds))
        return;
    if (!has_watched(rose ? comparison->before : comparison->after, (rose ? is : was)->kind))
        difference->is_unknown = true;
    else if (rose)
        difference->change = was ? CHANGE_WORSE : CHANGE_NEW;
    else
        difference->change = is ? CHANGE_BETTER : CHANGE_FIXED;
}

static int order_differences(const void *first, const void *second)
{
    const struct wait_difference *a = first, *b = second;
    double x = fmax(share_of(a->before), share_of(a->after));
    double y = fmax(share_of(b->before), share_of(b->after));
    int order = order_changes(a->change, b->change);
    order = order ? order : (x < y) - (x > y);
    return order ? order : strcmp(wait_of_difference(a)->name, wait_of_difference(b)->name);
}

bool compare_waits(struct comparison *comparison)
{
    bool taken[MOST_COMPARED_WAITS] = {0}, ok = true;
    VEC_EACH (wait, &comparison->before->waits)
        ok = ok && VEC_PUSH(&comparison->waits, (struct wait_difference){.before = wait});
    pair_up(comparison, taken, are_identical);
    pair_up(comparison, taken, have_one_name);
    pair_up(comparison, taken, have_one_waiter);
    for (size_t i = 0; ok && i < comparison->after->waits.count; i++)
        ok = taken[i] ||
             VEC_PUSH(&comparison->waits,
                      (struct wait_difference){.after = &comparison->after->waits.items[i]});
    size_t kept = 0;
    VEC_EACH (difference, &comparison->waits) {
        judge_wait(comparison, difference);
        if ((difference->before && difference->before->is_listed) ||
            (difference->after && difference->after->is_listed))
            comparison->waits.items[kept++] = *difference;
        /* A report from before waits were watched stays as good a baseline as it was. */
        comparison->is_conclusive &=
            !difference->is_unknown ||
            !(comparison->before->waits_were_hidden || comparison->after->waits_were_hidden);
    }
    comparison->waits.count = kept;
    VEC_SORT(&comparison->waits, order_differences);
    return ok;
}
