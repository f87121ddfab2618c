/* Turns the records of one piece of an SPE stream into samples. */
#include <stdlib.h>

#include "synth/spe/state.h"

enum {
    CLASS_SLOT_BITS = 9,
    /* How long a thread id is trusted to mean one thread; ids are reused far more slowly. */
    THREAD_TRUST_NS = 100 * 1000 * 1000,
    BRANCH_WORDS = 3,
    /* Flags of a branch-stack entry. */
    ENTRY_MISPREDICTED = 1 << 0,
    ENTRY_PREDICTED = 1 << 1,
    ENTRY_IN_TRANSACTION = 1 << 2,
    ENTRY_CYCLES_SHIFT = 4,
    /* perf's error codes for a trace. */
    ERROR_CODE_BAD_PACKET = 2,
    ERROR_CODE_LOST = 8,
};

#define NO_CONTEXT UINT64_MAX

struct class_slot {
    uint64_t key, data_source;
    struct access_class class;
};

struct branch_stack {
    struct sample_detail detail;
    uint64_t words[2 * BRANCH_WORDS];
};

struct spe_worker {
    struct sample batch[SAMPLE_BATCH];
    struct branch_stack stacks[SAMPLE_BATCH];
    struct class_slot classes[1 << CLASS_SLOT_BITS];
    struct spe_reader reader;
};

/* Who runs, for records with this context packet and a time in this range. */
struct task {
    uint64_t context, from, duration;
    uint32_t pid, tid;
};

struct job {
    const struct spe_source *spe;
    struct spe_worker *worker;
    struct sample_sink *sink;
    struct error *error;
    size_t count; /* in the batch */
    struct time_conversion conversion;
    uint64_t interval;
    uint64_t time_mask; /* 0 under Z */
    uint64_t last_time, record_number;
    uint32_t cpu, buffer_tid;
    uint8_t dialect;
    bool by_latency;
    struct task task;
};

static bool flush(struct job *job)
{
    size_t count = job->count;
    job->count = 0;
    return !count || job->sink->deliver(job->sink, job->worker->batch, count, job->error);
}

static inline struct sample *next_slot(struct job *job)
{
    return &job->worker->batch[job->count];
}

static inline bool commit(struct job *job)
{
    return LIKELY(++job->count < SAMPLE_BATCH) || flush(job);
}

static bool is_wanted(const struct job *job, enum sample_kind kind)
{
    return job->sink->kinds & BIT(kind);
}

/* By the context packet, else by the CPU's switch records, else the thread that was traced. */
__attribute__((noinline)) static void find_task(struct job *job, uint64_t context, uint64_t time)
{
    const struct recording *recording = job->spe->recording;
    struct task task = {context, time, THREAD_TRUST_NS, UNKNOWN_ID, job->buffer_tid};
    if (job->spe->buffers_name_process)
        task.tid = UNKNOWN_ID;
    if (context != NO_CONTEXT && !job->spe->has_foreign_contexts) {
        task.tid = (uint32_t)context;
    } else if (time && job->cpu != UNKNOWN_ID && recording->file->switches.count) {
        struct switch_record running;
        uint64_t until = 0;
        if (machine_task_on_cpu(recording->machine, job->cpu, time, &running, &until) &&
            running.tid != UNKNOWN_ID) {
            task.pid = running.pid;
            task.tid = running.tid;
        }
        task.duration = until > time ? until - time : 1;
    }
    if (task.pid == UNKNOWN_ID && task.tid != UNKNOWN_ID)
        task.pid = task.tid ? machine_thread(recording->machine, task.tid, time).pid : 0;
    if (task.pid == UNKNOWN_ID)
        task.pid = job->spe->buffers_name_process && task.tid == UNKNOWN_ID ? job->buffer_tid
                                                                            : job->spe->only_pid;
    job->task = task;
}

__attribute__((noinline)) static void learn_class(struct class_slot *slot, uint64_t key,
                                                  struct spe_record record, uint8_t dialect)
{
    struct spe_access access = {
        .events = (uint32_t)spe_get(record, SPE_EVENTS),
        .source = (uint16_t)min_u64(spe_get(record, SPE_DATA_SOURCE), UINT16_MAX),
        .operation = (uint8_t)spe_get(record, SPE_OPERATION),
    };
    /* Stores need no packet to be known as those of a core that tells nothing of them. */
    if (spe_has(record, SPE_DATA_SOURCE) || (access.operation & SPE_MEMORY_STORE))
        access.dialect = dialect;
    uint64_t data_source = spe_data_source(access);
    *slot = (struct class_slot){key, data_source, dialect_classify(dialect, data_source)};
}

static inline const struct class_slot *classify(const struct job *job, struct spe_record record)
{
    /* Never 0, so that an unused slot matches nothing. */
    uint64_t key = (uint32_t)spe_get(record, SPE_EVENTS) |
                   min_u64(spe_get(record, SPE_DATA_SOURCE), UINT16_MAX) << 32 |
                   spe_get(record, SPE_OPERATION) << 48 | (uint64_t)(job->dialect + 1u) << 56 |
                   record.layout->masks[SPE_DATA_SOURCE] << 63;
    struct class_slot *slot =
        &job->worker->classes[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CLASS_SLOT_BITS)];
    if (UNLIKELY(slot->key != key))
        learn_class(slot, key, record, job->dialect);
    return slot;
}

/* Fills in all that every kind of sample takes from a record. */
static inline __attribute__((always_inline)) void describe(struct job *restrict job,
                                                           struct spe_record record,
                                                           const struct class_slot *slot,
                                                           struct sample *restrict sample)
{
    uint64_t time = spe_time(&job->conversion, spe_get(record, SPE_TIMESTAMP));
    uint64_t context = spe_has(record, SPE_CONTEXT) ? spe_get(record, SPE_CONTEXT) : NO_CONTEXT;
    if (UNLIKELY(context != job->task.context || time - job->task.from >= job->task.duration))
        find_task(job, context, time);
    uint64_t pc = spe_get(record, SPE_PC);
    uint32_t latency = (uint32_t)spe_get(record, SPE_LATENCY);
    uint64_t cycles = latency ? latency : slot->class.assumed_latency;

    job->last_time = sample->time = time & job->time_mask;
    sample->ip = spe_code_address(pc);
    sample->address = spe_data_address(spe_get(record, SPE_VIRTUAL));
    sample->physical = spe_bare_address(spe_get(record, SPE_PHYSICAL));
    sample->cost = job->interval * (job->by_latency ? cycles : 1);
    sample->data_source = slot->data_source;
    sample->pid = job->task.pid;
    sample->tid = job->task.tid;
    sample->latency = latency;
    sample->flags = (uint16_t)(slot->class.flags | SAMPLE_EXACT |
                               (spe_exception_level(pc) ? SAMPLE_KERNEL : 0));
    sample->level = slot->class.level;
}

/* The part of a sample that describe() leaves alone. */
static struct sample blank_sample(const struct job *job, enum sample_kind kind, uint16_t event)
{
    return (struct sample){
        .period = 1, .cpu = job->cpu, .event = event, .kind = (uint8_t)kind, .insn_length = 4};
}

static uint16_t branch_flags(struct spe_record record)
{
    uint64_t operation = spe_get(record, SPE_OPERATION);
    unsigned flags = BRANCH_TAKEN;
    if (operation & SPE_BRANCH_CONDITIONAL)
        flags |= BRANCH_CONDITIONAL;
    if ((operation & SPE_BRANCH_KIND) == SPE_BRANCH_CALL)
        flags |= BRANCH_CALL;
    if ((operation & SPE_BRANCH_KIND) == SPE_BRANCH_RETURN)
        flags |= BRANCH_RETURN;
    if (spe_get(record, SPE_EVENTS) & SPE_EVENT_TRANSACTIONAL)
        flags |= BRANCH_IN_TX;
    return (uint16_t)flags;
}

/* The record's own branch, then the target of the one before it, whose source is not given. */
static const struct sample_detail *branch_stack_of(struct job *job, struct spe_record record)
{
    struct branch_stack *stack = &job->worker->stacks[job->count];
    uint64_t *word = stack->words, events = spe_get(record, SPE_EVENTS);
    if (record.layout->class == SPE_CLASS_BRANCH) {
        *word++ = spe_code_address(spe_get(record, SPE_PC));
        *word++ = spe_code_address(spe_get(record, SPE_TARGET));
        *word++ = spe_get(record, SPE_LATENCY) << ENTRY_CYCLES_SHIFT |
                  (events & SPE_EVENT_MISPREDICTED ? ENTRY_MISPREDICTED : ENTRY_PREDICTED) |
                  (events & SPE_EVENT_TRANSACTIONAL ? ENTRY_IN_TRANSACTION : 0);
    }
    if (spe_has(record, SPE_PREVIOUS_TARGET)) {
        *word++ = 0;
        *word++ = spe_code_address(spe_get(record, SPE_PREVIOUS_TARGET));
        *word++ = 0;
    }
    size_t count =
        min_u64((size_t)(word - stack->words), job->spe->itrace.branch_depth * BRANCH_WORDS);
    stack->detail = (struct sample_detail){.branches = {(const uint8_t *)stack->words, count}};
    return &stack->detail;
}

static bool emit_as(struct job *job, struct spe_record record, enum sample_kind kind,
                    uint16_t event)
{
    struct sample *sample = next_slot(job);
    static const struct class_slot no_access = {0};
    *sample = blank_sample(job, kind, event);
    describe(job, record,
             record.layout->class == SPE_CLASS_MEMORY ? classify(job, record) : &no_access, sample);
    if (kind != SAMPLE_MEMORY)
        sample->cost = 0;
    if (record.layout->class == SPE_CLASS_BRANCH)
        sample->branch = branch_flags(record);
    if (kind == SAMPLE_BRANCH)
        sample->address = spe_code_address(spe_get(record, SPE_TARGET));
    if (kind == SAMPLE_INSTRUCTION)
        sample->period = job->spe->instruction_period;
    if ((kind == SAMPLE_BRANCH || kind == SAMPLE_INSTRUCTION) && itrace_has(&job->spe->itrace, 'l'))
        sample->detail = branch_stack_of(job, record);
    return commit(job);
}

/* A sink that takes accesses but no cache events gets each matching record once, as an access. */
static bool emit_cache_events(struct job *job, struct spe_record record)
{
    const struct spe_source *spe = job->spe;
    bool as_events = is_wanted(job, SAMPLE_CACHE_EVENT);
    if (!as_events && (!is_wanted(job, SAMPLE_MEMORY) || itrace_has(&spe->itrace, 'M') ||
                       record.layout->class != SPE_CLASS_MEMORY))
        return true;
    for (size_t i = 0; i < spe->cache_event_count; i++) {
        const struct spe_cache_event *cache = &spe->cache_events[i];
        if (!(spe_get(record, SPE_EVENTS) & cache->bit))
            continue;
        if (!as_events)
            return emit_as(job, record, SAMPLE_MEMORY, cache->event);
        if (!emit_as(job, record, SAMPLE_CACHE_EVENT, cache->event))
            return false;
    }
    return true;
}

static bool is_asked(const struct job *job, char letter, enum sample_kind kind)
{
    return itrace_has(&job->spe->itrace, letter) && is_wanted(job, kind);
}

static bool emit_all(struct job *job, struct spe_record record)
{
    const struct spe_source *spe = job->spe;
    enum spe_class class = record.layout->class;
    if (!emit_cache_events(job, record))
        return false;
    if (class == SPE_CLASS_BRANCH && is_asked(job, 'b', SAMPLE_BRANCH) &&
        !emit_as(job, record, SAMPLE_BRANCH, spe->branch_event))
        return false;
    if (class == SPE_CLASS_MEMORY && is_asked(job, 'M', SAMPLE_MEMORY) &&
        !emit_as(job, record, SAMPLE_MEMORY, spe->memory_event))
        return false;
    if (spe->instruction_period && ++job->record_number % spe->instruction_period == 0 &&
        is_wanted(job, SAMPLE_INSTRUCTION))
        return emit_as(job, record, SAMPLE_INSTRUCTION, spe->instruction_event);
    return true;
}

static bool emit_error(struct job *job, const struct sample_detail *detail)
{
    if (!is_asked(job, 'e', SAMPLE_ERROR))
        return true;
    *next_slot(job) = (struct sample){.kind = SAMPLE_ERROR,
                                      .time = job->last_time,
                                      .pid = job->task.pid,
                                      .tid = job->task.tid,
                                      .cpu = job->cpu,
                                      .detail = detail};
    return commit(job);
}

static bool report_damage(struct job *job)
{
    static const struct sample_detail damage = {.text = "Damaged or incomplete SPE record",
                                                .error_code = ERROR_CODE_BAD_PACKET};
    job->sink->counts.decode_errors++;
    return emit_error(job, &damage);
}

static bool report_gaps(struct job *job)
{
    static const struct sample_detail gap = {.text = "Lost trace data",
                                             .error_code = ERROR_CODE_LOST};
    bool is_hidden = job->spe->itrace.error_flags_off & BIT('l' - 'a');
    VEC_EACH (record, &job->spe->recording->file->sideband) {
        if (!spe_is_gap(record))
            continue;
        job->sink->counts.lost++;
        job->last_time = record->time & job->time_mask;
        job->task = (struct task){.pid = record->pid, .tid = record->tid};
        job->cpu = record->cpu;
        if (!is_hidden && !emit_error(job, &gap))
            return false;
    }
    return true;
}

static bool decode_window(struct job *job)
{
    for (;;) {
        struct spe_record record;
        enum spe_step step = spe_next(&job->worker->reader.decoder, &record);
        if (step == SPE_END)
            return true;
        if (!(step == SPE_DAMAGE ? report_damage(job) : emit_all(job, record)))
            return false;
    }
}

/* Fills the batch, whose samples are blank accesses, until it is full or the decoder stops. */
static enum spe_step take_accesses(struct job *restrict job, struct spe_decoder *restrict decoder)
{
    struct sample *batch = job->worker->batch, *sample = batch + job->count;
    enum spe_step step = SPE_RECORD;
    while (sample < batch + SAMPLE_BATCH) {
        struct spe_record record;
        if (UNLIKELY(!spe_take_as_guessed(decoder, &record))) {
            struct spe_record changed;
            if ((step = spe_next_changed(decoder, &changed)) != SPE_RECORD)
                break;
            record = changed;
        }
        if (record.layout->class == SPE_CLASS_MEMORY)
            describe(job, record, classify(job, record), sample++);
    }
    job->count = (size_t)(sample - batch);
    return step;
}

/* decode_window() for a sink that takes nothing but accesses, as the analyzer's does. */
static bool decode_accesses(struct job *job)
{
    for (enum spe_step step;
         (step = take_accesses(job, &job->worker->reader.decoder)) != SPE_END;) {
        if (step == SPE_DAMAGE)
            job->sink->counts.decode_errors++;
        else if (!flush(job))
            return false;
    }
    return true;
}

static bool decode_piece(struct job *job, const struct spe_piece *piece)
{
    const struct spe_source *spe = job->spe;
    const struct aux_buffer *buffer = &spe->streams.buffers.items[piece->buffer];
    job->cpu = buffer->cpu;
    job->buffer_tid = buffer->tid;
    job->dialect = (uint8_t)spe_dialect_of_cpu(&spe->cores, buffer->cpu);
    job->task = (struct task){.pid = UNKNOWN_ID, .tid = buffer->tid};
    job->last_time = spe_time(&job->conversion, piece->first_timestamp) & job->time_mask;
    job->record_number = piece->first_record;
    bool only_memory = is_asked(job, 'M', SAMPLE_MEMORY) && !is_asked(job, 'b', SAMPLE_BRANCH) &&
                       !is_asked(job, 'i', SAMPLE_INSTRUCTION) &&
                       !is_asked(job, 'e', SAMPLE_ERROR) &&
                       !(spe->cache_event_count && is_wanted(job, SAMPLE_CACHE_EVENT));

    for (size_t i = 0; only_memory && i < SAMPLE_BATCH; i++)
        job->worker->batch[i] = blank_sample(job, SAMPLE_MEMORY, spe->memory_event);

    struct spe_reader *reader = &job->worker->reader;
    for (spe_reader_start(reader, &spe->streams, piece); spe_reader_has_more(reader);) {
        if (!spe_reader_fill(reader, job->error) ||
            !(only_memory ? decode_accesses(job) : decode_window(job)))
            return false;
    }
    bool ends_inside_record = reader->decoder.at != reader->decoder.end;
    return !ends_inside_record || reader->decoder.in_damage || report_damage(job);
}

bool spe_run_job(const struct source *source, void *state, size_t job, struct sample_sink *sink,
                 struct error *error)
{
    const struct spe_source *spe = spe_source_of(source);
    struct job running = {
        .spe = spe,
        .worker = state,
        .sink = sink,
        .error = error,
        .conversion = spe->recording->file->time_conversion,
        .interval = spe->interval,
        .time_mask = itrace_has(&spe->itrace, 'Z') ? 0 : UINT64_MAX,
        .by_latency = source->sampling.share_basis == SHARE_OF_LATENCY,
    };
    bool ok = job < spe->streams.pieces.count
                  ? decode_piece(&running, &spe->streams.pieces.items[job])
                  : report_gaps(&running);
    return ok && flush(&running);
}

void *spe_worker_create(const struct source *source, struct error *error)
{
    (void)source;
    struct spe_worker *worker = calloc(1, sizeof *worker);
    if (!worker)
        error_set_memory(error);
    return worker;
}
