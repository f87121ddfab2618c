/* Puts the meter's times beside what was recorded, and keeps the result in the file. */
#include "collect/session.h"

static bool write_usage(struct recorder *recorder, struct error *error)
{
    return perf_writer_amend_part(recorder->writer, &recorder->usage, sizeof recorder->usage,
                                  error);
}

bool recorder_reserve_usage(struct recorder *recorder, struct error *error)
{
    recorder->usage.cut = CUT_UNFINISHED;
    return perf_writer_reserve_part(recorder->writer, PART_USAGE, USAGE_PART_VERSION,
                                    &recorder->usage, sizeof recorder->usage, error);
}

static uint64_t lost_by_descriptors(const struct event_set *events)
{
    uint64_t sum = 0, words[3]; /* the count, the id, and the records that found no room */
    VEC_EACH (descriptor, &events->descriptors)
        if (events->system->read(events->system->context, descriptor->fd, words, sizeof words) ==
            sizeof words)
            sum += words[2];
    return sum;
}

/* The kernel tells of a loss only before its next record, and after the end there is none. */
static bool count_last_losses(struct recorder *recorder, struct error *error)
{
    struct watch *watch = &recorder->watch;
    uint64_t lost = recorder->counts_losses ? lost_by_descriptors(&recorder->events) : 0;
    if (!recorder->counts_losses && recorder->found_ring_full && !watch->lost_in_rings)
        warnings_add(recorder->warnings,
                     "The recorder fell behind, and this kernel does not say how much it "
                     "dropped. Lower -F, raise --buffer-size, or write to a faster disk.");
    if (lost <= watch->lost_in_rings)
        return true;
    struct sideband_record record = {
        .type = RECORD_LOST, .time = watch->last_time, .lost = lost - watch->lost_in_rings};
    watch->lost_in_rings = lost;
    return recorder->end == END_BY_ERROR || perf_writer_sideband(recorder->writer, &record, error);
}

/*
 * The scheduler parts user from kernel time by its own ticks, a few hundred a second, which is off
 * by several percent in a short run. The timer's ticks do better: user time is at least their sum,
 * and more only by what is known to escape them.
 */
static void part_by_ticks(struct recorder *recorder, uint64_t unfollowed)
{
    const struct watch *watch = &recorder->watch;
    struct usage_part *usage = &recorder->usage;
    uint64_t ticked = watch->tick_ns + watch->kernel_tick_ns;
    uint64_t total = max_u64(usage->user_ns + usage->kernel_ns, ticked);
    usage->user_ns =
        min_u64(max_u64(usage->user_ns, watch->tick_ns), total - watch->kernel_tick_ns);
    bool knows_losses = recorder->counts_losses || !recorder->found_ring_full;
    bool ticks_in_user = !(recorder->events.plan.events.items[0].attr.flags & ATTR_EXCLUDE_USER);
    if (knows_losses && !watch->throttles && ticks_in_user) {
        /* A thread has a timer on each CPU, and leaves a part of a period on each. */
        uint64_t timers = recorder->events.descriptors.count;
        if (recorder->events.plan.events.items[0].attr.flags & ATTR_INHERIT)
            timers += watch->forks * recorder->events.rings.count;
        uint64_t period = watch->samples ? ticked / watch->samples
                                         : recorder->events.plan.events.items[0].attr.period;
        if (recorder->pace.has_been_slow)
            period = recorder->events.plan.slow.period;
        usage->user_ns =
            min_u64(usage->user_ns, watch->tick_ns + (usage->lost_samples + timers) * period +
                                        usage->unrecorded_ns + unfollowed);
    }
    usage->kernel_ns = total - usage->user_ns;
}

static void measure(struct recorder *recorder)
{
    struct usage_part *usage = &recorder->usage;
    if (!recorder->started)
        return;
    uint64_t unfollowed = meter_read(&recorder->meter, usage);
    uint64_t total = usage->user_ns + usage->kernel_ns;
    if (!recorder->recorded_ns) {
        /* The round that met the cut was written only in part. */
        uint64_t taken = recorder->kept_bytes + recorder->dropped_bytes;
        double kept = taken ? (double)recorder->kept_bytes / (double)taken : 1;
        recorder->recorded_ns = max_u64(1, (uint64_t)((double)total * kept));
    }
    if (usage->cut != CUT_NONE)
        usage->unrecorded_ns = total - min_u64(total, recorder->recorded_ns);
    if (usage->has_times && recorder->watch.period_offset)
        part_by_ticks(recorder, unfollowed);
}

bool recorder_measure_usage(struct recorder *recorder, struct error *error)
{
    struct usage_part *usage = &recorder->usage;
    bool ok = count_last_losses(recorder, error);
    usage->cut = recorder->end == END_AT_SIZE_LIMIT ? CUT_AT_SIZE_LIMIT
                 : recorder->end == END_BY_ERROR    ? CUT_BY_WRITE_ERROR
                                                    : CUT_NONE;
    usage->saw_end = usage->cut == CUT_NONE;
    usage->lost_samples = recorder->watch.lost_in_rings + recorder->watch.lost_in_hardware;
    measure(recorder);
    return ok && write_usage(recorder, error);
}

void recorder_measure_rest(struct recorder *recorder)
{
    measure(recorder);
    recorder->usage.saw_end = true;
    /* If this fails, the file still says that the end is missing. */
    struct error ignored;
    write_usage(recorder, &ignored);
}

struct usage_part recorder_measure_slice(struct recorder *recorder)
{
    struct watch *watch = &recorder->watch;
    recorder->usage =
        (struct usage_part){.lost_samples = watch->lost_in_rings + watch->lost_in_hardware};
    measure(recorder);
    meter_restart(&recorder->meter);
    watch->samples = watch->tick_ns = watch->kernel_tick_ns = watch->forks = watch->throttles = 0;
    watch->lost_in_rings = watch->lost_in_hardware = 0;
    recorder->found_ring_full = false;
    return recorder->usage;
}
