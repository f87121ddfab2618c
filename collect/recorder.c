#include "collect/session.h"

#include <stdlib.h>

#include "base/cursor.h"
#include "collect/capture/kernel_image.h"
#include "collect/events/whole_cpus.h"
#include "collect/target/cgroup.h"

enum {
    /* Rings wake the recorder only when half full; these bound how stale its view of code gets. */
    SHORTEST_SLEEP_MS = 4,
    LONGEST_SLEEP_MS = 16,
    LONGEST_LIVE_SLEEP_MS = 64,
    /* With this many tasks, and so few ticks to each, much of their time escapes their timers. */
    MANY_TASKS = 64,
    FEW_TICKS = 4,
    ATTACH_TRIES = 4,
    MOST_PASSES = 4,
    LARGE_RECORD = 8 << 10,
    USUAL_FEATURES_SIZE = 32 << 10,
    /* Time for a program that was told to end to write its JIT names and heap log. */
    GRACE_MS = 3000,
};

struct recorder *recorder_create(const struct record_request *request, const struct system *system,
                                 struct warnings *warnings)
{
    struct recorder *recorder = malloc(sizeof *recorder);
    if (recorder)
        *recorder = (struct recorder){.request = request,
                                      .system = system,
                                      .warnings = warnings,
                                      .program = PROGRAM_NONE,
                                      .target = TARGET_EMPTY};
    return recorder;
}

void recorder_destroy(struct recorder *recorder)
{
    if (!recorder)
        return;
    meter_close(&recorder->meter);
    events_close(&recorder->events);
    heap_tracking_free(&recorder->heap);
    watch_free(&recorder->watch);
    aux_drain_free(&recorder->traces);
    perf_writer_destroy(recorder->writer);
    target_free(&recorder->target);
    program_free(&recorder->program);
    buffer_free(&recorder->passed_over);
    VEC_FREE(&recorder->round);
    arena_free(&recorder->arena);
    free(recorder);
}

static bool fork_program(struct recorder *recorder, struct error *error)
{
    const struct record_request *request = recorder->request;
    struct launch launch = {.path = program_find(&recorder->program, request->program[0], error),
                            .arguments = request->program,
                            .divert_output = request->divert_output};
    if (!launch.path)
        return false;
    bool ok = !request->heap ||
              heap_tracking_begin(&recorder->heap, launch.path, recorder->warnings, error);
    VEC_EACH (setting, &recorder->heap.environment)
        ok = ok && (VEC_PUSH(&launch.environment, *setting) || FAIL_MEMORY(error));
    ok = ok && program_fork(&recorder->program, &launch, error);
    VEC_FREE(&launch.environment);
    free(launch.path);
    return ok;
}

/*
 * A thread that starts while events are being opened may or may not inherit them, so opening it too
 * could count it twice. Starting again is the only way to be sure.
 */
static bool open_events(struct recorder *recorder, struct error *error)
{
    const struct record_request *request = recorder->request;
    const struct system *system = recorder->system;
    if (!target_find(&recorder->target, system, request, (uint32_t)recorder->program.pid, error))
        return false;
    for (unsigned tries = 1;; tries++) {
        buffer_truncate(&recorder->passed_over, 0);
        recorder->source = source_open_best(system, request, &recorder->target, &recorder->events,
                                            &recorder->passed_over, error);
        if (!recorder->source || !request->pids.count || recorder->events.sees_outsiders ||
            tries == ATTACH_TRIES)
            return recorder->source != NULL;
        struct target now;
        struct error ignored;
        if (!target_find(&now, system, request, 0, &ignored) ||
            !target_has_grown(&recorder->target, &now)) {
            target_free(&now);
            return true;
        }
        events_close(&recorder->events);
        target_free(&recorder->target);
        recorder->target = now;
    }
}

bool recorder_prepare(struct recorder *recorder, struct error *error)
{
    const struct record_request *request = recorder->request;
    if (!program_catch_signals(&recorder->program, error) ||
        (request->program && !fork_program(recorder, error)) || !open_events(recorder, error))
        return false;
    VEC_EACH (warning, &recorder->events.plan.warnings.list)
        warnings_add(recorder->warnings, "%s", *warning);
    /* The file does not need this bit, and perf before 6.0 objects to it. */
    VEC_EACH (event, &recorder->events.plan.events) {
        recorder->counts_losses = event->attr.read_format & READ_FORMAT_LOST;
        event->attr.read_format &= ~READ_FORMAT_LOST;
    }
    meter_open(&recorder->meter, request, &recorder->target, &recorder->events,
               &recorder->watch.processes);
    recorder->program.takes_snapshots = request->snapshots;
    recorder->allowed_cpus = target_allowed_cpus(&recorder->target, recorder->system, request);
    if (!recorder_create_file(recorder, error))
        return false;
    watch_init(&recorder->watch, request, &recorder->events, recorder->writer, recorder->warnings);
    return events_describe(&recorder->events, recorder->writer, error) &&
           recorder_describe_host(recorder, error) &&
           (!recorder->source->write_metadata ||
            recorder->source->write_metadata(&recorder->events, recorder->writer, error)) &&
           (!plan_sees_kernel(&recorder->events.plan) ||
            kernel_image_describe(
                recorder->system, recorder->writer,
                recorder->events.plan.kernel_is_unasked ? NULL : recorder->warnings, error));
}

/* How many bytes of whole records still fit under --max-size. */
static size_t fitting_size(const struct recorder *recorder, const uint8_t *records, size_t size)
{
    uint64_t limit = recorder->request->max_size;
    uint64_t written = perf_writer_size(recorder->writer) + USUAL_FEATURES_SIZE;
    if (!limit || written + size <= limit)
        return size;
    struct cursor rest = cursor_over(records, written < limit ? limit - written : 0);
    struct perf_record record;
    size_t fitting = 0;
    while (perf_record_next(&rest, &record))
        fitting += record.size;
    return fitting;
}

/*
 * A fork can reach a ring that was already read while its child's records reach one that was not,
 * so the rings are read until a pass finds them all empty.
 */
static bool empty_rings(struct recorder *recorder)
{
    recorder->round.count = 0;
    for (size_t pass = 0, before = SIZE_MAX; pass < MOST_PASSES && recorder->round.count != before;
         pass++) {
        before = recorder->round.count;
        VEC_EACH (ring, &recorder->events.rings) {
            if (!VEC_RESERVE(&recorder->round, recorder->round.count + ring->size))
                return false;
            size_t size = ring_take(ring, recorder->round.items + recorder->round.count);
            recorder->round.count += size;
            recorder->found_ring_full |= size > ring->size - min_u64(ring->size / 2, LARGE_RECORD);
        }
    }
    return true;
}

static bool drain(struct recorder *recorder, struct error *error)
{
    if (!empty_rings(recorder))
        return FAIL_MEMORY(error);
    if (!watch_sideband(&recorder->watch, recorder->round.items, &recorder->round.count, error))
        return false;
    pace_follow(&recorder->pace, &recorder->events, recorder->round.items, recorder->round.count);
    size_t size = fitting_size(recorder, recorder->round.items, recorder->round.count);
    if (size < recorder->round.count)
        recorder->end = END_AT_SIZE_LIMIT;
    /* Looking comes first: the processes may be about to exit. */
    bool ok = !size || (watch_samples(&recorder->watch, recorder->round.items, size, error) &&
                        recorder_store(recorder, recorder->round.items, size, error));
    recorder->kept_bytes += ok ? size : 0;
    recorder->dropped_bytes += recorder->round.count - (ok ? size : 0);
    return ok;
}

static bool drain_traces(struct recorder *recorder, enum aux_moment moment, struct error *error)
{
    uint64_t limit = recorder->request->max_size;
    bool ok = aux_drain(&recorder->traces, &recorder->events, moment, recorder->writer,
                        limit ? limit - USUAL_FEATURES_SIZE : UINT64_MAX, error);
    if (recorder->traces.is_full)
        recorder->end = END_AT_SIZE_LIMIT;
    return ok;
}

static bool drain_and_mend(struct recorder *recorder, bool is_last, struct error *error)
{
    if (!drain(recorder, error))
        return false;
    return recorder->end == END_AT_SIZE_LIMIT || !watch_read_maps(&recorder->watch, is_last) ||
           (drain(recorder, error) && watch_mend_maps(&recorder->watch, error));
}

/* The trace is taken after the records, so that it covers every AUX record among them. */
static bool drain_round(struct recorder *recorder, enum aux_moment moment, struct error *error)
{
    /* A program that only sleeps gives nothing but notes, and those must reach the file too. */
    uint64_t before = recorder->kept_bytes, noted_at = recorder->watch.sleeps.written_at;
    return drain_and_mend(recorder, moment == AUX_END, error) &&
           drain_traces(recorder, moment, error) &&
           sleep_log_drain(&recorder->watch.sleeps,
                           moment == AUX_END || recorder->end == END_AT_SIZE_LIMIT, error) &&
           ((recorder->kept_bytes == before && recorder->watch.sleeps.written_at == noted_at) ||
            perf_writer_user_record(recorder->writer, RECORD_FINISHED_ROUND, "", 0, error));
}

/* The events are on by now, so whatever the snapshot misses is in the rings. */
static bool describe_processes(struct recorder *recorder, const id_list *pids, bool drains,
                               struct error *error)
{
    struct sideband_sink sink = watch_sink(&recorder->watch);
    bool ok = !(recorder->events.plan.events.items[0].attr.sample_type & PERF_SAMPLE_CGROUP) ||
              cgroup_snapshot(recorder->system, &sink, error);
    for (size_t i = 0; ok && recorder->events.sees_outsiders && i < pids->count; i++)
        ok = membership_add(&recorder->watch.membership, pids->items[i], 0) || FAIL_MEMORY(error);
    VEC_EACH (pid, pids)
        ok = ok && procfs_snapshot(recorder->system, *pid, &sink, error) &&
             (!drains || drain(recorder, error));
    return ok;
}

static bool describe_running_processes(struct recorder *recorder, struct error *error)
{
    id_list pids = {0};
    bool ok = (target_processes(&recorder->target, recorder->system, &pids) ||
               FAIL_ERRNO(error, "%s: cannot list the processes", recorder->system->procfs)) &&
              describe_processes(recorder, &pids, true, error);
    VEC_FREE(&pids);
    return ok;
}

bool recorder_start_afresh(struct recorder *recorder, const id_list *pids, struct error *error)
{
    watch_forget(&recorder->watch, recorder->warnings);
    return describe_processes(recorder, pids, false, error);
}

static uint64_t seconds_after(uint64_t time, double seconds)
{
    return seconds < 1e9 ? time + (uint64_t)(seconds * 1e9) : UINT64_MAX;
}

/* Sleeps up to `sleep_ms`. False, with `end` set, when the recording is over or `until` has come.
 */
static bool sleep_once(struct recorder *recorder, uint64_t until, unsigned sleep_ms)
{
    uint64_t now = monotonic_now();
    if (now >= until) {
        recorder->end = END_OF_DURATION;
        return false;
    }
    int timeout_ms = (int)min_u64(sleep_ms, (until - now) / 1000000 + 1);
    bool has_tasks = events_wait(&recorder->events, recorder->program.signals, timeout_ms);
    if (program_handle_signals(&recorder->program)) {
        recorder->end = END_BY_SIGNAL;
        return false;
    }
    recorder->end = END_OF_TARGET;
    return has_tasks && (!recorder->request->program || recorder->program.pid);
}

/* False if the recording ended first. */
static bool wait_out_delay(struct recorder *recorder)
{
    uint64_t until = seconds_after(monotonic_now(), recorder->request->delay);
    while (sleep_once(recorder, until, 60000))
        ;
    if (recorder->end == END_OF_DURATION)
        return true;
    warnings_add(recorder->warnings, "Nothing was recorded: the end came before --delay was over.");
    return false;
}

static uint64_t deadline(const struct recorder *recorder)
{
    double duration = recorder->request->duration;
    return duration > 0 ? seconds_after(recorder->started, duration) : UINT64_MAX;
}

static bool catch_brief_tasks(struct recorder *recorder, struct error *error)
{
    struct watch *watch = &recorder->watch;
    if (recorder->has_tried_whole_cpus || !watch->period_offset || watch->forks < MANY_TASKS ||
        watch->samples >= FEW_TICKS * watch->forks ||
        !(recorder->events.plan.events.items[0].attr.flags & ATTR_INHERIT))
        return true;
    recorder->has_tried_whole_cpus = true;
    return !events_move_to_whole_cpus(&recorder->events,
                                      recorder->counts_losses ? READ_FORMAT_LOST : 0) ||
           watch_begin_filtering(watch) || FAIL_MEMORY(error);
}

/* Each wakeup costs a busy server, but generated code and a runtime's objects soon change. */
static unsigned longest_sleep(const struct recorder *recorder)
{
    const struct watch *watch = &recorder->watch;
    bool reads_memory = watch->code.pages.count || watch->runtimes.by_pid.count;
    return recorder->request->is_live && !reads_memory ? LONGEST_LIVE_SLEEP_MS : LONGEST_SLEEP_MS;
}

static unsigned within_due(const struct recorder *recorder, unsigned sleep_ms)
{
    uint64_t due = recorder->after_round.due;
    return due ? (unsigned)min_u64(sleep_ms, (due - min_u64(due, monotonic_now())) / 1000000 + 1)
               : sleep_ms;
}

static bool sample_until_end(struct recorder *recorder, struct error *error)
{
    uint64_t until = deadline(recorder);
    unsigned sleep_ms = SHORTEST_SLEEP_MS;
    while (recorder->end != END_AT_SIZE_LIMIT &&
           sleep_once(recorder, until, within_due(recorder, sleep_ms))) {
        enum aux_moment moment = recorder->program.snapshot_asked ? AUX_SNAPSHOT : AUX_ROUND;
        recorder->program.snapshot_asked = false;
        recorder->watch.saw_newcomer = false;
        if (!drain_round(recorder, moment, error) || !catch_brief_tasks(recorder, error))
            return false;
        meter_glance(&recorder->meter);
        const struct round_hook *hook = &recorder->after_round;
        if (hook->run && !hook->run(hook->context, error))
            return false;
        if (recorder->end == END_OF_DURATION)
            break;
        if (recorder->end == END_OF_TARGET &&
            membership_has_died_out(&recorder->watch.membership, recorder->system))
            break;
        /* Newcomers come in bursts, and one that lives briefly takes its files with it. */
        if (recorder->watch.saw_newcomer)
            sleep_ms = SHORTEST_SLEEP_MS;
        else
            sleep_ms = (unsigned)min_u64(2 * (uint64_t)sleep_ms, longest_sleep(recorder));
    }
    events_enable(&recorder->events, false);
    return recorder->end == END_AT_SIZE_LIMIT || drain_round(recorder, AUX_END, error);
}

static bool release_program(struct recorder *recorder, struct error *error)
{
    char *const *program = recorder->request->program;
    return !program || program_release(&recorder->program, program[0], error);
}

bool recorder_sample(struct recorder *recorder, struct error *error)
{
    const struct record_request *request = recorder->request;
    bool delayed = request->delay > 0;
    if (delayed && !release_program(recorder, error))
        return false;
    if (delayed && !wait_out_delay(recorder))
        return true;
    meter_start(&recorder->meter);
    recorder->started = monotonic_now();
    if (delayed || !request_records_program(request) || recorder->events.sees_outsiders) {
        events_enable(&recorder->events, true);
        if (!describe_running_processes(recorder, error))
            return false;
    }
    meter_start_accounts(&recorder->meter);
    return (delayed || release_program(recorder, error)) && sample_until_end(recorder, error);
}

bool recorder_run(struct recorder *recorder, struct error *error)
{
    /* The header comes first, so a disk that is full already shows before the program starts. */
    bool ok = recorder_begin_file(recorder, error) && recorder_sample(recorder, error);
    events_enable(&recorder->events, false);
    sleep_log_stop(&recorder->watch.sleeps);
    recorder->stopped = monotonic_now();
    if (!ok) {
        recorder->end = END_BY_ERROR;
        warnings_add(recorder->warnings, "The recording stopped early: %s", error->message);
    }
    struct error later;
    ok = recorder_measure_usage(recorder, ok ? error : &later) && ok;
    if (recorder->end == END_OF_DURATION)
        program_terminate(&recorder->program);
    if (recorder->end != END_AT_SIZE_LIMIT && recorder->end != END_BY_ERROR)
        program_wait(&recorder->program, GRACE_MS);
    return recorder_finish_file(recorder, ok ? error : &later) && ok;
}

/* After a cut the program goes on as it would have, and the meter with it. */
static void sit_out_rest(struct recorder *recorder)
{
    uint64_t until = deadline(recorder);
    for (uint64_t now; recorder->program.pid && (now = monotonic_now()) < until;)
        program_wait(&recorder->program, (int)min_u64(60000, (until - now) / 1000000 + 1));
    recorder_measure_rest(recorder);
    program_terminate(&recorder->program);
}

void recorder_wait(struct recorder *recorder)
{
    if (recorder->program.channel >= 0)
        return;
    if (recorder->started && !recorder->usage.saw_end && request_records_program(recorder->request))
        sit_out_rest(recorder);
    program_wait(&recorder->program, -1);
}

struct record_summary recorder_summary(const struct recorder *recorder)
{
    uint64_t elapsed = recorder->started ? recorder->stopped - recorder->started : 0;
    return (struct record_summary){
        .source = recorder->source ? recorder->source->name : NULL,
        .passed_over = buffer_text(&recorder->passed_over),
        .samples = recorder->watch.samples,
        .is_trace = recorder->events.aux_size != 0,
        .trace_bytes = recorder->traces.bytes,
        .lost = recorder->usage.lost_samples,
        .bytes = recorder->writer ? perf_writer_size(recorder->writer) : 0,
        .seconds = (double)elapsed / 1e9,
        .end = recorder->end,
        .program_runs = recorder->program.pid != 0,
        .status = recorder->program.status,
    };
}
