#include "pipeline/findings/waits.h"

#include <inttypes.h>
#include <math.h>

#include "base/hash.h"
#include "c2c/model/thresholds.h"

static int longest_first(const void *a, const void *b)
{
    const struct wait *x = a, *y = b;
    int order = (x->seconds < y->seconds) - (x->seconds > y->seconds);
    return order                ? order
           : x->kind != y->kind ? (int)x->kind - (int)y->kind
                                : strcmp(x->name, y->name);
}

double seconds_running(const struct builder *builder, const struct analysis *analysis)
{
    bool has_ticks = analysis->source && analysis->share_basis == SHARE_OF_CPU_TIME;
    if (analysis->account.cpu >= 0 &&
        (!has_ticks || filter_is_empty(&builder->exam->setup->filter)))
        return analysis->account.cpu;
    return has_ticks ? (double)analysis->total_cost / 1e9 : 0;
}

bool wait_is_notable(double seconds, double all)
{
    return seconds >= NOTABLE_SHARE * all && seconds >= LEAST_WAIT_SECONDS;
}

/* Puts those that are worth listing first, still in order, and returns how many they are. */
static size_t choose_listed(wait_list *waits, double all)
{
    size_t listed = 0;
    double sum = 0;
    uint64_t ticks = 0;
    for (size_t i = 0; i < waits->count; i++) {
        struct wait wait = waits->items[i];
        sum += wait.seconds;
        ticks += wait.ticks;
        if (!wait_is_notable(wait.seconds, all) || wait.ticks < SAMPLES_TO_SHOW)
            continue;
        memmove(&waits->items[listed + 1], &waits->items[listed], (i - listed) * sizeof wait);
        waits->items[listed++] = wait;
    }
    /* Many small waits are no all-clear. */
    bool is_spread = !listed && ticks >= SAMPLES_TO_SHOW;
    while (is_spread && listed < waits->count && wait_is_notable(sum, all))
        sum -= waits->items[listed++].seconds;
    return listed;
}

void keep_waits(struct builder *builder, struct analysis *analysis)
{
    double running = seconds_running(builder, analysis),
           all = running + fmax(analysis->account.blocked, 0);
    VEC_SORT(&builder->waits, longest_first);
    VEC_EACH (wait, &builder->waits) {
        wait->share = wait->seconds < all ? wait->seconds / all : 1;
        wait->id = arena_printf(builder->arena, "%012" PRIx64,
                                hash_u64(hash_combine(hash_string(wait->name), wait->kind)) >> 16);
        builder->failed |= !wait->id;
    }
    /* In a program that hardly runs, any trifle is a large share. */
    size_t listed = builder->exam->setup->show_all
                        ? builder->waits.count
                        : choose_listed(&builder->waits, fmax(all, analysis->account.wall));
    wait_span kept;
    BUILDER_KEEP(builder, &kept, &builder->waits);
    if (!kept.count)
        return;
    analysis->waits = (wait_span){kept.items, listed};
    analysis->minor_waits = (wait_span){kept.items + listed, kept.count - listed};
    analysis->waits_lead =
        listed && (!analysis->findings.count ||
                   kept.items->seconds > analysis->findings.items->share * running);
}
