#include "report/pprof/pprof.h"

#include <math.h>

#include "report/pprof/draft.h"

/* Deals a whole out in parts that add up to it, whatever the rounding. */
struct portions {
    double whole, all_weight;
    double weight;
    uint64_t dealt;
};

static uint64_t whole_number(double value)
{
    return (uint64_t)fmin(fmax(value, 0) + 0.5, 0x1p62);
}

static uint64_t next_portion(struct portions *portions, double weight)
{
    uint64_t before = portions->dealt;
    portions->weight += weight;
    portions->dealt =
        whole_number(portions->whole * fmin(1, portions->weight / portions->all_weight));
    return portions->dealt - before;
}

static void push_code(struct pprof_draft *draft, const struct code_name *code)
{
    VEC_EACH (frame, &code->frames)
        if (frame->function)
            pprof_push_frame(draft, frame->function, frame->file, frame->line);
    if (!code->frames.count && (code->function_place || code->binary))
        pprof_push_frame(draft, code->function_place ? code->function_place : code->binary, NULL,
                         0);
}

/* An access that cost nothing still shows who else uses the line, but has no part in a profile. */
static void add_access(struct pprof_draft *draft, const struct finding *finding,
                       const struct access *access, uint64_t cost)
{
    struct portions portions = {.whole = (double)cost};
    VEC_EACH (chain, &access->chains)
        portions.all_weight += (double)chain->samples;
    for (size_t i = 0; cost && i < max_u64(access->chains.count, 1); i++) {
        const struct call_chain *chain = access->chains.count ? &access->chains.items[i] : NULL;
        pprof_push_frame(draft, finding->name, NULL, 0);
        push_code(draft, access->code);
        for (size_t at = 0; chain && at < chain->callers.count; at++)
            push_code(draft, chain->callers.items[at]);
        pprof_count_stack(draft, verdict_name(finding->verdict), PPROF_CONTENTION,
                          chain ? next_portion(&portions, (double)chain->samples) : cost);
    }
}

static void add_finding(struct pprof_draft *draft, const struct finding *finding)
{
    struct portions portions = {.whole = (double)finding->cost};
    VEC_EACH (line, &finding->lines)
        VEC_EACH (access, &(*line)->accesses)
            portions.all_weight += (double)access->cost;
    VEC_EACH (line, &finding->lines)
        VEC_EACH (access, &(*line)->accesses)
            if (access->cost)
                add_access(draft, finding, access, next_portion(&portions, (double)access->cost));
}

/* What no listed waiter accounts for stays with the name alone. */
static void add_wait(struct pprof_draft *draft, const struct wait *wait)
{
    const char *verdict = wait->kind == WAIT_SPIN ? "spin-wait" : "lock-wait";
    struct portions portions = {.whole = wait->seconds * 1e9, .all_weight = 1};
    VEC_EACH (waiter, &wait->waiters) {
        pprof_push_frame(draft, wait->name, NULL, 0);
        push_code(draft, waiter->code);
        VEC_EACH (caller, &waiter->callers)
            push_code(draft, *caller);
        pprof_count_stack(draft, verdict, PPROF_WAITING, next_portion(&portions, waiter->share));
    }
    pprof_push_frame(draft, wait->name, NULL, 0);
    pprof_count_stack(draft, verdict, PPROF_WAITING, next_portion(&portions, 1));
}

bool report_pprof(FILE *out, const struct analysis *analysis, uint64_t end_ns, struct error *error)
{
    struct pprof_draft draft;
    pprof_draft_init(&draft);
    VEC_EACH (finding, &analysis->findings)
        add_finding(&draft, finding);
    /* In a store they add up with those of other hosts. */
    VEC_EACH (gist, &analysis->below_floor) {
        pprof_push_frame(&draft, gist->name, NULL, 0);
        pprof_count_stack(&draft, verdict_name(gist->verdict), PPROF_CONTENTION,
                          whole_number(gist->share * (double)analysis->total_cost));
    }
    VEC_EACH (wait, &analysis->waits)
        add_wait(&draft, wait);
    VEC_EACH (wait, &analysis->minor_waits)
        add_wait(&draft, wait);
    uint64_t duration = analysis->account.wall > 0 ? whole_number(analysis->account.wall * 1e9)
                                                   : analysis->last_time - analysis->first_time;
    struct pprof_head head = {
        .contention_unit = analysis->share_basis == SHARE_OF_CPU_TIME  ? "nanoseconds"
                           : analysis->share_basis == SHARE_OF_LATENCY ? "cycles"
                                                                       : "count",
        .comment = analysis->why_inconclusive,
        .start_ns = end_ns - min_u64(duration, end_ns),
        .duration_ns = duration,
    };
    bool ok = pprof_write(out, &draft, &head, error);
    pprof_draft_free(&draft);
    return ok;
}
