#include "c2c/scan/gather.h"

#include "base/pool.h"
#include "c2c/scan/journal.h"
#include "c2c/scan/origin.h"

enum {
    RECENT_BITS = 12,
    MOST_OWN_ROWS = 4096,
};

/* Spares the busiest rows two table searches. */
struct recent_row {
    uint32_t row_plus_one, line;
};

struct gather_worker {
    const struct analysis_setup *setup;
    const struct survey *survey;
    struct origin_finder origins;
    struct journal journal;
    struct gathering *all;
    struct gathered gathered; /* since it last handed over */
    struct recent_row recent[1 << RECENT_BITS];
};

/* Otherwise each worker would come to hold every row of a line that many threads use. */
static bool hand_over(struct gather_worker *worker)
{
    pthread_mutex_lock(&worker->all->lock);
    bool ok = gathered_absorb(worker->all->gathered, &worker->gathered);
    pthread_mutex_unlock(&worker->all->lock);
    gathered_free(&worker->gathered);
    memset(worker->recent, 0, sizeof worker->recent);
    return ok;
}

static const struct recent_row *find_row(struct gather_worker *worker, const struct row_key *key,
                                         const struct chain *chain)
{
    struct gathered *gathered = &worker->gathered;
    uint64_t mix = key->address * 31 + key->ip + key->chain + ((uint64_t)key->tid << 20) +
                   ((uint64_t)key->first_cpu << 36) +
                   ((uint64_t)(key->flags * 8u + key->level) << 44);
    struct recent_row *recent = &worker->recent[key_slot(mix ^ mix >> 32, RECENT_BITS)];
    if (recent->row_plus_one &&
        memcmp(table_at(&gathered->rows, recent->row_plus_one - 1), key, sizeof *key) == 0)
        return recent;
    if (gathered->rows.count == MOST_OWN_ROWS && !hand_over(worker))
        return NULL;
    const struct gathered_line *line = table_insert(&gathered->lines, &key->line, NULL);
    const struct row *row = line ? table_insert(&gathered->rows, key, NULL) : NULL;
    if (!row || (!row->samples && chain && !gathered_keep_chain(gathered, chain)))
        return NULL;
    recent->row_plus_one = (uint32_t)table_index(&gathered->rows, row) + 1;
    recent->line = (uint32_t)table_index(&gathered->lines, line);
    return recent;
}

static bool add_piece(struct gather_worker *worker, const struct sample *sample,
                      const struct origin *origin, const struct row_key *key, uint64_t cost)
{
    const struct recent_row *found = find_row(worker, key, origin_chain(&worker->origins, origin));
    if (!found)
        return false;
    struct moment moment = {
        .time = sample->time,
        .row = (found->row_plus_one - 1) & MOST_ROWS,
        .goroutine = origin->goroutine & GOROUTINE_TAGS,
        .cpu = (sample->cpu - key->first_cpu) % CPUS_OF_ROW,
        .samples = 1,
    };
    struct row one = {.samples = 1,
                      .cost = cost,
                      .first_time = sample->time,
                      .last_time = sample->time,
                      .cpus = BIT(moment.cpu)};
    one.slow_samples = sampling_is_slow(&worker->setup->source->sampling, sample);
    one.loop = sample->spin.loop;
    one.latency = sample->latency;
    one.timed_samples = sample->latency != 0;
    row_add(table_at(&worker->gathered.rows, moment.row), &one);

    struct gathered_line *line = table_at(&worker->gathered.lines, found->line);
    if (sample->physical && !key->before)
        line_keep_physical(line, sample->physical & ~(uint64_t)(worker->setup->line_size - 1));
    return moments_add(&line->moments, moment);
}

/* An access that crosses into the next line counts on both, and splits its cost. */
static bool add_access(struct gather_worker *worker, const struct sample *sample,
                       const struct origin *origin, uint64_t line)
{
    const struct chain *chain = origin_chain(&worker->origins, origin);
    struct row_key key = {
        .line = line,
        .address = sample->address,
        .ip = sample->ip,
        .chain = chain ? chain->hash : 0,
        .block = origin->block,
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
    uint32_t line_size = worker->setup->line_size;
    uint32_t room = line_size - (uint32_t)(sample->address & (line_size - 1));
    if (LIKELY(sample->size <= room))
        return add_piece(worker, sample, origin, &key, sample->cost);

    if (survey_wants(worker->survey, line) &&
        !add_piece(worker, sample, origin, &key, sample->cost / 2))
        return false;
    key.line++;
    key.address += room;
    key.before = (uint16_t)room;
    return !survey_wants(worker->survey, key.line) ||
           add_piece(worker, sample, origin, &key, sample->cost / 2);
}

static bool add_sample(struct gather_worker *worker, const struct sample *sample, uint64_t line)
{
    struct sample stepped;
    if (!(sample->flags & SAMPLE_EXACT)) {
        stepped = *sample;
        refiner_step_back(worker->origins.refiner, &stepped);
        sample = &stepped;
    }
    return origin_find(&worker->origins, sample) &&
           add_access(worker, sample, &worker->origins.last, line);
}

static bool add_polls(struct gather_worker *worker, const struct located_batch *batch)
{
    for (const struct sample *poll = batch->samples; poll < batch->samples + batch->count; poll++) {
        if (poll->kind != SAMPLE_POLL)
            continue;
        if (!origin_find(&worker->origins, poll))
            return false;
        const struct chain *chain = origin_chain(&worker->origins, &worker->origins.last);
        struct poll_row one = {{poll->address, poll->ip, chain ? chain->hash : 0, poll->pid,
                                poll->tid, poll->spin, poll->flags, poll->size},
                               1,
                               poll->cost,
                               poll->time,
                               poll->time};
        if ((chain && !gathered_keep_chain(&worker->gathered, chain)) ||
            !gathered_add_poll(&worker->gathered, &one))
            return false;
    }
    return true;
}

bool gather_take(struct gather_worker *worker, const struct located_batch *batch)
{
    const struct survey *survey = worker->survey;
    const struct key_bitmap pairs = survey->likely_pairs;
    const bool any_crosses = batch->crossing_count;
    /* Listing the likely ones first keeps the loop over the cold majority free of branches. */
    const struct located_access *likely[SAMPLE_BATCH + 1];
    size_t count = 0;
    worker->origins.record = NULL;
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
    return !batch->poll_count || add_polls(worker, batch);
}

/* The shape's low bits are those that change most often. Most accesses of a tick cost nothing. */
enum {
    SHAPE_HAS_COST = 1 << 3,
    SHAPE_USUAL_FLAGS = SAMPLE_LOAD | SAMPLE_STORE | SAMPLE_LOCKED,
    SHAPE_SIZE_SHIFT = 4,
    SHAPE_FLAGS_SHIFT = 20,
    SHAPE_GOROUTINE_SHIFT = 36,
    CPU_LOOP_SHIFT = 32,
    CPU_IS_SLOW_SHIFT = 63,
};

bool gather_put_off(struct gather_worker *worker, const struct located_batch *batch,
                    size_t most_bytes)
{
    const struct origin *origin = &worker->origins.last;
    worker->origins.record = NULL;
    for (size_t i = 0; i < batch->access_count; i++) {
        const struct sample *sample = batch->accesses[i].sample;
        if (!origin_find(&worker->origins, sample))
            return false;
        struct journal_entry entry = {{
            [JOURNAL_TIME] = sample->time,
            [JOURNAL_TASK] = (uint64_t)sample->pid << 32 | sample->tid,
            [JOURNAL_CPU] = (uint64_t)sampling_is_slow(&worker->setup->source->sampling, sample)
                                << CPU_IS_SLOW_SHIFT |
                            (uint64_t)sample->spin.loop << CPU_LOOP_SHIFT | sample->cpu,
            [JOURNAL_CHAIN] = origin->chain,
            [JOURNAL_BLOCK] = origin->block,
            [JOURNAL_MEMORY] =
                batch->accesses[i].line - (sample->address >> worker->setup->line_shift),
            [JOURNAL_IP] = sample->ip,
            [JOURNAL_ADDRESS] = sample->address,
            [JOURNAL_COST] =
                sample->cost ? sample->cost : worker->journal.written.words[JOURNAL_COST],
            [JOURNAL_SHAPE] = (sample->flags & (uint64_t)SHAPE_USUAL_FLAGS) |
                              (sample->cost ? SHAPE_HAS_COST : 0) |
                              (uint64_t)sample->size << SHAPE_SIZE_SHIFT |
                              (sample->flags & ~(uint64_t)SHAPE_USUAL_FLAGS) << SHAPE_FLAGS_SHIFT |
                              (uint64_t)origin->goroutine << SHAPE_GOROUTINE_SHIFT,
        }};
        if (!journal_write(&worker->journal, &entry))
            return false;
    }
    return (!batch->poll_count || add_polls(worker, batch)) &&
           worker->journal.bytes + worker->origins.bytes <= most_bytes;
}

static bool add_entry(struct gather_worker *worker, const uint64_t *words, uint64_t line)
{
    uint64_t shape = words[JOURNAL_SHAPE];
    struct sample sample = {
        .time = words[JOURNAL_TIME],
        .ip = words[JOURNAL_IP],
        .address = words[JOURNAL_ADDRESS],
        .period = words[JOURNAL_CPU] >> CPU_IS_SLOW_SHIFT ? UINT64_MAX : 0,
        .cost = shape & SHAPE_HAS_COST ? words[JOURNAL_COST] : 0,
        .pid = (uint32_t)(words[JOURNAL_TASK] >> 32),
        .tid = (uint32_t)words[JOURNAL_TASK],
        .cpu = (uint32_t)words[JOURNAL_CPU],
        .flags = (uint16_t)(shape >> SHAPE_FLAGS_SHIFT | (shape & SHAPE_USUAL_FLAGS)),
        .size = (uint16_t)(shape >> SHAPE_SIZE_SHIFT),
        .spin.loop = (words[JOURNAL_CPU] >> CPU_LOOP_SHIFT) & SPIN_LOOPS,
    };
    struct origin origin = {words[JOURNAL_BLOCK], (uint32_t)words[JOURNAL_CHAIN],
                            (uint32_t)(shape >> SHAPE_GOROUTINE_SHIFT)};
    return add_access(worker, &sample, &origin, line);
}

static bool catch_up(struct gather_worker *worker)
{
    const struct analysis_setup *setup = worker->setup;
    for (const struct journal_entry *entry; (entry = journal_read(&worker->journal));) {
        uint64_t address = entry->words[JOURNAL_ADDRESS];
        uint64_t line = entry->words[JOURNAL_MEMORY] + (address >> setup->line_shift);
        bool crosses = (address & (setup->line_size - 1)) +
                           (uint16_t)(entry->words[JOURNAL_SHAPE] >> SHAPE_SIZE_SHIFT) >
                       setup->line_size;
        if ((survey_wants(worker->survey, line) ||
             (crosses && survey_wants(worker->survey, line + 1))) &&
            !add_entry(worker, entry->words, line))
            return false;
    }
    return true;
}

struct gather_worker *gather_worker_create(const struct analysis_setup *setup,
                                           const struct survey *survey, struct gathering *all,
                                           struct error *error)
{
    struct gather_worker *worker = calloc(1, sizeof *worker);
    if (!worker) {
        error_set_memory(error);
        return NULL;
    }
    worker->setup = setup;
    worker->survey = survey;
    worker->all = all;
    worker->gathered = gathered_empty();
    if (origin_finder_init(&worker->origins, setup->recording, error))
        return worker;
    free(worker);
    return NULL;
}

void gather_worker_destroy(struct gather_worker *worker)
{
    if (!worker)
        return;
    origin_finder_release(&worker->origins);
    journal_free(&worker->journal);
    gathered_free(&worker->gathered);
    free(worker);
}

/* Sorted moments merge quickly, and this much of the sorting can be shared out. */
static bool finish_worker(void *workers, unsigned thread, size_t job, struct error *error)
{
    (void)thread;
    struct gather_worker *worker = ((struct gather_worker **)workers)[job];
    bool ok = catch_up(worker);
    for (size_t i = 0; ok && i < worker->gathered.lines.count; i++) {
        struct gathered_line *line = table_at(&worker->gathered.lines, i);
        ok = line->moments.kept.count <= WINDOW_MOMENTS || moments_settle(&line->moments);
    }
    return (ok && hand_over(worker)) || FAIL_MEMORY(error);
}

bool gather_finish(struct gather_worker **workers, unsigned count, struct error *error)
{
    return pool_run(count, count, finish_worker, workers, error) &&
           (gathered_order(workers[0]->all->gathered) || FAIL_MEMORY(error));
}
