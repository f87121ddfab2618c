#include "pipeline/calls/log.h"

#include <math.h>
#include <string.h>

enum {
    PACE_MEMORY = 256, /* branches; a few slow ones do not set the pace */
};

static void give_times(struct step_log *log, double pace)
{
    for (; log->timed < log->waiting.count; log->timed++) {
        struct call_step *step = &log->waiting.items[log->timed];
        double since = pace * (double)(step->branches - log->branches_at_clock);
        uint64_t time = add_saturating(log->clock, (uint64_t)(since < 1e18 ? since : 1e18));
        step->time = log->latest = log->clock ? max_u64(log->latest, time) : step->branches;
    }
}

void log_reach_time(struct step_log *log, uint64_t time, bool has_paused)
{
    if (time <= log->clock)
        return;
    uint64_t branches = log->branches - log->branches_at_clock;
    double pace = branches ? (double)(time - log->clock) / (double)branches : 0;
    if (!log->clock) {
        log->clock = log->first_clock = time;
        pace = 0;
    } else if (has_paused) {
        pace = fmin(pace, log->pace);
    } else {
        log->pace += (pace - log->pace) * (double)branches / (double)(branches + PACE_MEMORY);
    }
    give_times(log, pace);
    log->clock = time;
    log->branches_at_clock = log->branches;
}

static bool store_range(struct step_log *log, struct step_store *store, size_t first, size_t end,
                        struct error *error)
{
    return step_store_write(store, log->waiting.items + first, end - first, &log->blocks,
                            log->blocks.count, error);
}

bool log_flush(struct step_log *log, struct step_store *store, struct error *error)
{
    size_t first = 0, count = log->waiting.count;
    if (!count)
        return true;
    give_times(log, log->pace);
    log->waiting.count = log->timed = 0;
    if (!log->is_start_stored) {
        first = log->stretch_start;
        if (!store_range(log, store, 0, first, error))
            return false;
        log->is_start_stored = first < count;
        log->stretch_start = log->is_start_stored ? log->blocks.count : 0;
        if (log->is_start_stored)
            log->first_step = log->waiting.items[first];
    }
    return store_range(log, store, first, count, error);
}

static bool enter_callers(struct step_log *log, struct step_store *store, struct error *error)
{
    size_t count = log->revealed_callers.count;
    size_t at = log->is_start_stored ? log->waiting.count : log->stretch_start;
    if (!VEC_RESERVE(&log->waiting, log->waiting.count + count))
        return FAIL_MEMORY(error);
    struct call_step *room = log->waiting.items + at;
    struct call_step step = log->is_start_stored ? log->first_step : *room;
    memmove(room + count, room, (log->waiting.count - at) * sizeof *room);
    step.manner = MANNER_UNSEEN;
    for (size_t i = 0; i < count; i++) {
        step.callee = log->revealed_callers.items[count - 1 - i];
        room[i] = step;
    }
    if (log->is_start_stored)
        return step_store_write(store, room, count, &log->blocks, log->stretch_start, error);
    log->waiting.count += count;
    log->timed += at < log->timed ? count : 0;
    return true;
}

bool log_end_stretch(struct step_log *log, struct step_store *store, struct error *error)
{
    bool ok = !log->revealed_callers.count || enter_callers(log, store, error);
    log->revealed_callers.count = 0;
    log->stretch_start = log->waiting.count;
    log->is_start_stored = false;
    return ok;
}

void log_free(struct step_log *log)
{
    VEC_FREE(&log->blocks);
    VEC_FREE(&log->waiting);
    VEC_FREE(&log->revealed_callers);
}
