#include "collect/events/clock_log.h"

enum {
    /* NTP changes a clock's rate by 500 ppm at most, and seldom by one within this time. */
    INTERVAL_NS = 250 * 1000 * 1000,
    READINGS = 5,
};

/* The quickest of a few readings, since any of them may be interrupted. */
static struct clock_pair read_both(const struct event_set *events)
{
    const struct system *system = events->system;
    struct clock_pair best = {0};
    uint64_t quickest = UINT64_MAX;
    for (unsigned i = 0; i < READINGS; i++) {
        uint64_t before = monotonic_now();
        uint64_t count = system->counter(system->context);
        uint64_t taken = monotonic_now() - before;
        if (taken >= quickest)
            continue;
        quickest = taken;
        best = (struct clock_pair){before + taken / 2, time_from_counter(&events->clock, count)};
    }
    return best;
}

bool clock_log_note(struct clock_log *log, const struct event_set *events, bool is_end)
{
    struct clock_pair last =
        log->pairs.count ? log->pairs.items[log->pairs.count - 1] : (struct clock_pair){0};
    bool is_due = is_end || !log->pairs.count || monotonic_now() - last.monotonic >= INTERVAL_NS;
    if (!events->clock.valid || !is_due)
        return true;
    struct clock_pair now = read_both(events);
    return now.monotonic <= last.monotonic || now.recorded <= last.recorded ||
           VEC_PUSH(&log->pairs, now);
}

bool clock_log_write(const struct clock_log *log, struct perf_writer *writer, struct error *error)
{
    return !log->pairs.count ||
           perf_writer_add_part(writer, PART_CLOCK_MAP, CLOCK_MAP_VERSION, log->pairs.items,
                                log->pairs.count * sizeof *log->pairs.items, error);
}
