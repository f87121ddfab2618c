#include "c2c/evidence/moments.h"

#include "base/hash.h"

/* Traces with coarse time stamps repeat one moment thousands of times. */
static bool drop_repeats(struct gathered_line *line)
{
    struct moment *moments = line->moments.items;
    unsigned bits = bits_for(2 * line->moments.count, 4, 32);
    uint32_t *seen = calloc(BIT(bits), sizeof *seen), kept = 0;
    if (!seen)
        return false;
    for (size_t i = 0; i < line->moments.count; i++) {
        struct moment moment = moments[i];
        size_t slot = key_slot(hash_combine(moment.time, moment.row), bits);
        while (seen[slot] && (moments[seen[slot] - 1].time != moment.time ||
                              moments[seen[slot] - 1].row != moment.row))
            slot = (slot + 1) & (BIT(bits) - 1);
        if (!seen[slot]) {
            moments[kept] = moment;
            seen[slot] = ++kept;
        }
    }
    line->moments.count = kept;
    free(seen);
    return true;
}

static void drop_high_lots(struct gathered_line *line)
{
    size_t kept = 0;
    VEC_EACH (moment, &line->moments) {
        line->moments.items[kept] = *moment;
        kept += moment_is_kept(line, moment->lot);
    }
    line->moments.count = kept;
}

bool moments_thin(struct gathered_line *line)
{
    drop_high_lots(line);
    if (line->moments.count > 1 && !drop_repeats(line))
        return false;
    while (line->moments.count > MOST_MOMENTS && line->thinning < 31) {
        line->thinning++;
        drop_high_lots(line);
    }
    return true;
}

static int order_moments(const void *first, const void *second)
{
    const struct moment *a = first, *b = second;
    if (a->time != b->time)
        return compare_u64(a->time, b->time);
    if (a->lot != b->lot)
        return compare_u64(a->lot, b->lot);
    return compare_u64(hash_u64(a->time + a->row), hash_u64(b->time + b->row));
}

void moments_sort(struct gathered_line *line)
{
    VEC_SORT(&line->moments, order_moments);
}
