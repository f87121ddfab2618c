#include "experiment/statistics.h"

#include <math.h>

enum {
    MOST_RACED_PAIRS = 12,
};

/* Moving code and data about changes a program's speed by this much, whatever the edit. */
static const double LEAST_SPEEDUP = 1.02;
static const double NARROW_RATIO = 1.2;
static const double LONG_RACE_SECONDS = 10;

/* Student's t, two-sided, by degrees of freedom from 1; beyond the table it errs on the wide side.
 */
static double standard_errors(size_t count, bool is_strict)
{
    static const double of_95[] = {12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36,
                                   2.31,  2.26, 2.23, 2.20, 2.18, 2.16, 2.14};
    static const double of_99[COUNT_OF(of_95)] = {63.66, 9.92, 5.84, 4.60, 4.03, 3.71, 3.50,
                                                  3.36,  3.25, 3.17, 3.11, 3.05, 3.01, 2.98};
    return (is_strict ? of_99 : of_95)[min_u64(count - 2, COUNT_OF(of_95) - 1)];
}

static double sum_of(const double *values, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i];
    return sum;
}

double standard_deviation(const double *values, size_t count)
{
    double mean = sum_of(values, count) / (double)count, squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += pow(values[i] - mean, 2);
    return sqrt(squares / (double)(count - 1));
}

static struct interval estimate(const double *parts, const double *wholes, size_t count,
                                bool is_strict)
{
    double whole = fmax(sum_of(wholes, count), 1e-9), ratio = sum_of(parts, count) / whole;
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += pow(parts[i] - ratio * wholes[i], 2);
    double margin = standard_errors(count, is_strict) *
                    sqrt(squares * (double)count / (double)(count - 1)) / whole;
    return (struct interval){ratio, ratio - margin, ratio + margin};
}

struct interval ratio_of_sums(const double *parts, const double *wholes, size_t count)
{
    return estimate(parts, wholes, count, false);
}

static struct interval speedup_of(const struct race *race, bool is_strict)
{
    double logs[MOST_PAIRS] = {0}, ones[MOST_PAIRS] = {0};
    for (size_t i = 0; i < race->count; i++) {
        logs[i] = log(race->before[i] / race->after[i]);
        ones[i] = 1;
    }
    struct interval mean = estimate(logs, ones, race->count, is_strict);
    return (struct interval){exp(mean.value), exp(mean.low), exp(mean.high)};
}

struct interval race_speedup(const struct race *race)
{
    return speedup_of(race, false);
}

/* The question is asked after every pair, so each answer has to be surer than the whole. */
bool race_is_won(const struct race *race)
{
    return race->count >= LEAST_PAIRS && speedup_of(race, true).low > LEAST_SPEEDUP;
}

bool race_is_over(const struct race *race)
{
    if (race->count < LEAST_PAIRS)
        return false;
    struct interval speedup = race_speedup(race);
    double spent = sum_of(race->before, race->count) + sum_of(race->after, race->count);
    return race->count >= MOST_RACED_PAIRS || speedup.high < LEAST_SPEEDUP ||
           (race_is_won(race) &&
            (speedup.high < NARROW_RATIO * speedup.low || spent > LONG_RACE_SECONDS));
}
