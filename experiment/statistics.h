/* What a few paired runs allow us to say. */
#pragma once

#include "base/util.h"

enum {
    LEAST_PAIRS = 3,
    MOST_PAIRS = 100,
};

struct interval {
    double value, low, high;
};

/* The sum of `parts` over that of `wholes`, with its 95% interval. Takes at least two pairs. */
struct interval ratio_of_sums(const double *parts, const double *wholes, size_t count);

double standard_deviation(const double *values, size_t count);

struct race {
    double before[MOST_PAIRS], after[MOST_PAIRS]; /* seconds */
    size_t count;
};

/* The geometric mean of before / after, with its 95% interval. */
struct interval race_speedup(const struct race *race);
/* Whether `after` is faster beyond doubt, and by enough to be worth an edit. */
bool race_is_won(const struct race *race);
/* Whether more pairs would be a waste of the user's time. */
bool race_is_over(const struct race *race);
