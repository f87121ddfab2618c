#include "c2c/scan/gather.h"

#include "base/hash.h"
#include "base/pool.h"
#include "symbols/heap/heap.h"
#include "synth/refine.h"

enum {
    MOST_CALLERS = 127,
    RECENT_BITS = 12,
    GOROUTINE_SHIFT = 8, /* each is larger than this, so those within 1 MB get different tags */
};

/* Spares the busiest rows two table searches. */
struct recent_row {
    uint32_t row_plus_one, line;
};

struct gather_worker {
    const struct analysis_setup *setup;
    const struct survey *survey;
    struct refiner *refiner;
    bool has_callers, has_heap_log;
    const uint8_t *unwound_record; /* within the present batch */
    uint64_t unwound_chain;
    uint32_t goroutine; /* its tag */
    struct gathered gathered;
    struct recent_row recent[1 << RECENT_BITS];
};

static const struct recent_row *find_row(struct gather_worker *worker, const struct row_key *key)
{
    struct gathered *gathered = &worker->gathered;
    uint64_t mix = key->address * 31 + key->ip + key->chain + ((uint64_t)key->tid << 20) +
                   ((uint64_t)key->first_cpu << 36) +
                   ((uint64_t)(key->flags * 8u + key->level) << 44);
    struct recent_row *recent = &worker->recent[key_slot(mix ^ mix >> 32, RECENT_BITS)];
    if (recent->row_plus_one &&
        memcmp(table_at(&gathered->rows, recent->row_plus_one - 1), key, sizeof *key) == 0)
        return recent;
    const struct gathered_line *line = table_insert(&gathered->lines, &key->line, NULL);
    const struct row *row = line ? table_insert(&gathered->rows, key, NULL) : NULL;
    if (!row || gathered->rows.count > MOST_ROWS)
        return NULL;
    recent->row_plus_one = (uint32_t)table_index(&gathered->rows, row) + 1;
    recent->line = (uint32_t)table_index(&gathered->lines, line);
    return recent;
}

static bool add_piece(struct gather_worker *worker, const struct sample *sample,
                      const struct row_key *key, uint64_t cost)
{
    const struct recent_row *found = find_row(worker, key);
    if (!found)
        return false;
    struct moment moment = {
        .time = sample->time,
        .row = (found->row_plus_one - 1) & MOST_ROWS,
        .goroutine = worker->goroutine & GOROUTINE_TAGS,
        .cpu = (sample->cpu - key->first_cpu) % CPUS_OF_ROW,
        .samples = 1,
    };
    struct row one = {.samples = 1,
                      .cost = cost,
                      .first_time = sample->time,
                      .last_time = sample->time,
                      .cpus = BIT(moment.cpu)};
    one.latency = sample->latency;
    one.timed_samples = sample->latency != 0;
    row_add(table_at(&worker->gathered.rows, moment.row), &one);

    struct gathered_line *line = table_at(&worker->gathered.lines, found->line);
    if (sample->physical && !key->before)
        line_keep_physical(line, sample->physical & ~(uint64_t)(worker->setup->line_size - 1));
    return moments_add(&line->moments, moment);
}

static bool describe_origin(struct gather_worker *worker, const struct sample *sample,
                            struct row_key *key)
{
    struct heap_block block;
    if (worker->has_heap_log && machine_heap_block(worker->setup->recording->machine, sample->pid,
                                                   sample->time, sample->address, &block)) {
        key->block = hash_combine(hash_u64(block.start), block.size) ^
                     hash_bytes(block.callers.items, block.callers.count * sizeof(uint64_t));
    }
    /* The accesses of one tick have one record, and so one chain. */
    if (sample->record && sample->record == worker->unwound_record) {
        key->chain = worker->unwound_chain;
        return true;
    }
    uint64_t callers[MOST_CALLERS];
    size_t count = worker->has_callers
                       ? refiner_callers(worker->refiner, sample, callers, COUNT_OF(callers))
                       : 0;
    key->chain = count ? hash_bytes(callers, count * sizeof *callers) | 1 : 0;
    worker->unwound_record = sample->detail ? NULL : sample->record;
    worker->unwound_chain = key->chain;
    uint64_t goroutine = refiner_goroutine(worker->refiner) >> GOROUTINE_SHIFT;
    worker->goroutine = goroutine ? (uint32_t)(goroutine % GOROUTINE_TAGS) + 1 : 0;
    return !count || gathered_keep_chain(&worker->gathered, key->chain, callers, count);
}

/* An access that crosses into the next line counts on both, and splits its cost. */
static bool add_sample(struct gather_worker *worker, const struct sample *original, uint64_t line)
{
    struct sample stepped;
    const struct sample *sample = original;
    if (!(sample->flags & SAMPLE_EXACT)) {
        stepped = *original;
        refiner_step_back(worker->refiner, &stepped);
        sample = &stepped;
    }
    struct row_key key = {
        .line = line,
        .address = sample->address,
        .ip = sample->ip,
        .pid = sample->pid,
        .tid = sample->tid,
        .node = place_of_cpu(worker->setup, sample->cpu).node,
        .first_cpu = sample->tid == UNKNOWN_ID || sample->cpu == UNKNOWN_ID
                         ? sample->cpu
                         : sample->cpu / CPUS_OF_ROW * CPUS_OF_ROW,
        .flags = sample->flags,
        .size = sample->size,
        .level = sample->level,
    };
    if ((worker->has_callers || worker->has_heap_log) && !describe_origin(worker, sample, &key))
        return false;
    uint32_t line_size = worker->setup->line_size;
    uint32_t room = line_size - (uint32_t)(sample->address & (line_size - 1));
    if (LIKELY(sample->size <= room))
        return add_piece(worker, sample, &key, sample->cost);

    if (survey_wants(worker->survey, line) && !add_piece(worker, sample, &key, sample->cost / 2))
        return false;
    key.line++;
    key.address += room;
    key.before = (uint16_t)room;
    return !survey_wants(worker->survey, key.line) ||
           add_piece(worker, sample, &key, sample->cost / 2);
}

bool gather_take(struct gather_worker *worker, const struct located_batch *batch)
{
    const struct survey *survey = worker->survey;
    const struct key_bitmap pairs = survey->likely_pairs;
    const bool any_crosses = batch->crossing_count;
    /* Listing the likely ones first keeps the loop over the cold majority free of branches. */
    const struct located_access *likely[SAMPLE_BATCH + 1];
    size_t count = 0;
    worker->unwound_record = NULL;
    for (size_t i = 0; i < batch->access_count; i++) {
        likely[count] = &batch->accesses[i];
        count += (unsigned)key_bitmap_has(&pairs, batch->accesses[i].line >> 1) | any_crosses;
    }
    for (size_t i = 0; i < count; i++) {
        const struct located_access *access = likely[i];
        bool is_wanted = survey_wants(survey, access->line) ||
                         (crosses_line(access->sample, worker->setup->line_size) &&
                          survey_wants(survey, access->line + 1));
        if (is_wanted && !add_sample(worker, access->sample, access->line))
            return false;
    }
    return true;
}

static bool may_have_callers(const struct recording *recording)
{
    VEC_EACH (event, &recording->events)
        if (event->attr.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER))
            return true;
    return itrace_has(&recording->itrace, 'g') || itrace_has(&recording->itrace, 'G');
}

struct gather_worker *gather_worker_create(const struct analysis_setup *setup,
                                           const struct survey *survey, struct error *error)
{
    struct gather_worker *worker = calloc(1, sizeof *worker);
    if (!worker) {
        error_set_memory(error);
        return NULL;
    }
    worker->setup = setup;
    worker->survey = survey;
    worker->has_callers = may_have_callers(setup->recording);
    worker->has_heap_log = machine_has_heap_log(setup->recording->machine);
    worker->gathered = gathered_empty();
    worker->refiner = refiner_create(setup->recording, error);
    if (worker->refiner)
        return worker;
    free(worker);
    return NULL;
}

void gather_worker_destroy(struct gather_worker *worker)
{
    if (!worker)
        return;
    refiner_destroy(worker->refiner);
    gathered_free(&worker->gathered);
    free(worker);
}

/* Sorted moments merge quickly, and this much of the sorting can be shared out. */
static bool settle_lines(void *workers, unsigned thread, size_t job, struct error *error)
{
    (void)thread;
    const struct table *lines = &((struct gather_worker **)workers)[job]->gathered.lines;
    for (size_t i = 0; i < lines->count; i++) {
        struct gathered_line *line = table_at(lines, i);
        if (line->moments.kept.count > WINDOW_MOMENTS && !moments_settle(&line->moments))
            return FAIL_MEMORY(error);
    }
    return true;
}

bool gather_finish(struct gather_worker **workers, unsigned count, struct gathered *gathered,
                   struct error *error)
{
    if (!pool_run(count, count, settle_lines, workers, error))
        return false;
    struct gathered *first = &workers[0]->gathered;
    *gathered = *first;
    *first = gathered_empty();
    for (size_t i = 1; i < count; i++) {
        struct gathered *other = &workers[i]->gathered;
        if (!gathered_absorb(gathered, other))
            return FAIL_MEMORY(error);
        gathered_free(other);
    }
    return gathered_order(gathered) || FAIL_MEMORY(error);
}
