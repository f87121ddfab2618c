/* Runs a job: decodes its pieces, and gives each step a thread and a time. */
#include "synth/etm/state.h"

#ifdef HAVE_OPENCSD

#include <math.h>
#include <stdlib.h>

enum {
    LONGEST_GUESS_NS = 1000 * 1000,
    /* Decides how closely the place of a unit's byte in its fragment is known. */
    FRAMES_AT_ONCE = 16 * ETM_FRAME_SIZE,
};

struct etm_worker {
    const struct etm_source *etm;
    struct etm_decoder *decoder;
    const struct etm_unit *unit; /* the decoder's */
    const struct etm_piece *piece;
    const struct etm_fragment *fragment;

    struct flow_context now; /* with the time of the last timestamp, or an estimate */
    uint32_t traced_tid;     /* from the trace itself; UNKNOWN_ID until it says */
    int level;
    unsigned spaces;     /* that the decoder last read code from */
    uint64_t task_until; /* when the switch records next change the thread */
    bool is_anchored;    /* `now.time` is from a timestamp, and tracing has been on since */
    bool has_run;        /* since the decoder last started */
    double timed_ns;     /* sums over the stretches from one timestamp to the next */
    uint64_t timed_weight;
    uint64_t told_time; /* of the last step given to the flow */

    uint64_t fed, fed_from; /* bytes the decoder had before this feed; their end in the fragment */
    uint64_t weight;
    size_t step_count;
    struct etm_follower follower;
    struct etm_step steps[ETM_HELD_STEPS];
    struct etm_code code;
    struct etm_reader reader;
};

void *etm_worker_create(const struct source *source, struct error *error)
{
    struct etm_worker *worker = calloc(1, sizeof *worker);
    if (worker) {
        worker->etm = (const struct etm_source *)source;
        worker->follower.flow = flow_create(&worker->etm->plan);
    }
    if (worker && worker->follower.flow)
        return worker;
    free(worker);
    error_set_memory(error);
    return NULL;
}

void etm_worker_destroy(void *worker)
{
    if (worker)
        flow_destroy(((struct etm_worker *)worker)->follower.flow);
    free(worker);
}

/* `part` of `whole` of the way from `from` to `to`. */
static uint64_t between(uint64_t from, uint64_t to, uint64_t part, uint64_t whole)
{
    if (to <= from || part >= whole)
        return max_u64(from, to);
    return from + (uint64_t)((double)(to - from) * ((double)part / ((double)whole + 1)));
}

static void tell(struct etm_worker *worker, struct etm_step *step, uint64_t time)
{
    worker->told_time = max_u64(worker->told_time, time);
    step->context.time = worker->etm->has_time ? worker->told_time : 0;
    etm_follow(&worker->follower, step);
}

/* How long this many instructions have taken between timestamps so far; at first, 1 ns each. */
static uint64_t usual_duration(const struct etm_worker *worker, uint64_t weight)
{
    double pace = worker->timed_weight ? worker->timed_ns / (double)worker->timed_weight : 1;
    return (uint64_t)fmin(pace * (double)weight, LONGEST_GUESS_NS);
}

/* The steps held have run by `time`: spreads them evenly or, after a pause, at the usual pace. */
static void release_until(struct etm_worker *worker, uint64_t time)
{
    uint64_t from = worker->now.time;
    if (!worker->is_anchored && time)
        from = time - min_u64(time - 1, usual_duration(worker, worker->weight));
    for (size_t i = 0; i < worker->step_count; i++)
        tell(worker, &worker->steps[i],
             between(from, time, worker->steps[i].weight, worker->weight));
    worker->step_count = worker->weight = 0;
}

/* No timestamp has come for the steps held, so they go on from the last at that pace. */
static void release(struct etm_worker *worker)
{
    uint64_t duration = worker->now.time ? usual_duration(worker, worker->weight) : 0;
    uint64_t time = add_saturating(worker->now.time, duration);
    if (worker->fragment->time)
        time = min_u64(time, max_u64(worker->fragment->time, worker->now.time));
    release_until(worker, time);
    worker->now.time = time;
}

static void find_thread(struct etm_worker *worker)
{
    const struct etm_trace *trace = &worker->etm->trace;
    const struct recording *recording = trace->recording;
    const uint64_t *counts = recording->file->record_counts;
    struct switch_record task = {.pid = worker->fragment->pid, .tid = worker->fragment->tid};
    struct switch_record switched;
    worker->task_until = UINT64_MAX;
    /* An AUX record names the task that ran last, which in a task's own trace is the only one. */
    bool may_switch =
        counts[RECORD_SWITCH_CPU_WIDE] || !worker->piece->is_alone || task.tid == UNKNOWN_ID;
    if (worker->traced_tid != UNKNOWN_ID) {
        task.pid = worker->traced_tid == task.tid ? task.pid : UNKNOWN_ID;
        task.tid = worker->traced_tid;
    } else if (may_switch && !trace->is_per_thread &&
               machine_task_on_cpu(recording->machine, worker->unit->cpu, worker->now.time,
                                   &switched, &worker->task_until) &&
               switched.tid != UNKNOWN_ID) {
        task = switched;
    }
    if (task.pid == UNKNOWN_ID && task.tid != UNKNOWN_ID)
        task.pid = machine_thread(recording->machine, task.tid, worker->now.time).pid;
    worker->now.tid = task.tid;
    worker->now.pid = task.pid == UNKNOWN_ID ? task.tid : task.pid;
}

static void set_time(struct etm_worker *worker, uint64_t time)
{
    worker->now.time = max_u64(worker->now.time, time);
    if (worker->now.time >= worker->task_until)
        find_thread(worker);
}

static void take_timestamp(struct etm_worker *worker, uint64_t ticks)
{
    const struct time_conversion *conversion = &worker->etm->trace.recording->file->time_conversion;
    worker->now.ticks = ticks;
    /* A counter that is not running reads 0. */
    if (!worker->etm->uses_timestamps || !ticks)
        return;
    uint64_t time = conversion->valid ? time_from_counter(conversion, ticks) : ticks;
    if (worker->is_anchored && worker->weight && time > worker->now.time) {
        worker->timed_ns += (double)(time - worker->now.time);
        worker->timed_weight += worker->weight;
    }
    release_until(worker, time);
    worker->is_anchored = true;
    worker->now.time = time;
    set_time(worker, time);
}

static void take_context(struct etm_worker *worker, const struct etm_event *event)
{
    /* Outside Linux, a VMID is just that. */
    bool is_in_vmid = etm_has_thread_in_vmid(worker->unit) && !worker->etm->trace.snapshot;
    uint32_t tid = is_in_vmid                         ? event->context.vmid
                   : etm_has_context_id(worker->unit) ? event->context.context_id
                                                      : UNKNOWN_ID;
    worker->level = event->context.level;
    /* 0 is the idle task, which has no user code, or a kernel that does not keep the register. */
    if (tid == 0 && worker->level <= 0 && !worker->etm->trace.snapshot)
        worker->traced_tid = UNKNOWN_ID;
    else if (tid != UNKNOWN_ID)
        worker->traced_tid = tid;
    find_thread(worker);
}

/* Without timestamps, a piece's time is taken to pass evenly over its bytes. */
static uint64_t time_by_position(const struct etm_worker *worker, uint64_t position)
{
    const struct etm_reader *reader = &worker->reader;
    uint64_t place = between(worker->fed_from, reader->frames.position,
                             position - min_u64(position, worker->fed), reader->size);
    return between(worker->piece->start_time, worker->fragment->time, place,
                   worker->fragment->size);
}

static void take_step(struct etm_worker *worker, const struct etm_event *event)
{
    const struct etm_source *etm = worker->etm;
    if (worker->step_count == ETM_HELD_STEPS)
        release(worker);
    struct etm_step *step = &worker->steps[worker->step_count];
    worker->weight += event->kind == ETM_RANGE ? (event->end - event->start + 3) / 4 : 0;
    *step =
        (struct etm_step){*event, worker->now, {worker->now.time, worker->spaces}, worker->weight};
    step->context.in_kernel =
        worker->level >= 0 ? worker->level > 0
                           : machine_is_kernel_address(etm->trace.recording->machine, event->start);
    if (!etm->uses_timestamps) {
        set_time(worker, time_by_position(worker, event->position));
        tell(worker, step, worker->now.time);
        return;
    }
    worker->step_count++;
    bool is_pause =
        event->kind == ETM_BREAK || event->kind == ETM_OVERFLOW || event->kind == ETM_BAD_PACKET;
    worker->has_run |= !is_pause;
    if (is_pause && worker->is_anchored && worker->has_run) {
        release(worker);
        worker->is_anchored = false;
    }
}

static void on_event(void *context, const struct etm_event *event)
{
    struct etm_worker *worker = context;
    worker->now.cycles += event->cycles;
    if (event->kind == ETM_TIMESTAMP)
        take_timestamp(worker, event->timestamp);
    else if (event->kind == ETM_CONTEXT)
        take_context(worker, event);
    else if (event->kind != ETM_CYCLES)
        take_step(worker, event);
}

static size_t read_code(void *context, unsigned spaces, uint64_t address, uint8_t *bytes,
                        size_t size)
{
    struct etm_worker *worker = context;
    worker->spaces = spaces;
    return etm_code_read(&worker->code, &worker->now, (struct etm_view){worker->now.time, spaces},
                         address, bytes, size);
}

static void end_stretch(struct etm_worker *worker, bool is_truncated)
{
    etm_decoder_restart(worker->decoder);
    release(worker);
    etm_follow_end(&worker->follower, is_truncated);
    worker->fed = 0;
    worker->is_anchored = worker->has_run = false;
    worker->traced_tid = UNKNOWN_ID;
    worker->level = -1;
}

static bool start_piece(struct etm_worker *worker, const struct etm_piece *piece)
{
    const struct etm_trace *trace = &worker->etm->trace;
    const struct etm_unit *unit = &trace->units.items[piece->unit];
    if (unit != worker->unit) {
        etm_decoder_destroy(worker->decoder);
        worker->decoder =
            etm_decoder_create(unit, (struct etm_client){on_event, read_code, worker});
        worker->unit = unit;
    }
    worker->piece = piece;
    worker->fragment = &trace->fragments.items[piece->fragment];
    bool is_placed = worker->fragment->format != ETM_RAW || worker->fragment->cpu != UNKNOWN_ID;
    worker->now.cpu = is_placed ? unit->cpu : UNKNOWN_ID;
    worker->now.time = piece->start_time;
    worker->code.closing_time = worker->fragment->time;
    worker->traced_tid = UNKNOWN_ID;
    worker->level = -1;
    find_thread(worker);
    *flow_context(worker->follower.flow) = worker->now;
    flow_context(worker->follower.flow)->time = worker->etm->has_time ? worker->told_time : 0;
    return worker->decoder;
}

static bool run_piece(struct etm_worker *worker, struct error *error)
{
    struct etm_reader *reader = &worker->reader;
    etm_reader_start(reader, &worker->etm->trace, worker->fragment, worker->unit->trace_id);
    while (etm_reader_has_more(reader) && !flow_has_failed(worker->follower.flow)) {
        worker->fed_from = reader->frames.position;
        if (!etm_reader_next(reader, FRAMES_AT_ONCE, error))
            return false;
        etm_decoder_feed(worker->decoder, reader->bytes, reader->size);
        worker->fed += reader->size;
        if (reader->frames.is_at_barrier)
            end_stretch(worker, true);
    }
    end_stretch(worker, worker->fragment->is_truncated);
    return true;
}

bool etm_run_job(const struct source *source, void *context, size_t job, struct sample_sink *sink,
                 struct error *error)
{
    const struct etm_trace *trace = &((const struct etm_source *)source)->trace;
    const struct etm_job *pieces = &trace->jobs.items[job];
    struct etm_worker *worker = context;
    struct flow *flow = worker->follower.flow;
    flow_begin(flow, sink, error);
    etm_code_reset(&worker->code, trace);
    worker->follower = (struct etm_follower){.flow = flow, .code = &worker->code};
    worker->now = (struct flow_context){0};
    worker->told_time = source->type->describe_job(source, job).first_time;
    worker->fed = worker->weight = worker->timed_weight = worker->step_count = 0;
    worker->timed_ns = 0;
    worker->is_anchored = worker->has_run = false;
    bool ok = true;
    for (size_t i = 0; ok && i < pieces->piece_count && !flow_has_failed(flow); i++) {
        ok = (start_piece(worker, &trace->pieces.items[pieces->first_piece + i]) ||
              FAIL_MEMORY(error)) &&
             run_piece(worker, error);
    }
    if (ok && trace->jobs.count == 1 && !worker->follower.has_seen_flow)
        warnings_add(&trace->recording->warnings,
                     "The CoreSight trace holds no executed instructions; 'auxc2c dump' shows what "
                     "it does hold.");
    /* A reset leaves traces of the past, and a job must not depend on the one before. */
    etm_decoder_destroy(worker->decoder);
    worker->decoder = NULL;
    worker->unit = NULL;
    return ok && flow_finish(flow);
}

#endif
