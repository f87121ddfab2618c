#include "c2c/advice/advice.h"

#include "c2c/advice/steps.h"

/* Whether most of the writing is by stores that nothing in their own thread waits for. */
static bool stalls_late(const struct finding *finding)
{
    uint64_t stores = 0, unawaited = 0;
    VEC_EACH (line, &finding->lines) {
        VEC_EACH (thread, &(*line)->threads) {
            bool reads_back = false;
            for (size_t i = 0; i < COUNT_OF(thread->read.words); i++)
                reads_back |= (thread->read.words[i] & thread->written.words[i]) != 0;
            stores += thread->stores;
            unawaited += reads_back ? 0 : thread->stores;
        }
    }
    return 2 * unawaited > stores && 10 * finding->counts.of[COUNT_LOCKED] < stores;
}

static void weigh_edits(const struct edit_plan *plan, struct advice *advice)
{
    uint64_t extra = 0;
    bool is_ready = true;
    VEC_EACH (edit, &plan->edits) {
        is_ready &= !edit->obstacle;
        extra = add_saturating(extra, edit->new_size - edit->old_size);
    }
    if (!plan->edits.count)
        return;
    advice->removed_share = plan->removed / plan->all;
    advice->extra_bytes = is_ready ? (int64_t)min_u64(extra, INT64_MAX) : -1;
}

bool advise(const struct analysis *analysis, const struct finding *finding, struct arena *arena,
            struct advice *advice)
{
    *advice = (struct advice){
        .extra_bytes = -1,
        .removed_share = -1,
        .stalls_late = analysis->share_basis == SHARE_OF_CPU_TIME && stalls_late(finding),
    };
    struct edit_plan plan = {.finding = finding, .line_size = analysis->line_size};
    bool ok = true;
    if ((finding->verdict == VERDICT_FALSE_SHARING || finding->verdict == VERDICT_MIXED) &&
        !finding_runtime_field(finding) && !finding->in_kernel)
        ok = choose_edits(&plan) && settle_edits(&plan, arena);
    if (ok && plan.edits.count) {
        advice->edits.items =
            arena_copy(arena, plan.edits.items, plan.edits.count, sizeof(struct edit));
        ok = advice->edits.items;
    }
    if (ok) {
        advice->edits.count = plan.edits.count;
        weigh_edits(&plan, advice);
        advice->worst[0] = plan.worst[0];
        advice->worst[1] = plan.worst[1];
    }
    VEC_FREE(&plan.edits);
    VEC_FREE(&plan.feuds);
    return ok;
}
