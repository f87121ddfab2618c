#include "synth/flow/stretches.h"

#include <stdlib.h>

#include "base/hash.h"

enum {
    /* So that no 4% of the work go by unseen, which is less than a clean report vouches for. */
    LEAST_STRETCHES = 64,
    LEAST_ONE_IN = 3, /* below that, the margins of the stretches eat the gain */
    MOST_ONE_IN = 64,
};

static int by_value(const void *left, const void *right)
{
    return compare_u64(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* The median time between two marks of a thread. */
static uint64_t usual_period(const tick_list *marks, uint64_t *scratch)
{
    const struct traced_tick *all = marks->items;
    size_t count = 0;
    for (size_t i = 1; i < marks->count; i++)
        if (all[i].tid == all[i - 1].tid)
            scratch[count++] = all[i].time - all[i - 1].time;
    sort_items(scratch, count, sizeof *scratch, by_value);
    return count ? scratch[count / 2] : 0;
}

/* Each thread is taken to run for up to `period` before a mark. Leaves the marks' times, sorted. */
static size_t most_at_once(const tick_list *marks, uint64_t period, uint64_t *starts,
                           uint64_t *times)
{
    VEC_EACH (mark, marks) {
        size_t i = (size_t)(mark - marks->items);
        times[i] = mark->time;
        starts[i] = max_u64(mark->time - min_u64(mark->time, period),
                            i && mark[-1].tid == mark->tid ? mark[-1].time : 0);
    }
    sort_items(starts, marks->count, sizeof *starts, by_value);
    sort_items(times, marks->count, sizeof *times, by_value);
    size_t most = 1;
    for (size_t begun = 0, ended = 0; begun < marks->count; begun++) {
        while (ended <= begun && times[ended] <= starts[begun])
            ended++;
        most = max_u64(most, begun + 1 - ended);
    }
    return most;
}

static bool add(struct stretches *stretches, uint64_t from, uint64_t last, uint64_t margin)
{
    struct time_stretch stretch = {from, last, from - min_u64(from, margin),
                                   add_saturating(last, margin)};
    if (stretches->all.count) {
        struct time_stretch *before = &stretches->all.items[stretches->all.count - 1];
        before->followed_last = min_u64(before->followed_last, from - 1);
        stretch.followed_from = max_u64(stretch.followed_from, before->followed_last + 1);
    }
    return VEC_PUSH(&stretches->all, stretch);
}

bool stretches_choose(struct stretches *stretches, const tick_list *marks, unsigned steps)
{
    size_t count = marks->count;
    uint64_t *times = calloc(2 * count + 1, sizeof *times);
    if (!times)
        return false;
    uint64_t period = min_u64(usual_period(marks, times), UINT32_MAX);
    size_t each = steps * most_at_once(marks, period, times + count, times), slices = count / each;
    uint64_t one_in = min_u64(slices / LEAST_STRETCHES, MOST_ONE_IN);
    bool ok = true, thins = period && one_in >= LEAST_ONE_IN;
    stretches->one_in = thins ? (uint32_t)one_in : 1;
    for (size_t group = 0; ok && thins && group < slices; group += one_in) {
        /* By lot: a fixed step could keep time with the program. */
        size_t slice = group + hash_u64(group + 1) % one_in;
        if (slice >= slices)
            break;
        uint64_t from = slice ? times[slice * each] : 0;
        uint64_t until = slice + 1 < slices ? times[(slice + 1) * each] : UINT64_MAX;
        ok = until <= from || add(stretches, from, until - 1, steps * period / 6);
    }
    free(times);
    return ok;
}
