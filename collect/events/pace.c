#include "collect/events/pace.h"

#include "base/hash.h"
#include "collect/events/kernel_records.h"
#include "collect/events/two_rates.h"

enum {
    /* Time in which any thread ran. Five seconds then have under 4,000 ticks on each CPU. */
    FAST_NS = 600 * 1000 * 1000,
    FAST_NS_ALONE = 200 * 1000 * 1000,
    /* Many busy CPUs give enough evidence sooner, and faster than the recorder can take it. */
    FAST_TICKS = 50000,
    /* A timer ends with half a period unsampled. Of a life of this many periods that is 3%. */
    AMPLE_LIFE = 16,
    /* Of such lives, how many are remembered either way, and how many must be missing. */
    REMEMBERED_LIVES = 64,
    MISSING_LIVES = 16,
};

struct round_tally {
    uint64_t ticks, ticked_ns, first_time, last_time;
    uint64_t lives; /* new timers, and threads that ended, perhaps without a tick */
    bool has_several;
};

static bool is_new_timer(struct pace *pace, uint32_t tid, uint32_t cpu)
{
    uint64_t bit = hash_u64((uint64_t)cpu << 32 | tid) % PACE_TIMER_BITS;
    if (pace->timers[bit / 64] & BIT(bit % 64))
        return false;
    if (++pace->timer_count % (PACE_TIMER_BITS / 4) == 0)
        memset(pace->timers, 0, sizeof pace->timers);
    pace->timers[bit / 64] |= BIT(bit % 64);
    return true;
}

static struct round_tally survey_round(struct pace *pace, const struct event_plan *plan,
                                       struct cursor records)
{
    struct round_tally round = {.first_time = UINT64_MAX};
    struct sample_layout layout = perf_sample_layout(&plan->events.items->attr);
    uint32_t last_tid = 0, last_cpu = 0;
    for (struct perf_record record; perf_record_next(&records, &record);) {
        struct sample_origin tick;
        round.lives += record.type == RECORD_EXIT;
        if (record.type != RECORD_SAMPLE || record.size < layout.period + 8 ||
            !kernel_sample_origin(plan, &record, &tick))
            continue;
        uint64_t period = load_u64(record.bytes + layout.period);
        uint32_t cpu = load_u32(record.bytes + layout.cpu);
        round.lives += is_new_timer(pace, tick.tid, cpu);
        round.has_several |= round.ticks++ && tick.tid != last_tid && cpu != last_cpu;
        last_tid = tick.tid;
        last_cpu = cpu;
        round.ticked_ns += period;
        round.first_time = min_u64(round.first_time, tick.time - min_u64(period, tick.time));
        round.last_time = max_u64(round.last_time, tick.time);
    }
    return round;
}

/* A thread has a timer on each CPU, so slow ones miss much of brief or restless threads. */
static void weigh_lives(struct pace *pace, const struct event_set *events,
                        const struct round_tally *round)
{
    int64_t life = AMPLE_LIFE * (int64_t)events->plan.slow.period, most = REMEMBERED_LIVES * life;
    int64_t surplus = pace->surplus_ns + (int64_t)round->ticked_ns - (int64_t)round->lives * life;
    pace->surplus_ns = surplus > most ? most : surplus < -most ? -most : surplus;
    bool follows_threads =
        (events->plan.events.items->attr.flags & ATTR_INHERIT) && !events->sees_outsiders;
    pace->has_brief_timers =
        follows_threads && surplus < (pace->has_brief_timers ? 0 : -MISSING_LIVES * life);
}

static void spend(struct pace *pace, const struct round_tally *round)
{
    uint64_t start = max_u64(round->first_time, pace->last_time);
    pace->fast_ticks += round->ticks;
    pace->fast_ns += min_u64(round->ticked_ns, round->last_time - min_u64(start, round->last_time));
}

/* A flood that the recorder cannot take would lose more than the slow rate does. */
static bool is_flood(const struct event_set *events, const struct round_tally *round)
{
    return round->ticked_ns / events->plan.events.items->attr.period * UINT64_C(1000000000) /
               MOST_TICKS_A_SECOND >
           round->last_time - round->first_time;
}

void pace_follow(struct pace *pace, struct event_set *events, const uint8_t *records, size_t size)
{
    if (!events->plan.slow.period || events->is_over)
        return;
    struct round_tally round = survey_round(pace, &events->plan, cursor_over(records, size));
    if (!events->is_slow)
        spend(pace, &round);
    /* A second look at the rings, just after the first, says nothing of the rate. */
    if (round.last_time > pace->last_time + events->plan.slow.period)
        pace->is_flood = is_flood(events, &round);
    pace->last_time = max_u64(pace->last_time, round.last_time);
    pace->has_seen_several |= round.has_several;
    weigh_lives(pace, events, &round);
    bool is_spent = pace->fast_ticks >= FAST_TICKS ||
                    pace->fast_ns >= (pace->has_seen_several ? FAST_NS : FAST_NS_ALONE);
    bool is_slow = is_spent && (!pace->has_brief_timers || pace->is_flood);
    bool changes = is_slow != events->is_slow;
    events->is_slow = is_slow;
    pace->has_been_slow |= is_slow;
    /* A thread that is just starting may miss a change. */
    if (changes || pace->must_repeat)
        events_apply_rate(events);
    pace->must_repeat = changes;
}
