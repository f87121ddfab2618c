/* Which of the user's calls led to a finding's accesses. */
#include "pipeline/findings/callers.h"

#include <string.h>

#include "base/hash.h"
#include "base/table.h"

enum {
    LONGEST_CHAIN = 4,
    MOST_CHAINS = 8,
};

struct caller_tally {
    uint64_t hash;
    const char *functions[LONGEST_CHAIN];
    size_t count;
    double cost;
};

static void add_function(struct caller_tally *tally, const char *function)
{
    if (!function || tally->count == LONGEST_CHAIN)
        return;
    tally->functions[tally->count++] = function;
    tally->hash = hash_combine(tally->hash, hash_string(function));
}

static void add_frames(struct caller_tally *tally, const struct code_name *code, size_t first)
{
    if (code->is_library)
        return;
    if (!code->frames.count && !first)
        add_function(tally, code->function_place);
    for (size_t i = first; i < code->frames.count; i++)
        if (!code->frames.items[i].is_library)
            add_function(tally, code->frames.items[i].function);
}

static bool count_chain(struct table *tallies, const struct access *access,
                        const struct call_chain *chain, double cost)
{
    struct caller_tally tally = {0};
    /* The kernel's own frames would leave no room for the user's. */
    bool skips_kernel =
        chain && chain->callers.count && !chain->callers.items[chain->callers.count - 1]->is_kernel;
    if (!(skips_kernel && access->code->is_kernel))
        add_frames(&tally, access->code, 1);
    for (size_t i = 0; chain && i < chain->callers.count; i++)
        if (!(skips_kernel && chain->callers.items[i]->is_kernel))
            add_frames(&tally, chain->callers.items[i], 0);
    struct caller_tally *known = tally.count ? table_insert(tallies, &tally.hash, NULL) : &tally;
    if (known) {
        tally.cost = known->cost + cost;
        *known = tally;
    }
    return known;
}

static int order_tallies(const void *first, const void *second)
{
    const struct caller_tally *a = first, *b = second;
    return a->cost != b->cost ? (a->cost < b->cost) - (a->cost > b->cost)
                              : compare_u64(a->hash, b->hash);
}

bool list_callers(const struct finding *finding, struct arena *arena, struct advice *advice)
{
    struct table tallies = TABLE_OF(struct caller_tally, uint64_t);
    bool ok = true;
    double total = 0;
    VEC_EACH (line, &finding->lines) {
        VEC_EACH (access, &(*line)->accesses) {
            double samples = 0, cost = (double)max_u64(access->cost, 1);
            total += cost;
            VEC_EACH (chain, &access->chains)
                samples += (double)chain->samples;
            VEC_EACH (chain, &access->chains)
                ok &= !chain->samples ||
                      count_chain(&tallies, access, chain, cost * (double)chain->samples / samples);
            ok &= access->chains.count || count_chain(&tallies, access, NULL, cost);
        }
    }
    sort_items(tallies.entries, tallies.count, tallies.entry_size, order_tallies);
    size_t count = min_u64(tallies.count, MOST_CHAINS);
    struct caller_share *callers = count ? arena_array(arena, count, sizeof *callers) : NULL;
    ok &= callers || !count;
    for (size_t i = 0; ok && i < count; i++) {
        const struct caller_tally *tally = table_at(&tallies, i);
        const char **chain = arena_copy(arena, tally->functions, tally->count, sizeof *chain);
        callers[i] = (struct caller_share){{chain, tally->count}, tally->cost / total};
        ok = chain;
    }
    advice->callers.items = callers;
    advice->callers.count = ok ? count : 0;
    table_free(&tallies);
    return ok;
}
