#include "synth/flow/stretches.h"

#include <stdlib.h>

#include "base/hash.h"

enum {
    /* So that no 4% of the CPU time go by unseen, which is less than a clean report vouches for. */
    LEAST_STRETCHES = 64,
    LEAST_ONE_IN = 3, /* below that, the margins of the stretches eat the gain */
    MOST_ONE_IN = 64,
    TICKS_OF_A_THREAD = 3, /* in a stretch; one tick shows only some of a loop's pointers */
};

static int by_value(const void *left, const void *right)
{
    return compare_u64(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* The median time between two ticks of a thread. */
static uint64_t usual_period(const struct traced_ticks *ticks, uint64_t *scratch)
{
    const struct traced_tick *all = ticks->interrupts.items;
    size_t count = 0;
    for (size_t i = 1; i < ticks->interrupts.count; i++)
        if (all[i].tid == all[i - 1].tid)
            scratch[count++] = all[i].time - all[i - 1].time;
    sort_items(scratch, count, sizeof *scratch, by_value);
    return count ? scratch[count / 2] : 0;
}

/* Enough ticks to last that long even where most threads run at once. */
static size_t ticks_to_last(const uint64_t *times, size_t count, uint64_t duration)
{
    size_t most = 1;
    for (size_t first = 0, last = 0; last < count; last++) {
        while (first < last && times[last] - times[first] >= duration)
            first++;
        most = max_u64(most, last - first + 1);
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

bool stretches_choose(struct stretches *stretches, const struct traced_ticks *ticks)
{
    size_t count = ticks->interrupts.count;
    uint64_t *times = calloc(count + 1, sizeof *times);
    if (!times)
        return false;
    uint64_t period = min_u64(usual_period(ticks, times), UINT32_MAX);
    for (size_t i = 0; i < count; i++)
        times[i] = ticks->interrupts.items[i].time;
    sort_items(times, count, sizeof *times, by_value);
    size_t each = ticks_to_last(times, count, TICKS_OF_A_THREAD * period), slices = count / each;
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
        ok = until <= from || add(stretches, from, until - 1, period / 2);
    }
    free(times);
    return ok;
}
