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

/* Without the kernel's count, the ticks tell how long the threads ran. */
static double seconds_running(const struct analysis *analysis)
{
    if (analysis->account.cpu >= 0)
        return analysis->account.cpu;
    return analysis->share_basis == SHARE_OF_CPU_TIME ? (double)analysis->total_cost / 1e9 : 0;
}

void keep_waits(struct builder *builder, struct analysis *analysis)
{
    double running = seconds_running(analysis), all = running + fmax(analysis->account.blocked, 0);
    size_t listed = 0;
    VEC_SORT(&builder->waits, longest_first);
    VEC_EACH (wait, &builder->waits) {
        wait->share = wait->seconds < all ? wait->seconds / all : 1;
        wait->id = arena_printf(builder->arena, "%012" PRIx64,
                                hash_u64(hash_combine(hash_string(wait->name), wait->kind)) >> 16);
        builder->failed |= !wait->id;
        listed += builder->exam->setup->show_all ||
                  (wait->share >= NOTABLE_SHARE && wait->seconds >= LEAST_WAIT_SECONDS);
    }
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
