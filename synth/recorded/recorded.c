#include "synth/recorded/recorded.h"

#include <stdlib.h>

#include "synth/recorded/plan.h"

enum {
    ID_SLOTS = 1024,
    CLASS_SLOT_BITS = 8,
};

struct id_slot {
    uint64_t id;
    const struct recorded_event *plan;
};

struct recorded_class_slot {
    uint64_t data_source;
    struct access_class class;
};

struct recorded_worker {
    struct sample batch[SAMPLE_BATCH];
    struct id_slot ids[ID_SLOTS];
    struct recorded_class_slot classes[1 << CLASS_SLOT_BITS];
    enum dialect dialect;
    uint8_t chunk[PERF_CHUNK_CAPACITY];
};

static const struct recorded_source *recorded_of(const struct source *source)
{
    return (const struct recorded_source *)source;
}

static const struct recorded_event *look_up_plan(const struct recorded_source *recorded,
                                                 struct perf_record record)
{
    const struct perf_event *event = perf_sample_event(recorded->file, &record);
    return event ? &recorded->plans[event - recorded->file->events.items] : NULL;
}

/* All events keep their id at one offset. */
static inline const struct recorded_event *plan_by_id(const struct recorded_source *recorded,
                                                      struct recorded_worker *worker,
                                                      struct perf_record record, size_t id_offset)
{
    if (UNLIKELY(id_offset + 8 > record.size))
        return NULL;
    uint64_t id = load_u64(record.bytes + id_offset);
    struct id_slot *slot = &worker->ids[id % ID_SLOTS];
    if (UNLIKELY(slot->id != id || !slot->plan))
        *slot = (struct id_slot){id, look_up_plan(recorded, record)};
    return slot->plan;
}

static inline struct access_class classify(struct recorded_worker *worker, uint64_t data_source)
{
    struct recorded_class_slot *slot =
        &worker->classes[data_source * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CLASS_SLOT_BITS)];
    if (UNLIKELY(slot->data_source != data_source))
        *slot = (struct recorded_class_slot){data_source,
                                             dialect_classify(worker->dialect, data_source)};
    return slot->class;
}

static inline uint64_t word_or(const uint8_t *record, uint16_t offset, uint64_t absent)
{
    return offset ? load_u64(record + offset) : absent;
}

static inline uint32_t latency_of(uint64_t weight)
{
    return (uint32_t)min_u64(weight, UINT32_MAX);
}

/* The fields that follow a call chain or another part of varying size. */
static bool read_late_fields(const struct recorded_event *plan, struct perf_record record,
                             struct sample *sample)
{
    struct perf_sample parsed;
    if (!perf_sample_parse(plan->event, &record, &parsed))
        return false;
    sample->latency = latency_of(parsed.weight);
    sample->data_source = parsed.data_source;
    sample->physical = parsed.physical;
    return true;
}

static inline __attribute__((always_inline)) bool read_fields(const struct recorded_event *plan,
                                                              struct sample_layout layout,
                                                              struct perf_record record,
                                                              struct sample *restrict sample)
{
    const uint8_t *bytes = record.bytes;
    if (UNLIKELY(record.size < plan->layout.least_size))
        return false;
    sample->record = bytes;
    sample->event = plan->index;
    sample->ip = word_or(bytes, layout.ip, 0);
    sample->time = word_or(bytes, layout.time, 0);
    sample->address = word_or(bytes, layout.address, 0);
    sample->period = word_or(bytes, layout.period, plan->default_period);
    sample->pid = layout.tid ? load_u32(bytes + layout.tid) : UNKNOWN_ID;
    sample->tid = layout.tid ? load_u32(bytes + layout.tid + 4) : UNKNOWN_ID;
    sample->cpu = layout.cpu ? load_u32(bytes + layout.cpu) : UNKNOWN_ID;
    if (!layout.fixed)
        return read_late_fields(plan, record, sample);
    uint64_t weight = word_or(bytes, layout.weight, 0);
    bool is_struct = plan->event->attr.sample_type & PERF_SAMPLE_WEIGHT_STRUCT;
    sample->latency = is_struct ? (uint32_t)weight : latency_of(weight);
    sample->data_source = word_or(bytes, layout.data_source, 0);
    sample->physical = word_or(bytes, plan->layout.physical, 0);
    return true;
}

static inline unsigned flags_of_misc(uint16_t misc)
{
    _Static_assert(PERF_RECORD_MISC_KERNEL == 1 && PERF_RECORD_MISC_GUEST_KERNEL == 4, "cpumode");
    unsigned is_kernel = (0x12u >> (misc & PERF_RECORD_MISC_CPUMODE_MASK)) & 1;
    return SAMPLE_RECORDED | is_kernel * SAMPLE_KERNEL |
           (misc & PERF_RECORD_MISC_EXACT_IP ? SAMPLE_EXACT : 0);
}

static inline uint64_t cost_of(const struct recorded_event *plan, uint64_t period, uint64_t cycles)
{
    uint64_t cost;
    if (UNLIKELY(__builtin_mul_overflow(period, cycles, &cost)))
        cost = UINT64_MAX;
    return max_u64(cost >> plan->cost_shift, 1);
}

/* Loads and stores come mixed, so nothing here branches on the direction. */
static inline __attribute__((always_inline)) void interpret(struct recorded_worker *worker,
                                                            const struct recorded_event *plan,
                                                            uint16_t misc, bool by_latency,
                                                            struct sample *sample)
{
    unsigned flags = flags_of_misc(misc);
    uint64_t data_source = planned_data_source(plan, sample->data_source);
    if (!plan->may_access || !(data_source & (SOURCE_LOAD | SOURCE_STORE))) {
        sample->kind = SAMPLE_PLAIN;
        sample->flags = (uint16_t)flags;
        sample->level = LEVEL_UNKNOWN;
        sample->cost = 0;
        return;
    }
    struct access_class class = classify(worker, data_source);
    uint32_t cycles = sample->latency | (class.assumed_latency & -(uint32_t)!sample->latency);
    sample->kind = SAMPLE_MEMORY;
    sample->flags = (uint16_t)(flags | class.flags);
    sample->level = class.level;
    sample->cost = cost_of(plan, sample->period, by_latency ? cycles : 1);
}

/* With a `known` layout that is a constant, the compiler drops every test of an offset. */
static inline __attribute__((always_inline)) bool
walk_chunk(const struct recorded_source *recorded, struct recorded_worker *worker, size_t size,
           const struct sample_layout *known, struct sample_sink *sink, struct error *error)
{
    const struct perf_file *file = recorded->file;
    const uint32_t kinds = sink->kinds;
    const size_t id_offset = file->events.count > 1 ? recorded->plans[0].layout.id : 0;
    const bool by_latency = recorded->source.sampling.share_basis == SHARE_OF_LATENCY;
    struct cursor cursor = cursor_over(worker->chunk, size);
    struct perf_record record;
    size_t count = 0;
    while (perf_record_next(&cursor, &record)) {
        if (record.type != RECORD_SAMPLE)
            continue;
        const struct recorded_event *plan =
            id_offset                 ? plan_by_id(recorded, worker, record, id_offset)
            : file->events.count == 1 ? recorded->plans
                                      : look_up_plan(recorded, record);
        if (plan && plan->is_skipped)
            continue;
        struct sample *sample = &worker->batch[count];
        if (UNLIKELY(!plan || !read_fields(plan, known ? *known : plan->layout, record, sample))) {
            sink->counts.decode_errors++;
            continue;
        }
        interpret(worker, plan, record.misc, by_latency, sample);
        if (LIKELY((kinds >> sample->kind) & 1))
            count++;
        if (count == SAMPLE_BATCH) {
            if (!sink->deliver(sink, worker->batch, count, error))
                return false;
            count = 0;
        }
    }
    return !count || sink->deliver(sink, worker->batch, count, error);
}

/* What `perf c2c record` and `perf mem record` ask for: with an id first, in the middle, or none.
 */
static const struct sample_layout usual_layouts[] = {
    /* ip, tid, time, address, id, cpu, period, weight, data source */
    {16, 24, 32, 40, 8, 48, 56, 64, 72, .fixed = true},
    {8, 16, 24, 32, 40, 48, 56, 64, 72, .fixed = true},
    {8, 16, 24, 32, 0, 40, 48, 56, 64, .fixed = true},
};

static bool has_offsets(const struct sample_layout *a, const struct sample_layout *b)
{
    return a->fixed && memcmp(a, b, offsetof(struct sample_layout, physical)) == 0;
}

static bool all_have_layout(const struct recorded_source *recorded,
                            const struct sample_layout *layout)
{
    VEC_EACH (event, &recorded->file->events)
        if (event->sample_count && !has_offsets(&event->layout, layout))
            return false;
    return true;
}

static bool run_job(const struct source *source, void *state, size_t job, struct sample_sink *sink,
                    struct error *error)
{
    const struct recorded_source *recorded = recorded_of(source);
    const struct perf_file *file = recorded->file;
    const struct perf_chunk *chunk = &file->chunks.items[job];
    struct recorded_worker *worker = state;
    if (!chunk->sample_count || !(sink->kinds & (BIT(SAMPLE_MEMORY) | BIT(SAMPLE_PLAIN))))
        return true;
    if (!perf_file_read(file, chunk->stream, chunk->position, worker->chunk, chunk->size, error))
        return false;

    if (all_have_layout(recorded, &usual_layouts[0]))
        return walk_chunk(recorded, worker, chunk->size, &usual_layouts[0], sink, error);
    if (all_have_layout(recorded, &usual_layouts[1]))
        return walk_chunk(recorded, worker, chunk->size, &usual_layouts[1], sink, error);
    if (all_have_layout(recorded, &usual_layouts[2]))
        return walk_chunk(recorded, worker, chunk->size, &usual_layouts[2], sink, error);
    return walk_chunk(recorded, worker, chunk->size, NULL, sink, error);
}

static void *worker_create(const struct source *source, struct error *error)
{
    /* Zeroed: the batch's other fields stay so, and no access has the data source 0. */
    struct recorded_worker *worker = calloc(1, sizeof *worker);
    if (!worker)
        error_set_memory(error);
    else
        worker->dialect = recorded_of(source)->dialect;
    return worker;
}

static struct source_job describe_job(const struct source *source, size_t job)
{
    return (struct source_job){recorded_of(source)->file->chunks.items[job].first_time, UNKNOWN_ID,
                               0};
}

static void close_source(struct source *source)
{
    free(recorded_of(source)->plans);
    free(source);
}

static bool open_source(struct recording *recording, struct source **source, struct error *error)
{
    *source = NULL;
    if (!recording->file->events.count)
        return true;
    struct recorded_source *recorded = calloc(1, sizeof *recorded);
    if (!recorded)
        return FAIL_MEMORY(error);
    recorded->source.type = &recorded_source_type;
    recorded->file = recording->file;
    recorded->plans = calloc(recording->file->events.count, sizeof *recorded->plans);
    bool ok =
        recorded->plans ? recorded_plan(recorded, &recording->warnings, error) : FAIL_MEMORY(error);
    if (ok && recorded->source.job_count)
        *source = &recorded->source;
    else
        close_source(&recorded->source);
    return ok;
}

const struct source_type recorded_source_type = {
    .open = open_source,
    .close = close_source,
    .describe_job = describe_job,
    .worker_create = worker_create,
    .worker_destroy = free,
    .run_job = run_job,
};
