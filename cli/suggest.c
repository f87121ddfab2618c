#include "cli/suggest.h"

#include <string.h>

#include "base/util.h"

enum {
    LONGEST_WORD = 40,
};

/* Insertions, deletions, replacements and swaps of neighbours. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (!i || !j) {
                cost[i][j] = i + j;
                continue;
            }
            cost[i][j] = min_u64(min_u64(cost[i - 1][j], cost[i][j - 1]) + 1,
                                 cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = min_u64(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a_length][b_length];
}

void suggestion_consider(struct suggestion *suggestion, const char *candidate)
{
    size_t typed = suggestion->length, length = strlen(candidate);
    if (typed > LONGEST_WORD || length > LONGEST_WORD)
        return;
    bool abbreviates = typed >= 3 && strncmp(suggestion->typed, candidate, typed) == 0;
    size_t distance = abbreviates ? 1 : edit_distance(suggestion->typed, typed, candidate, length);
    if (distance <= 1 + typed / 5 && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
