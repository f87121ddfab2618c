/* Decodes pieces of trace: tells the flow what ran, and keeps track of who ran it and when. */
#include "synth/pt/state.h"

#ifdef HAVE_LIBIPT
#include <stdlib.h>

static const uint16_t exit_flags[] = {
    [IPT_EXIT_CONDITIONAL] = BRANCH_TAKEN | BRANCH_CONDITIONAL,
    [IPT_EXIT_JUMP] = BRANCH_TAKEN,
    [IPT_EXIT_CALL] = BRANCH_TAKEN | BRANCH_CALL,
    [IPT_EXIT_RETURN] = BRANCH_TAKEN | BRANCH_RETURN,
    [IPT_EXIT_INDIRECT_JUMP] = BRANCH_TAKEN,
    [IPT_EXIT_INDIRECT_CALL] = BRANCH_TAKEN | BRANCH_CALL,
    [IPT_EXIT_SYSCALL] = BRANCH_TAKEN | BRANCH_CALL | BRANCH_SYSCALL,
    [IPT_EXIT_FAR_CALL] = BRANCH_TAKEN | BRANCH_CALL,
    [IPT_EXIT_FAR_RETURN] = BRANCH_TAKEN | BRANCH_RETURN,
    [IPT_EXIT_SYSRET] = BRANCH_TAKEN | BRANCH_RETURN | BRANCH_SYSCALL,
    [IPT_EXIT_INTERRUPT] = BRANCH_TAKEN | BRANCH_CALL | BRANCH_INTERRUPT,
    [IPT_EXIT_IRET] = BRANCH_TAKEN | BRANCH_RETURN | BRANCH_INTERRUPT,
    [IPT_EXIT_VM_ENTRY] = BRANCH_TAKEN | BRANCH_CALL | BRANCH_VM_ENTRY,
};

static void find_task(struct pt_worker *worker)
{
    const struct machine *machine = worker->source->recording->machine;
    const struct pt_extent *extent = worker->extent;
    struct switch_record task = {.pid = UNKNOWN_ID, .tid = UNKNOWN_ID};
    worker->task_until = UINT64_MAX;
    if (extent->cpu != UNKNOWN_ID && worker->time) {
        machine_task_on_cpu(machine, extent->cpu, worker->time, &task, &worker->task_until);
        /* Tracing starts a moment before the record that names the incoming task. */
        if (task.tid == UNKNOWN_ID && worker->task_until != UINT64_MAX)
            machine_task_on_cpu(machine, extent->cpu, worker->task_until, &task,
                                &worker->task_until);
    }
    if (task.tid == UNKNOWN_ID && extent->tid != UNKNOWN_ID) {
        task.tid = extent->tid;
        task.pid = machine_thread(machine, task.tid, worker->time).pid;
    }
    worker->now->pid = task.pid;
    worker->now->tid = task.tid;
}

static void set_time(struct pt_worker *worker, uint64_t time)
{
    time = min_u64(max_u64(time, worker->earliest), worker->latest);
    if (time > worker->time && worker->before_time)
        worker->before_time(worker, time);
    worker->time = max_u64(worker->time, time);
    if (worker->source->shows_time)
        worker->now->time = max_u64(worker->now->time, worker->time);
}

static void moved(struct ipt_listener *listener, bool may_be_other_task)
{
    struct pt_worker *worker = (struct pt_worker *)listener;
    const struct ipt_position *at = worker->at;
    struct flow_context *now = worker->now;
    set_time(worker, pt_setup_time(&worker->source->setup, at->tsc));
    now->ticks = at->tsc;
    now->cycles = at->cycles;
    if (may_be_other_task && at->ip)
        now->in_kernel = machine_is_kernel_address(worker->source->recording->machine, at->ip);
    /* Only the kernel switches tasks, so user code that is being followed keeps its own. */
    if (worker->time >= worker->task_until &&
        (may_be_other_task || now->in_kernel || !at->is_following))
        find_task(worker);
    ipt_blocks_set_task(worker->blocks, now->pid, worker->time);
    listener->stop = worker->out_of_memory || flow_has_failed(worker->flow);
}

void pt_worker_reach_tsc(struct pt_worker *worker, uint64_t tsc)
{
    set_time(worker, pt_setup_time(&worker->source->setup, tsc));
    moved(&worker->listener, false);
}

/* While tracing is on, trace bytes come at a fairly even rate. */
static void spread_time(struct pt_worker *worker)
{
    const struct ipt_position *at = worker->at;
    const struct ipt_time_mark *from = at->mark, *to = at->next_mark;
    if (at->offset == worker->spread_offset || !from || !from->tsc || !to || to->follows_pause)
        return;
    worker->spread_offset = at->offset;
    double part = (double)(at->offset - from->offset) / (double)(to->offset - from->offset);
    uint64_t tsc = from->tsc + (uint64_t)(part * (double)(to->tsc - from->tsc));
    uint64_t time = min_u64(pt_setup_time(&worker->source->setup, tsc),
                            min_u64(worker->latest, worker->task_until));
    worker->now->time = max_u64(worker->now->time, time);
}

static uint16_t transaction_flag(const struct pt_worker *worker)
{
    return worker->at->in_transaction ? BRANCH_IN_TX : 0;
}

static void ran(struct ipt_listener *listener, const struct ipt_block *block, unsigned count,
                enum ipt_outcome outcome, uint64_t to)
{
    struct pt_worker *worker = (struct pt_worker *)listener;
    struct flow_range range = {
        .start = block->start,
        .size = block->size,
        .count = count,
        .lengths = block->lengths,
        .code = block->code,
        .branch = exit_flags[block->exit] | transaction_flag(worker) |
                  (outcome == IPT_LEFT_TRACE ? BRANCH_TRACE_END : 0),
        .is_taken = outcome != IPT_WENT_ON,
        .target = to,
    };
    if (UNLIKELY(count < block->count)) {
        range.size = (uint32_t)(to - block->start);
        range.branch = transaction_flag(worker);
    }
    if (worker->source->spreads_time)
        spread_time(worker);
    flow_run(worker->flow, &range);
}

/* For a job that lists branches and counts nothing. */
static void branched(struct ipt_listener *listener, const struct ipt_block *block, unsigned count,
                     enum ipt_outcome outcome, uint64_t to)
{
    struct pt_worker *worker = (struct pt_worker *)listener;
    if (UNLIKELY(outcome != IPT_BRANCHED)) {
        ran(listener, block, count, outcome, to);
        return;
    }
    unsigned length = block->lengths[count - 1];
    flow_jump(worker->flow, ipt_block_end(block) - length, length, to,
              exit_flags[block->exit] | transaction_flag(worker));
}

static bool stays_quiet(struct ipt_listener *listener, uint64_t tsc)
{
    const struct pt_worker *worker = (struct pt_worker *)listener;
    uint64_t time = min_u64(pt_setup_time(&worker->source->setup, tsc), worker->latest);
    if (worker->before_time || (time && !worker->time))
        return false;
    return max_u64(time, worker->time) < flow_quiet_until(worker->flow) &&
           time <= worker->blocks->last_time &&
           (!worker->now->in_kernel || time < worker->task_until);
}

static uint64_t quiet(struct ipt_listener *listener)
{
    struct pt_worker *worker = (struct pt_worker *)listener;
    const struct ipt_time_mark *next = worker->at->next_mark;
    uint64_t count = flow_quiet_instructions(worker->flow);
    /* Time that is spread moves on before its mark. */
    return count && worker->source->spreads_time && next && !stays_quiet(listener, next->tsc)
               ? 0
               : count;
}

static void skipped(struct ipt_listener *listener, uint64_t count)
{
    flow_skip(((struct pt_worker *)listener)->flow, count);
}

static void report_fault(struct pt_worker *worker, uint64_t ip, enum ipt_fault fault)
{
    static const char *const texts[] = {
        [IPT_FAULT_BAD_PACKET] = "Bad packet",
        [IPT_FAULT_NO_CODE] = "Failed to get instruction",
        [IPT_FAULT_MISMATCH] = "Trace doesn't match instruction",
        [IPT_FAULT_OVERFLOW] = "Overflow packet",
        [IPT_FAULT_LOST_DATA] = "Lost trace data",
        [IPT_FAULT_ENDLESS_LOOP] = "Never-ending loop",
    };
    enum flow_gap gap = fault == IPT_FAULT_OVERFLOW    ? FLOW_OVERFLOW
                        : fault == IPT_FAULT_LOST_DATA ? FLOW_LOST_DATA
                                                       : FLOW_DECODE_ERROR;
    flow_gap(worker->flow, gap, ip, fault, texts[fault]);
}

static void happened(struct ipt_listener *listener, const struct ipt_event *event)
{
    const uint16_t interrupt = BRANCH_TAKEN | BRANCH_CALL | BRANCH_ASYNC | BRANCH_INTERRUPT;
    const uint16_t abort = BRANCH_TAKEN | BRANCH_TX_ABORT;
    struct pt_worker *worker = (struct pt_worker *)listener;
    uint16_t in_tx = transaction_flag(worker);
    if (event->ip)
        worker->now->in_kernel =
            machine_is_kernel_address(worker->source->recording->machine, event->ip);
    if (worker->source->spreads_time)
        spread_time(worker);
    switch (event->type) {
    case IPT_EVENT_BEGIN:
        flow_branch(worker->flow, 0, event->ip, BRANCH_TAKEN | BRANCH_TRACE_BEGIN | in_tx);
        break;
    case IPT_EVENT_END:
        flow_branch(worker->flow, event->ip, event->value, BRANCH_TAKEN | BRANCH_TRACE_END | in_tx);
        break;
    case IPT_EVENT_INTERRUPTED_END:
        flow_branch(worker->flow, event->ip, event->value,
                    (event->value ? interrupt : BRANCH_TAKEN | BRANCH_ASYNC) | BRANCH_TRACE_END |
                        in_tx);
        break;
    case IPT_EVENT_INTERRUPT:
        flow_branch(worker->flow, event->ip, event->value, interrupt | in_tx);
        break;
    case IPT_EVENT_ABORT:
        pt_events_transaction(worker, event->ip, event->value, abort);
        flow_branch(worker->flow, event->ip, event->value, abort);
        break;
    case IPT_EVENT_TRANSACTION:
        pt_events_transaction(worker, event->ip, 0, in_tx);
        break;
    case IPT_EVENT_VISIT:
        flow_visit(worker->flow, event->ip);
        break;
    case IPT_EVENT_FAULT:
        report_fault(worker, event->ip, (enum ipt_fault)event->value);
        break;
    default:
        if (event->note && event->note->type == IPT_NOTE_PEBS)
            pt_pebs_emit(worker, event);
        else
            pt_events_emit(worker, event);
    }
}

static bool is_filtered_out(struct ipt_listener *listener, uint64_t ip)
{
    const struct pt_worker *worker = (struct pt_worker *)listener;
    const struct pt_source *source = worker->source;
    if (!source->setup.filter_count)
        return false;
    const struct mapping *mapping =
        machine_mapping(source->recording->machine, worker->now->pid, worker->time, ip);
    return !pt_setup_traces(&source->setup, mapping, ip);
}

struct pt_worker *pt_worker_create(const struct pt_source *source, const struct flow_plan *plan,
                                   struct error *error)
{
    struct pt_worker *worker = calloc(1, sizeof *worker);
    if (worker) {
        worker->listener = (struct ipt_listener){.ran = ran,
                                                 .stays_quiet = stays_quiet,
                                                 .skipped = skipped,
                                                 .happened = happened,
                                                 .moved = moved,
                                                 .is_filtered_out = is_filtered_out};
        worker->source = source;
        worker->flow = flow_create(plan);
        worker->blocks = ipt_blocks_create(source->recording->machine);
        worker->walker =
            ipt_walker_create(&source->setup.settings, worker->blocks, &worker->listener);
    }
    if (!worker || !worker->flow || !worker->blocks || !worker->walker) {
        pt_worker_destroy(worker);
        error_set_memory(error);
        return NULL;
    }
    worker->at = ipt_walker_position(worker->walker);
    worker->now = flow_context(worker->flow);
    return worker;
}

void pt_worker_destroy(struct pt_worker *worker)
{
    if (!worker)
        return;
    ipt_walker_destroy(worker->walker);
    ipt_blocks_destroy(worker->blocks);
    flow_destroy(worker->flow);
    VEC_FREE(&worker->bytes);
    buffer_free(&worker->raw);
    free(worker);
}

static bool read_piece(struct pt_worker *worker, const struct pt_piece *piece, struct error *error)
{
    worker->bytes.count = piece->size;
    return (VEC_RESERVE(&worker->bytes, worker->bytes.count) || FAIL_MEMORY(error)) &&
           pt_streams_read(&worker->source->streams, piece->extent, piece->start,
                           worker->bytes.items, worker->bytes.count, error);
}

/* Only changes of frequency are reported, so a job must know the one before it. */
static bool recall_core_ratio(struct pt_worker *worker, size_t index, struct error *error)
{
    const struct pt_piece *before = pt_neighbour(&worker->source->streams, index, index - 1);
    worker->core_ratio = 0;
    if (!before || !(worker->source->synth_events & BIT(SYNTH_CBR)))
        return true;
    if (!read_piece(worker, before, error))
        return false;
    struct ipt_packet_context context = {0};
    struct ipt_packet packet;
    const uint8_t *bytes = worker->bytes.items;
    for (size_t at = 0, size = worker->bytes.count; at < size; at += packet.size) {
        while (at < size && !ipt_packet_read(&context, bytes + at, size - at, &packet))
            at += 1 + ipt_find_psb(bytes + at + 1, size - at - 1);
        if (at < size && packet.type == IPT_CBR)
            worker->core_ratio = (uint8_t)packet.payload;
    }
    return true;
}

static bool run_piece(struct pt_worker *worker, size_t index, struct error *error)
{
    const struct pt_streams *streams = &worker->source->streams;
    const struct pt_piece *piece = &streams->pieces.items[index];
    const struct pt_piece *next = pt_neighbour(streams, index, index + 1);
    worker->extent = pt_extent_of(streams, index);
    worker->now->cpu = worker->extent->cpu;
    worker->earliest = piece->time;
    worker->latest = next && next->size ? next->time : UINT64_MAX;
    set_time(worker, piece->time);
    find_task(worker);
    if (!read_piece(worker, piece, error))
        return false;
    if (!ipt_walk(worker->walker, worker->bytes.items, piece->size,
                  worker->extent->offset + piece->start, worker->extent->reference,
                  next && !piece->ends_run ? &next->header : NULL) ||
        worker->out_of_memory)
        return FAIL_MEMORY(error);
    if (!piece->ends_run)
        return true;
    if (worker->before_time)
        worker->before_time(worker, worker->latest);
    if (piece->ends_in_loss)
        report_fault(worker, 0, IPT_FAULT_LOST_DATA);
    flow_forget(worker->flow);
    ipt_walker_reset(worker->walker);
    return true;
}

bool pt_worker_run(struct pt_worker *worker, struct pt_job job, struct sample_sink *sink,
                   struct error *error)
{
    worker->sink = sink;
    worker->time = worker->spread_offset = 0;
    worker->listener.stop = worker->out_of_memory = false;
    flow_begin(worker->flow, sink, error);
    if (job.stretch)
        flow_keep_to(worker->flow, job.stretch);
    worker->listener.only_branches = !flow_counts_instructions(worker->flow);
    worker->listener.ran =
        worker->listener.only_branches && !worker->source->spreads_time ? branched : ran;
    worker->listener.quiet = flow_can_be_quiet(worker->flow) ? quiet : NULL;
    ipt_walker_reset(worker->walker);
    if (!recall_core_ratio(worker, job.first_piece, error))
        return false;
    for (size_t i = job.first_piece; i < job.end_piece && !flow_has_failed(worker->flow); i++)
        if (!run_piece(worker, i, error))
            return false;
    return flow_finish(worker->flow);
}
#endif
