#include <inttypes.h>
#include <string.h>

#include "base/table.h"
#include "base/text.h"
#include "traces/pt_recording.h"

enum {
    TICKS_PER_STEP = 4,
    TICKS_PER_SWITCH = 2000,
    GAP_STEPS = 25,
    SOURCE_L1 = 1,
    SOURCE_HITM = 6, /* on Gracemont */
};

struct line_owner {
    uint64_t line;
    uint32_t writer; /* a stream's index, plus one */
};

struct player {
    struct pt_played *played;
    const struct pt_scenario *scenario;
    struct table lines;
    uint64_t steps, accesses;
    uint64_t overflows, losses; /* so far */
    uint64_t unborn; /* processes, which get the mappings that their parent has by then */
    bool failed;
};

static bool is_due(uint64_t count, uint64_t period)
{
    return period && count % period == 0;
}

static uint32_t tid_of(const struct player *player, uint32_t thread)
{
    return player->played->run->tids.items[thread];
}

static void tell(const struct player *player, char kind, uint32_t thread, uint64_t a, uint64_t b)
{
    FILE *truth = player->scenario->truth;
    if (kind == 'b')
        player->played->branches++;
    if (!truth)
        return;
    fprintf(truth, "%c %" PRIu32 " %" PRIx64, kind, tid_of(player, thread), a);
    fprintf(truth, kind == 'i' ? "\n" : " %" PRIx64 "\n", b);
}

static uint32_t cpu_of(const struct player *player, const struct pt_stream *stream)
{
    return player->scenario->cpus ? (uint32_t)(stream - player->played->streams.items) : 0;
}

static void add_record(struct player *player, struct sideband_record record, uint32_t thread)
{
    record.pid = stepped_pid(player->played->run, thread);
    record.tid = tid_of(player, thread);
    record.time = pt_played_time(player->played);
    player->failed |= !VEC_PUSH(&player->played->sideband, record);
}

static void interrupt(struct player *player, struct pt_stream *stream)
{
    if (!stream->writer.is_enabled)
        return;
    if (stream->is_overflowing) {
        pt_write_overflow(&stream->writer, stream->next_ip);
        tell(player, 'b', stream->thread, 0, stream->next_ip);
        stream->is_overflowing = false;
        stream->dropped = 0;
    }
    pt_write_interrupt(&stream->writer, stream->next_ip);
    tell(player, 'b', stream->thread, stream->next_ip, 0);
}

static void announce_thread(struct player *player, uint32_t thread)
{
    uint32_t parent = tid_of(player, 0);
    add_record(player, (struct sideband_record){.type = RECORD_FORK, .task = {parent, parent}},
               thread);
}

static void switch_to(struct player *player, struct pt_stream *stream, uint32_t thread)
{
    struct pt_played *played = player->played;
    VEC_EACH (other, &played->streams)
        if (other == stream || other->thread == thread)
            interrupt(player, other);
    struct sideband_record record = {.type = RECORD_ITRACE_START, .cpu = cpu_of(player, stream)};
    played->tsc += TICKS_PER_SWITCH;
    if (player->unborn & BIT(thread))
        announce_thread(player, thread);
    player->unborn &= ~BIT(thread);
    if (stream->thread != UNKNOWN_ID) {
        record.type = RECORD_SWITCH;
        record.misc = PERF_RECORD_MISC_SWITCH_OUT;
        add_record(player, record, stream->thread);
        record.misc = 0;
    }
    add_record(player, record, thread);
    played->tsc += TICKS_PER_SWITCH;
    stream->thread = thread;
}

static struct pt_stream *schedule(struct player *player, uint32_t thread)
{
    const struct pt_scenario *scenario = player->scenario;
    struct pt_played *played = player->played;
    uint64_t shift = scenario->migrate_period ? player->steps / scenario->migrate_period : 0;
    struct pt_stream *stream =
        &played->streams.items[scenario->cpus ? (thread + shift) % scenario->cpus : thread];
    bool has_moved = false;
    VEC_EACH (other, &played->streams)
        has_moved |= other != stream && other->thread == thread && other->writer.is_enabled;
    if (stream->thread != thread || has_moved)
        switch_to(player, stream, thread);
    played->tsc += TICKS_PER_STEP;
    stream->writer.tsc = played->tsc;
    return stream;
}

/* A load of a line that another stream wrote last is a HITM. */
static void access_memory(struct player *player, struct pt_stream *stream, const struct step *step)
{
    if (step->source)
        tell(player, 'm', step->thread, step->ip, step->source);
    tell(player, 'm', step->thread, step->ip, step->value);
    if (step->stores)
        tell(player, 's', step->thread, step->ip, step->value);
    if (!player->scenario->pebs_period)
        return;
    uint64_t line = step->value / 64;
    uint32_t self = (uint32_t)(stream - player->played->streams.items) + 1;
    struct line_owner *owner = table_insert(&player->lines, &line, NULL);
    player->failed |= !owner;
    bool is_hitm = owner && owner->writer && owner->writer != self;
    if (owner && step->stores)
        owner->writer = self;
    if (!is_due(++player->accesses, player->scenario->pebs_period) || step->kind != STEP_PLAIN)
        return;
    struct pt_pebs_record record = {
        step->ip,          step->next,   step->value, is_hitm ? SOURCE_HITM : SOURCE_L1,
        is_hitm ? 200 : 5, step->stores, NULL};
    pt_write_pebs(&stream->writer, &record);
    tell(player, 'o', step->thread, step->ip, step->value);
}

static void encode(struct player *player, struct pt_writer *writer, const struct step *step)
{
    uint64_t after = step->ip + step->length;
    if (step->kind == STEP_INDIRECT_CALL || (step->kind == STEP_CALL && step->next != after))
        pt_write_call(writer, after);
    switch (step->kind) {
    case STEP_CONDITIONAL:
        pt_write_conditional(writer, step->next != after);
        break;
    case STEP_INDIRECT_CALL:
    case STEP_INDIRECT_JUMP:
        pt_write_indirect(writer, step->next);
        break;
    case STEP_RETURN:
        pt_write_return(writer, step->next);
        break;
    case STEP_SYSCALL:
        pt_write_syscall(writer);
        break;
    case STEP_PTWRITE:
        pt_write_ptwrite(writer, step->ip, step->value);
        tell(player, 'w', step->thread, step->ip, step->value);
        break;
    case STEP_XBEGIN:
    case STEP_XEND:
        pt_write_transaction(writer, step->ip, step->kind == STEP_XBEGIN);
        break;
    case STEP_XABORT:
        pt_write_abort(writer, step->ip, step->next);
        break;
    default:
        break;
    }
    if (step->kind != STEP_XABORT)
        tell(player, 'i', step->thread, step->ip, 0);
    if (step->kind == STEP_SYSCALL)
        tell(player, 'b', step->thread, step->ip, 0);
    else if (step->next != after || (step->kind >= STEP_JUMP && step->kind < STEP_SYSCALL))
        tell(player, 'b', step->thread, step->ip, step->next);
}

/* Gaps begin right after a packet, so that all before them can be decoded. */
static void start_gap(struct player *player, struct pt_stream *stream)
{
    const struct pt_scenario *scenario = player->scenario;
    struct pt_writer *writer = &stream->writer;
    if (scenario->overflow_period &&
        player->steps / scenario->overflow_period > player->overflows) {
        player->overflows++;
        stream->is_overflowing = true;
        stream->dropped = GAP_STEPS;
    } else if (scenario->loss_period && player->steps / scenario->loss_period > player->losses) {
        player->losses++;
        pt_write_flush(writer);
        add_record(
            player,
            (struct sideband_record){.type = RECORD_AUX,
                                     .cpu = cpu_of(player, stream),
                                     .aux = {0, writer->bytes.size, PERF_AUX_FLAG_TRUNCATED}},
            stream->thread);
        writer->is_enabled = false;
        writer->next_psb = 0;
        stream->dropped = GAP_STEPS;
    }
}

/* The program's first mapping is of the start of its file, and its code lies as in the file. */
static bool is_traced(const struct player *player, uint64_t ip)
{
    const struct pt_scenario *scenario = player->scenario;
    uint64_t offset = ip - player->played->run->mappings.items[0].mmap.start;
    return !scenario->filter_size || offset - scenario->filter_start < scenario->filter_size;
}

/* As on Skylake, the packet does not say where the branch led. */
static void leave_filter(struct player *player, struct pt_stream *stream, const struct step *step)
{
    pt_write_syscall(&stream->writer);
    tell(player, 'i', step->thread, step->ip, 0);
}

/* The registers are those after the step. */
static void tick(struct player *player, struct pt_stream *stream, const struct step *step)
{
    const struct pt_scenario *scenario = player->scenario;
    struct pt_played *played = player->played;
    if (scenario->ticks_in_trace) {
        if (step->kind == STEP_PLAIN)
            pt_write_pebs(&stream->writer,
                          &(struct pt_pebs_record){step->ip, step->next,
                                                   .registers = step->after->registers});
        return;
    }
    if (!scenario->precise_ticks) {
        interrupt(player, stream);
        played->tsc += TICKS_PER_SWITCH;
    }
    struct pt_sample sample = {pt_played_time(played),
                               scenario->precise_ticks ? step->ip : step->next,
                               tid_of(player, step->thread),
                               cpu_of(player, stream),
                               step->thread,
                               step->after};
    player->failed |= !VEC_PUSH(&played->samples, sample);
    played->tsc += scenario->precise_ticks ? 0 : TICKS_PER_SWITCH;
}

static void play_step(struct player *player, const struct step *step)
{
    const struct pt_scenario *scenario = player->scenario;
    if (!is_traced(player, step->ip))
        return;
    player->steps++;
    struct pt_stream *stream = schedule(player, step->thread);
    stream->next_ip = step->ip;
    if (stream->dropped && --stream->dropped && step->kind != STEP_SYSCALL) {
        stream->next_ip = step->next;
        return;
    }
    if (stream->is_overflowing) {
        pt_write_overflow(&stream->writer, step->ip);
        tell(player, 'b', step->thread, 0, step->ip);
    }
    stream->is_overflowing = false;
    stream->dropped = 0;
    if (is_due(player->steps, scenario->interrupt_period))
        interrupt(player, stream);
    if (pt_write_arrival(&stream->writer, step->ip))
        tell(player, 'b', step->thread, 0, step->ip);
    if (is_due(player->steps, scenario->aside_period))
        pt_write_asides(&stream->writer, step->ip);
    if (is_due(player->steps, scenario->sample_period)) {
        struct pt_sample sample = {
            pt_played_time(player->played), step->ip,     tid_of(player, step->thread),
            cpu_of(player, stream),         step->thread, NULL};
        player->failed |= !VEC_PUSH(&player->played->samples, sample);
        interrupt(player, stream);
        stream->writer.tsc = player->played->tsc += TICKS_PER_SWITCH;
        pt_write_arrival(&stream->writer, step->ip);
        tell(player, 'b', step->thread, 0, step->ip);
    }
    if (is_traced(player, step->next))
        encode(player, &stream->writer, step);
    else
        leave_filter(player, stream, step);
    stream->next_ip = step->next;
    if (step->value && step->kind != STEP_PTWRITE)
        access_memory(player, stream, step);
    if (step->after && is_due(step->after->number, scenario->tick_period / SNAPSHOT_PERIOD))
        tick(player, stream, step);
    else if (step->kind == STEP_CONDITIONAL)
        start_gap(player, stream);
}

static void name_threads(struct player *player)
{
    const struct stepped_run *run = player->played->run;
    struct sideband_record comm = {.type = RECORD_COMM,
                                   .comm = text_base_name(run->mappings.items[0].mmap.path)};
    comm.comm = strlen(comm.comm) < 16 ? comm.comm : "program";
    add_record(player, comm, 0);
    for (uint32_t thread = 1; thread < run->tids.count; thread++)
        if (!(run->forked & BIT(thread)))
            announce_thread(player, thread);
    player->unborn = run->forked;
}

bool pt_play(struct pt_played *played)
{
    const struct stepped_run *run = played->run;
    const struct pt_scenario *scenario = played->scenario;
    struct player player = {played, scenario, .lines = TABLE_OF(struct line_owner, uint64_t)};
    struct pt_stream idle = {.writer = {scenario->config, scenario->psb_period, scenario->kernel},
                             .thread = UNKNOWN_ID};
    while (played->streams.count < (scenario->cpus ? scenario->cpus : run->tids.count))
        if (!VEC_PUSH(&played->streams, idle))
            return false;
    played->tsc = UINT64_C(20000000000);
    name_threads(&player);
    size_t mapped = 0;
    for (uint64_t round = 0; round < scenario->repeats; round++) {
        for (size_t i = 0; i < run->steps.count; i++) {
            for (; mapped < run->mappings.count && run->mappings.items[mapped].step <= i; mapped++)
                add_record(&player,
                           (struct sideband_record){.type = RECORD_MMAP,
                                                    .mmap = run->mappings.items[mapped].mmap},
                           0);
            play_step(&player, &run->steps.items[i]);
        }
    }
    VEC_EACH (stream, &played->streams) {
        interrupt(&player, stream);
        player.failed |= stream->writer.bytes.failed;
    }
    table_free(&player.lines);
    return !player.failed;
}

void pt_played_free(struct pt_played *played)
{
    VEC_EACH (stream, &played->streams)
        buffer_free(&stream->writer.bytes);
    VEC_FREE(&played->streams);
    VEC_FREE(&played->sideband);
    VEC_FREE(&played->samples);
}
