#include "c2c/gather.h"

#include "base/hash.h"
#include "c2c/moments.h"
#include "symbols/heap.h"
#include "synth/refine.h"

enum {
    MOST_CALLERS = 127,
    RECENT_BITS = 12,
};

/* Spares the busiest rows two table searches. */
struct recent_row {
    uint32_t row_plus_one, line;
};

struct gather_worker {
    struct sample_sink sink;
    const struct analysis_setup *setup;
    const struct survey *survey;
    struct refiner *refiner;
    bool has_callers, has_heap_log;
    struct gathered gathered;
    struct locator locator;
    struct recent_row recent[1 << RECENT_BITS];
};

static struct gathered gathered_empty(void)
{
    return (struct gathered){
        .lines = TABLE_OF(struct gathered_line, uint64_t),
        .rows = TABLE_OF(struct row, struct row_key),
        .chains = TABLE_OF(struct chain, uint64_t),
    };
}

void gathered_free(struct gathered *gathered)
{
    for (size_t i = 0; i < gathered->lines.count; i++)
        VEC_FREE(&((struct gathered_line *)table_at(&gathered->lines, i))->moments);
    table_free(&gathered->lines);
    table_free(&gathered->rows);
    table_free(&gathered->chains);
    arena_free(&gathered->arena);
}

static bool keep_chain(struct gathered *gathered, uint64_t hash, const uint64_t *callers,
                       size_t count)
{
    struct chain *chain = table_insert(&gathered->chains, &hash, NULL);
    if (chain && !chain->callers.items) {
        chain->callers.items = arena_copy(&gathered->arena, callers, count, sizeof *callers);
        chain->callers.count = count;
    }
    return chain && chain->callers.items;
}

static void keep_physical(struct gathered_line *line, uint64_t physical)
{
    uint32_t at = 0;
    while (at < line->physical_count && line->physical[at] < physical)
        at++;
    if (at == KEPT_PHYSICAL || (at < line->physical_count && line->physical[at] == physical))
        return;
    line->physical_count += line->physical_count < KEPT_PHYSICAL;
    memmove(&line->physical[at + 1], &line->physical[at],
            (line->physical_count - 1 - at) * sizeof physical);
    line->physical[at] = physical;
}

static void add_to_row(struct row *row, const struct row *more)
{
    row->first_time = row->samples ? min_u64(row->first_time, more->first_time) : more->first_time;
    row->samples += more->samples;
    row->cost = add_saturating(row->cost, more->cost);
    row->latency += more->latency;
    row->timed_samples += more->timed_samples;
}

static const struct recent_row *find_row(struct gather_worker *worker, const struct row_key *key)
{
    struct gathered *gathered = &worker->gathered;
    uint64_t mix = key->address * 31 + key->ip + key->chain + ((uint64_t)key->tid << 20) +
                   ((uint64_t)key->cpu << 36) + ((uint64_t)(key->flags * 8u + key->level) << 44);
    struct recent_row *recent = &worker->recent[key_slot(mix ^ mix >> 32, RECENT_BITS)];
    if (recent->row_plus_one &&
        memcmp(table_at(&gathered->rows, recent->row_plus_one - 1), key, sizeof *key) == 0)
        return recent;
    const struct gathered_line *line = table_insert(&gathered->lines, &key->line, NULL);
    const struct row *row = line ? table_insert(&gathered->rows, key, NULL) : NULL;
    if (!row)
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
        .row = found->row_plus_one - 1,
        .lot = (uint32_t)hash_u64(sample->time + ((uint64_t)actor_of(key->tid, key->cpu) << 40)),
    };
    struct row one = {.samples = 1, .cost = cost, .first_time = sample->time};
    one.latency = sample->latency;
    one.timed_samples = sample->latency != 0;
    add_to_row(table_at(&worker->gathered.rows, moment.row), &one);

    struct gathered_line *line = table_at(&worker->gathered.lines, found->line);
    if (sample->physical && !key->before)
        keep_physical(line, sample->physical & ~(uint64_t)(worker->setup->line_size - 1));
    if (!moment_is_kept(line, moment.lot))
        return true;
    bool full = line->moments.count >= 2 * MOST_MOMENTS && line->thinning < 31;
    return VEC_PUSH(&line->moments, moment) && (!full || moments_thin(line));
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
    uint64_t callers[MOST_CALLERS];
    size_t count = worker->has_callers
                       ? refiner_callers(worker->refiner, sample, callers, COUNT_OF(callers))
                       : 0;
    if (!count)
        return true;
    key->chain = hash_bytes(callers, count * sizeof *callers) | 1;
    return keep_chain(&worker->gathered, key->chain, callers, count);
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
        .cpu = sample->cpu,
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
    key.before = room;
    return !survey_wants(worker->survey, key.line) ||
           add_piece(worker, sample, &key, sample->cost / 2);
}

static bool deliver(struct sample_sink *sink, const struct sample *samples, size_t count,
                    struct error *error)
{
    struct gather_worker *worker = (struct gather_worker *)sink;
    const struct analysis_setup *setup = worker->setup;
    const struct survey *survey = worker->survey;
    struct sample kept[SAMPLE_BATCH];
    if (!filter_is_empty(&setup->filter)) {
        count = filter_samples(&setup->filter, setup->recording, samples, count, kept);
        samples = kept;
    }
    /* Listing the likely ones first keeps the loop over the cold majority free of branches. */
    uint64_t keys[SAMPLE_BATCH];
    uint8_t likely[SAMPLE_BATCH + 1];
    size_t likely_count = 0;
    const unsigned shift = setup->line_shift, line_size = setup->line_size;
    for (size_t i = 0; i < count; i++) {
        const struct sample *sample = &samples[i];
        if (UNLIKELY(sample->kind != SAMPLE_MEMORY || !sample->address))
            continue;
        keys[i] =
            line_key(locator_span(&worker->locator, sample->pid, sample->time, sample->address),
                     sample->address, shift);
        likely[likely_count] = (uint8_t)i;
        likely_count += (unsigned)key_bitmap_has(&survey->shared_pairs, keys[i] >> 1) |
                        key_bitmap_has(&survey->maybe_marked, keys[i]) |
                        ((sample->address & (line_size - 1)) + sample->size > line_size);
    }
    for (size_t i = 0; i < likely_count; i++) {
        const struct sample *sample = &samples[likely[i]];
        uint64_t key = keys[likely[i]];
        bool crosses = (sample->address & (line_size - 1)) + sample->size > line_size;
        if ((survey_wants(survey, key) || (crosses && survey_wants(survey, key + 1))) &&
            !add_sample(worker, sample, key))
            return FAIL_MEMORY(error);
    }
    return true;
}

static bool may_have_callers(const struct recording *recording)
{
    VEC_EACH (event, &recording->events)
        if (event->attr.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER))
            return true;
    return itrace_has(&recording->itrace, 'g') || itrace_has(&recording->itrace, 'G');
}

struct sample_sink *gather_worker_create(const struct analysis_setup *setup,
                                         const struct survey *survey, struct error *error)
{
    struct gather_worker *worker = calloc(1, sizeof *worker);
    if (!worker) {
        error_set_memory(error);
        return NULL;
    }
    worker->sink.kinds = 1u << SAMPLE_MEMORY;
    worker->sink.deliver = deliver;
    worker->setup = setup;
    worker->survey = survey;
    worker->has_callers = may_have_callers(setup->recording);
    worker->has_heap_log = machine_has_heap_log(setup->recording->machine);
    worker->gathered = gathered_empty();
    worker->locator.machine = setup->recording->machine;
    worker->refiner = refiner_create(setup->recording, error);
    if (worker->refiner)
        return &worker->sink;
    free(worker);
    return NULL;
}

void gather_worker_destroy(struct sample_sink *sink)
{
    struct gather_worker *worker = (struct gather_worker *)sink;
    if (!worker)
        return;
    refiner_destroy(worker->refiner);
    gathered_free(&worker->gathered);
    free(worker);
}

static bool absorb_line(struct gathered *into, const struct gathered_line *other,
                        const uint32_t *new_index)
{
    struct gathered_line *line = table_insert(&into->lines, &other->key, NULL);
    if (!line || !VEC_RESERVE(&line->moments, line->moments.count + other->moments.count))
        return false;
    line->thinning = (uint32_t)max_u64(line->thinning, other->thinning);
    for (uint32_t i = 0; i < other->physical_count; i++)
        keep_physical(line, other->physical[i]);
    VEC_EACH (moment, &other->moments)
        line->moments.items[line->moments.count++] =
            (struct moment){moment->time, new_index[moment->row], moment->lot};
    return true;
}

static bool absorb(struct gathered *into, const struct gathered *other)
{
    uint32_t *new_index = calloc(other->rows.count + 1, sizeof *new_index);
    bool ok = new_index;
    for (size_t i = 0; ok && i < other->rows.count; i++) {
        const struct row *more = table_at(&other->rows, i);
        struct row *row = table_insert(&into->rows, &more->key, NULL);
        ok = row;
        if (ok) {
            add_to_row(row, more);
            new_index[i] = (uint32_t)table_index(&into->rows, row);
        }
    }
    for (size_t i = 0; ok && i < other->lines.count; i++)
        ok = absorb_line(into, table_at(&other->lines, i), new_index);
    for (size_t i = 0; ok && i < other->chains.count; i++) {
        const struct chain *chain = table_at(&other->chains, i);
        ok = keep_chain(into, chain->hash, chain->callers.items, chain->callers.count);
    }
    free(new_index);
    return ok;
}

static int order_row_indexes(const void *first, const void *second, void *rows)
{
    const struct row_key *a = table_at(rows, load_u32(first)),
                         *b = table_at(rows, load_u32(second));
    if (a->line != b->line)
        return compare_u64(a->line, b->line);
    return a->address != b->address ? compare_u64(a->address, b->address) : memcmp(a, b, sizeof *a);
}

/* Moves each row to `place[row]` without a second copy of the table, which then finds nothing. */
static void permute_rows(struct table *rows, uint32_t *place)
{
    for (size_t i = 0; i < rows->count; i++) {
        while (place[i] != i) {
            uint32_t target = place[i];
            struct row *here = table_at(rows, i), *there = table_at(rows, target), moved = *there;
            *there = *here;
            *here = moved;
            place[i] = place[target];
            place[target] = target;
        }
    }
}

/* Puts the rows in an order that does not depend on which worker saw what, a line at a time. */
static bool order_rows(struct gathered *gathered)
{
    struct table *rows = &gathered->rows;
    uint32_t *order = calloc(2 * rows->count + 1, sizeof *order);
    if (!order)
        return false;
    uint32_t *place = order + rows->count;
    for (uint32_t i = 0; i < rows->count; i++)
        order[i] = i;
    qsort_r(order, rows->count, sizeof *order, order_row_indexes, rows);
    for (uint32_t i = 0; i < rows->count; i++) {
        struct gathered_line *line = table_find(&gathered->lines, table_at(rows, order[i]));
        if (!line->rows.count++)
            line->rows.items = table_at(rows, i);
        place[order[i]] = i;
    }
    for (size_t i = 0; i < gathered->lines.count; i++) {
        struct gathered_line *line = table_at(&gathered->lines, i);
        VEC_EACH (moment, &line->moments)
            moment->row = place[moment->row] - (uint32_t)table_index(rows, line->rows.items);
    }
    permute_rows(rows, place);
    free(order);
    return true;
}

bool gather_finish(struct sample_sink *const *sinks, size_t count, struct gathered *gathered,
                   struct error *error)
{
    struct gathered *first = &((struct gather_worker *)sinks[0])->gathered;
    *gathered = *first;
    *first = gathered_empty();
    for (size_t i = 1; i < count; i++) {
        struct gathered *other = &((struct gather_worker *)sinks[i])->gathered;
        if (!absorb(gathered, other))
            return FAIL_MEMORY(error);
        gathered_free(other);
    }
    return order_rows(gathered) || FAIL_MEMORY(error);
}
