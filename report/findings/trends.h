/* The share that each finding had in the last few analyses of a series. */
#pragma once

#include "base/table.h"
#include "c2c/analysis.h"
#include "report/page/page.h"

/* All zeros is an empty one. */
struct trends {
    struct table by_id;
};

/* Fills `trends` with `earlier` and one more analysis. False without memory. */
bool trends_follow(struct trends *trends, const struct trends *earlier,
                   const struct analysis *analysis);
void trends_free(struct trends *trends);

/* A bar for each analysis, the latest last. Returns the sum of the shares. */
double say_trend(struct buffer *out, const struct page *page, const struct trends *trends,
                 const char *id);
