#include "report/findings/trends.h"

#include <math.h>

#include "base/hash.h"

enum {
    TREND_LENGTH = 12,
};

struct trend {
    uint64_t id;
    double shares[TREND_LENGTH];
};

static double highest_share(const struct trend *trend)
{
    double highest = 0;
    for (size_t i = 0; i < TREND_LENGTH; i++)
        highest = fmax(highest, trend->shares[i]);
    return highest;
}

static bool add_latest(struct trends *trends, struct gist gist)
{
    uint64_t key = hash_string(gist.id);
    struct trend *trend = table_insert(&trends->by_id, &key, NULL);
    if (trend)
        trend->shares[TREND_LENGTH - 1] += gist.share;
    return trend;
}

bool trends_follow(struct trends *trends, const struct trends *earlier,
                   const struct analysis *analysis)
{
    trends->by_id = TABLE_OF(struct trend, uint64_t);
    for (size_t i = 0; i < earlier->by_id.count; i++) {
        const struct trend *old = table_at(&earlier->by_id, i);
        struct trend moved = {.id = old->id};
        memcpy(moved.shares, old->shares + 1, sizeof moved.shares - sizeof *moved.shares);
        if (highest_share(&moved) == 0)
            continue;
        struct trend *trend = table_insert(&trends->by_id, &moved.id, NULL);
        if (!trend)
            return false;
        *trend = moved;
    }
    bool ok = true;
    VEC_EACH (finding, &analysis->findings)
        ok = ok && add_latest(trends, finding_gist(finding));
    VEC_EACH (gist, &analysis->below_floor)
        ok = ok && add_latest(trends, *gist);
    return ok;
}

void trends_free(struct trends *trends)
{
    table_free(&trends->by_id);
}

double say_trend(struct buffer *out, const struct page *page, const struct trends *trends,
                 const char *id)
{
    const struct trend *trend = table_find(&trends->by_id, &(uint64_t){hash_string(id)});
    double sum = 0;
    for (size_t i = 0; i < TREND_LENGTH; i++) {
        double share = trend ? trend->shares[i] : 0;
        unsigned level =
            share > 0 ? (unsigned)ceil(share / highest_share(trend) * GLYPH_LEVELS) : 0;
        buffer_puts(out, level ? page_glyph(page, GLYPH_LEVEL + level - 1) : " ");
        sum += share;
    }
    return sum;
}
