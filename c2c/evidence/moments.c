#include "c2c/evidence/moments.h"

#include <stdlib.h>
#include <string.h>

static int order_moments(const void *first, const void *second)
{
    const struct moment *a = first, *b = second;
    if (a->time != b->time)
        return compare_u64(a->time, b->time);
    if (a->row != b->row)
        return compare_u64(a->row, b->row);
    return a->cpu != b->cpu ? compare_u64(a->cpu, b->cpu) : compare_u64(a->goroutine, b->goroutine);
}

static size_t end_of_ascent(const struct moment *items, size_t start, size_t count)
{
    while (++start < count && order_moments(&items[start - 1], &items[start]) <= 0)
        continue;
    return min_u64(start, count);
}

/* Each CPU's samples come in order, so merging them is several times faster than qsort. */
static bool sort_moments(struct moment *items, size_t count)
{
    struct moment *spare = NULL;
    while (end_of_ascent(items, 0, count) < count) {
        if (!spare && !(spare = malloc(count * sizeof *spare)))
            return false;
        for (size_t start = 0, end; start < count; start = end) {
            size_t middle = end_of_ascent(items, start, count);
            end = end_of_ascent(items, middle, count);
            for (size_t to = start, a = start, b = middle; to < end; to++)
                spare[to] = b == end || (a < middle && order_moments(&items[a], &items[b]) <= 0)
                                ? items[a++]
                                : items[b++];
        }
        memcpy(items, spare, count * sizeof *spare);
    }
    free(spare);
    return true;
}

static void fold_repeats(struct moments *moments)
{
    struct moment *items = moments->kept.items;
    size_t count = 0;
    VEC_EACH (moment, &moments->kept) {
        struct moment *last = count ? &items[count - 1] : NULL;
        if (last && order_moments(last, moment) == 0)
            last->samples = min_u64(last->samples + moment->samples, MOST_REPEATS) & MOST_REPEATS;
        else
            items[count++] = *moment;
    }
    moments->kept.count = count;
}

static bool in_one_slot(const struct moments *moments, uint64_t a, uint64_t b)
{
    return !((a ^ b) >> moments->slot_shift);
}

/* A moment is kept if the one a window before it lies in another slot. */
static void widen_slots(struct moments *moments)
{
    const struct moment *items = moments->kept.items;
    size_t parted_by_bit[64] = {0}, count = WINDOW_MOMENTS;
    for (size_t i = WINDOW_MOMENTS; i < moments->kept.count; i++) {
        uint64_t difference = items[i - WINDOW_MOMENTS].time ^ items[i].time;
        parted_by_bit[63 - __builtin_clzll(difference | 1)] += difference != 0;
    }
    uint8_t shift = 63;
    for (count += parted_by_bit[shift];
         shift > moments->slot_shift && count + parted_by_bit[shift - 1] <= MOST_MOMENTS;)
        count += parted_by_bit[--shift];
    moments->slot_shift = shift;
}

struct time_gap *moments_gap_at(const struct moments *moments, uint64_t time)
{
    for (size_t i = moments->gaps.count; i-- > 0;)
        if (in_one_slot(moments, moments->gaps.items[i].after, time))
            return &moments->gaps.items[i];
    return NULL;
}

static bool add_gap(struct moments *moments, struct time_gap more)
{
    struct time_gap *gap = moments_gap_at(moments, more.after);
    if (!gap)
        return VEC_PUSH(&moments->gaps, more);
    *gap = (struct time_gap){min_u64(gap->after, more.after),
                             max_u64(gap->last_time, more.last_time), gap->samples + more.samples};
    return true;
}

static bool cut_windows(struct moments *moments)
{
    size_t gap_count = moments->gaps.count, count = 0, start = 0;
    moments->gaps.count = 0;
    for (size_t i = 0; i < gap_count; i++)
        (void)add_gap(moments, moments->gaps.items[i]); /* they only become fewer */
    struct moment *items = moments->kept.items;
    VEC_EACH (moment, &moments->kept) {
        uint64_t last = count ? items[count - 1].time : 0;
        if (!count || !in_one_slot(moments, last, moment->time)) {
            const struct time_gap *gap = count ? moments_gap_at(moments, last) : NULL;
            moment->follows_gap = gap && gap->samples;
            start = count;
        } else if (count - start >= WINDOW_MOMENTS && moment->time != last) {
            if (!add_gap(moments, (struct time_gap){last, moment->time, moment->samples}))
                return false;
            continue;
        } else {
            moment->follows_gap = false;
        }
        items[count++] = *moment;
    }
    moments->kept.count = count;
    return true;
}

bool moments_settle(struct moments *moments)
{
    if (!sort_moments(moments->kept.items, moments->kept.count))
        return false;
    fold_repeats(moments);
    if (moments->kept.count > MOST_MOMENTS)
        widen_slots(moments);
    moments->filled = 0;
    return !moments->slot_shift || cut_windows(moments);
}

bool moments_add(struct moments *moments, struct moment moment)
{
    if (moments->slot_shift) {
        struct time_gap *gap = moments_gap_at(moments, moment.time);
        if (gap && moment.time > gap->after) {
            gap->last_time = max_u64(gap->last_time, moment.time);
            gap->samples += moment.samples;
            return true;
        }
        /* Closing a window as soon as it is surely full spares most of the sorting. */
        if (!in_one_slot(moments, moments->filling_time, moment.time))
            moments->filled = 0;
        if (!moments->filled || moment.time > moments->filling_time) {
            moments->filling_time = moment.time;
            if (++moments->filled == WINDOW_MOMENTS &&
                !add_gap(moments, (struct time_gap){moment.time, moment.time, 0}))
                return false;
        }
    }
    if (!VEC_PUSH(&moments->kept, moment))
        return false;
    if (moments->kept.count < 2 * MOST_MOMENTS || moments->kept.count < moments->kept.capacity)
        return true;
    /* Samples without times fold, but cannot be thinned. */
    return moments_settle(moments) && VEC_RESERVE(&moments->kept, moments->kept.count / 2 * 3);
}

bool moments_absorb(struct moments *moments, const struct moments *other, const uint32_t *new_rows)
{
    if (!VEC_RESERVE(&moments->kept, moments->kept.count + other->kept.count))
        return false;
    VEC_EACH (moment, &other->kept) {
        moments->kept.items[moments->kept.count] = *moment;
        moments->kept.items[moments->kept.count++].row = new_rows[moment->row] & MOST_ROWS;
    }
    moments->slot_shift = (uint8_t)max_u64(moments->slot_shift, other->slot_shift);
    VEC_EACH (gap, &other->gaps)
        if (!add_gap(moments, *gap))
            return false;
    return moments->kept.count < 2 * MOST_MOMENTS || moments_settle(moments);
}

void moments_free(struct moments *moments)
{
    VEC_FREE(&moments->kept);
    VEC_FREE(&moments->gaps);
}
