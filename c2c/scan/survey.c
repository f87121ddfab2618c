#include "c2c/scan/survey.h"

#include <math.h>

enum {
    CLASS_COUNT = 1 << SAMPLE_FLAG_BITS,
    REUSED_FLAGS = 0xf << 3,
    RECENT_PLACES = 1024,
    ROW_BUDGET = 200000,
    THOROUGH = 16,         /* times that */
    FEW_SAMPLES = 1 << 16, /* so few that a contended line's snoops may all have been missed */
};

/* What the sketch makes of a class of samples. */
enum role {
    SKETCHED = 1,
    MAY_WRITE = 2,
};

/* A thread, a CPU, or a thread on a CPU. */
struct place_tally {
    uint64_t place;
    uint64_t ticks;
};

struct survey_worker {
    const struct analysis_setup *setup;
    uint64_t cost, unmapped, unmapped_cost, first_time, last_time;
    struct sketch sketch; /* a large one is that of the first worker */
    bool owns_sketch;
    struct table marked, threads, cpus; /* the last two of place_tally */
    struct coverage_tally coverage;
    struct kernel_tally kernel;
    uint32_t lowest_pid, highest_pid;
    bool *events_used;
    bool out_of_memory;
    struct place_tally recent_places[RECENT_PLACES];
    struct sketch_feed feed;
    uint64_t classes[CLASS_COUNT];
    uint8_t roles[CLASS_COUNT];
};

/* Packs what the statistics depend on, so that a sample costs one increment. */
static inline unsigned class_of(const struct sample *sample)
{
    _Static_assert((SAMPLE_EXACT | SAMPLE_KERNEL | SAMPLE_INFERRED | SAMPLE_RECORDED) ==
                       REUSED_FLAGS,
                   "the statistics ignore these four, so level and address can take their bits");
    return (sample->flags & (CLASS_COUNT - 1u - REUSED_FLAGS)) |
           ((sample->level & 7u) * 2 + (sample->address != 0)) << 3;
}

static void count_class(const struct sampling *sampling, struct survey *survey, unsigned class,
                        uint64_t times)
{
    unsigned flags = class & ~(unsigned)REUSED_FLAGS, level = class >> 4 & 7;
    bool has_address = class >> 3 & 1;
    enum transfer transfer = sampling_transfer(sampling, flags, level);
    counts_add_samples(&survey->totals, flags, level, has_address, times);
    survey->transfers += transfer == TRANSFER_CERTAIN ? times : 0;
    survey->unplaced += !has_address && transfer != TRANSFER_NONE ? times : 0;
}

/* Snoops point at contended loads, which leaves only the lines that are just stored to. */
static bool leaves_loads_to_snoops(const struct source *source)
{
    return source->sampling.local_snoops == SNOOP_EXACT &&
           source->sampling.remote_snoops != SNOOP_UNSEEN && source->sample_estimate > FEW_SAMPLES;
}

static bool tally(struct table *places, uint64_t place, uint64_t ticks)
{
    struct place_tally *total = ticks ? table_insert(places, &place, NULL) : NULL;
    if (total)
        total->ticks += ticks;
    return total || !ticks;
}

static bool tally_apart(struct survey_worker *worker, const struct place_tally *both)
{
    uint32_t cpu = (uint32_t)(both->place >> 32), tid = (uint32_t)both->place;
    return tally(&worker->threads, actor_of(tid, cpu), both->ticks) &&
           (cpu == UNKNOWN_ID || tally(&worker->cpus, cpu, both->ticks));
}

static bool tally_all(struct table *sums, const struct table *more)
{
    bool ok = true;
    for (size_t i = 0; ok && i < more->count; i++) {
        const struct place_tally *place = table_at(more, i);
        ok = tally(sums, place->place, place->ticks);
    }
    return ok;
}

static inline void note_place(struct survey_worker *worker, const struct sample *sample)
{
    uint64_t place = (uint64_t)sample->cpu << 32 | sample->tid;
    struct place_tally *recent = &worker->recent_places[key_slot(place, 10)];
    if (UNLIKELY(recent->place != place)) {
        worker->out_of_memory |= !tally_apart(worker, recent);
        *recent = (struct place_tally){place, 0};
        worker->lowest_pid = (uint32_t)min_u64(worker->lowest_pid, sample->pid);
        worker->highest_pid = (uint32_t)max_u64(worker->highest_pid, sample->pid);
    }
    recent->ticks++;
}

static bool mark(struct table *marked, struct marked_line more)
{
    struct marked_line *line = table_insert(marked, &more.key, NULL);
    if (line) {
        line->snoops += more.snoops;
        line->cost = add_saturating(line->cost, more.cost);
    }
    return line;
}

static inline void sketch_access(struct survey_worker *worker, const struct sample *sample,
                                 uint64_t line)
{
    const struct sketch *sketch = &worker->sketch;
    sketch_note(sketch->regions ? sketch_tally_of(sketch, &worker->feed, line)
                                : sketch_slot_of(sketch, line),
                actor_of(sample->tid, sample->cpu), worker->roles[class_of(sample)] & MAY_WRITE);
}

/* Snooped loads, and atomics that may cross into the next line. */
static void mark_access(struct survey_worker *worker, const struct located_access *access)
{
    const struct sample *sample = access->sample;
    uint32_t line_size = worker->setup->line_size;
    uint64_t offset = sample->address & (line_size - 1);
    bool snooped = (sample->flags & (SAMPLE_HITM | SAMPLE_PEER)) && !(sample->flags & SAMPLE_STORE);
    bool may_split =
        (sample->flags & SAMPLE_LOCKED) && offset + (sample->size ? sample->size : 8u) > line_size;
    if (snooped || may_split || (sample->flags & SAMPLE_OTHER_CORE))
        worker->out_of_memory |=
            !mark(&worker->marked, (struct marked_line){access->line, snooped, sample->cost});
}

/* The statistics; and cost, time and place, from what stands for the whole: ticks, or accesses. */
static void survey_samples(struct survey_worker *worker, const struct located_batch *batch)
{
    const uint64_t tick_ns = worker->setup->source->sampling.tick_ns;
    const struct sample *end = batch->samples + batch->count;
    uint64_t cost = worker->cost, first = worker->first_time, last = worker->last_time;
    for (const struct sample *sample = batch->samples; sample < end; sample++) {
        if (LIKELY(sample->kind == SAMPLE_MEMORY)) {
            worker->classes[class_of(sample)]++;
            if (tick_ns)
                continue;
        } else if (tick_ns && sample->kind != SAMPLE_POLL) {
            coverage_note(&worker->coverage, sample);
            if (UNLIKELY(sample->flags & SAMPLE_KERNEL))
                worker->out_of_memory |=
                    !kernel_tally_note(&worker->kernel, worker->setup->recording, sample);
        } else {
            continue;
        }
        cost = add_saturating(cost, sample->cost);
        first = min_u64(first, sample->time - 1); /* so that an unknown time never wins */
        last = max_u64(last, sample->time);
        note_place(worker, sample);
        worker->events_used[sample->event] = true;
    }
    worker->cost = cost;
    worker->first_time = first;
    worker->last_time = last;
}

/* A branch on the kind of access would be guessed wrongly half the time, so this makes lists. */
static void survey_lines(struct survey_worker *worker, const struct located_batch *batch)
{
    const struct located_access *to_sketch[SAMPLE_BATCH + 1], *to_mark[SAMPLE_BATCH + 1];
    const struct located_access *end = batch->accesses + batch->access_count;
    size_t sketch_count = 0, mark_count = 0;
    for (const struct located_access *access = batch->accesses; access < end; access++) {
        unsigned flags = access->sample->flags;
        to_sketch[sketch_count] = to_mark[mark_count] = access;
        sketch_count += worker->roles[class_of(access->sample)] & SKETCHED;
        mark_count +=
            (flags & (SAMPLE_HITM | SAMPLE_PEER | SAMPLE_OTHER_CORE | SAMPLE_LOCKED)) != 0;
    }
    for (size_t i = 0; i < sketch_count; i++)
        sketch_access(worker, to_sketch[i]->sample, to_sketch[i]->line);
    for (size_t i = 0; i < mark_count; i++)
        mark_access(worker, to_mark[i]);
    for (size_t i = 0; batch->crossing_count && i < batch->access_count; i++)
        if (crosses_line(batch->accesses[i].sample, worker->setup->line_size))
            sketch_access(worker, batch->accesses[i].sample, batch->accesses[i].line + 1);
    worker->unmapped += batch->unmapped_count;
    worker->unmapped_cost = add_saturating(worker->unmapped_cost, batch->unmapped_cost);
}

bool survey_take(struct survey_worker *worker, const struct located_batch *batch)
{
    survey_samples(worker, batch);
    survey_lines(worker, batch);
    return !worker->out_of_memory;
}

struct survey_worker *survey_worker_create(const struct analysis_setup *setup,
                                           const struct survey_worker *first, struct error *error)
{
    const struct source *source = setup->source;
    struct survey_worker *worker = calloc(1, sizeof *worker);
    if (!worker) {
        error_set_memory(error);
        return NULL;
    }
    worker->setup = setup;
    worker->first_time = UINT64_MAX;
    worker->lowest_pid = UINT32_MAX;
    worker->marked = TABLE_OF(struct marked_line, uint64_t);
    worker->kernel = kernel_tally_empty();
    worker->threads = worker->cpus = TABLE_OF(struct place_tally, uint64_t);
    worker->events_used = calloc(UINT16_MAX + 1, sizeof *worker->events_used);
    bool trusts_snoops = leaves_loads_to_snoops(source);
    for (unsigned class = 0; class < CLASS_COUNT; class ++) {
        bool writes = class & (SAMPLE_STORE | SAMPLE_LOCKED);
        bool may_move = sampling_transfer(&source->sampling, class & ~(unsigned)REUSED_FLAGS,
                                          class >> 4 & 7) != TRANSFER_NONE;
        worker->roles[class] =
            (!trusts_snoops || (writes && may_move) ? SKETCHED : 0) |
            (writes || (source->sampling.hides_updates && may_move) ? MAY_WRITE : 0);
    }
    unsigned bits = trusts_snoops && !setup->is_thorough
                        ? SMALL_SKETCH_BITS
                        : bits_for(2 * source->sample_estimate, 16, setup->is_thorough ? 23 : 20);
    worker->owns_sketch = !first || !first->sketch.regions;
    if (!worker->owns_sketch)
        worker->sketch = first->sketch;
    if (worker->events_used && (!worker->owns_sketch || sketch_init(&worker->sketch, bits)) &&
        coverage_start(&worker->coverage, setup))
        return worker;
    survey_worker_destroy(worker);
    error_set_memory(error);
    return NULL;
}

void survey_worker_destroy(struct survey_worker *worker)
{
    if (!worker)
        return;
    if (worker->owns_sketch)
        sketch_free(&worker->sketch);
    table_free(&worker->marked);
    table_free(&worker->threads);
    table_free(&worker->cpus);
    coverage_free(&worker->coverage);
    kernel_tally_free(&worker->kernel);
    free(worker->events_used);
    free(worker);
}

static void add_totals(const struct sampling *sampling, struct survey *survey,
                       const struct survey_worker *worker)
{
    for (unsigned class = 0; class < CLASS_COUNT; class ++)
        if (worker->classes[class])
            count_class(sampling, survey, class, worker->classes[class]);
    survey->totals.of[COUNT_UNMAPPED] += worker->unmapped;
    survey->unmapped_cost = add_saturating(survey->unmapped_cost, worker->unmapped_cost);
    survey->cost = add_saturating(survey->cost, worker->cost);
    survey->first_time = min_u64(survey->first_time, worker->first_time);
    survey->last_time = max_u64(survey->last_time, worker->last_time);
    for (size_t i = 0; i < survey->events_used.count; i++)
        survey->events_used.items[i] |= worker->events_used[i];
}

static bool absorb(struct survey_worker *into, const struct survey_worker *worker)
{
    bool ok = true;
    for (size_t i = 0; i < RECENT_PLACES; i++)
        ok &= tally_apart(into, &worker->recent_places[i]);
    if (worker == into)
        return ok;
    ok &= tally_all(&into->threads, &worker->threads) && tally_all(&into->cpus, &worker->cpus);
    for (size_t i = 0; i < worker->marked.count; i++) {
        const struct marked_line *line = table_at(&worker->marked, i);
        ok &= mark(&into->marked, *line);
    }
    into->lowest_pid = (uint32_t)min_u64(into->lowest_pid, worker->lowest_pid);
    into->highest_pid = (uint32_t)max_u64(into->highest_pid, worker->highest_pid);
    coverage_add(&into->coverage, &worker->coverage);
    if (worker->owns_sketch)
        sketch_merge(&into->sketch, &worker->sketch);
    return ok;
}

static uint64_t most_ticks(const struct table *places)
{
    uint64_t most = 0;
    for (size_t i = 0; i < places->count; i++)
        most = max_u64(most, ((const struct place_tally *)table_at(places, i))->ticks);
    return most;
}

static void count_places(const struct survey_worker *all, struct survey *survey)
{
    for (size_t i = 0; i < all->threads.count; i++)
        survey->ticks += ((const struct place_tally *)table_at(&all->threads, i))->ticks;
    survey->thread_count = (uint32_t)all->threads.count;
    survey->cpu_count = (uint32_t)all->cpus.count;
    survey->off_busiest_thread = survey->ticks - most_ticks(&all->threads);
    survey->off_busiest_cpu = survey->ticks - most_ticks(&all->cpus);
}

/* Keeps the marked lines, or the most snooped of them if they are too many. */
static bool choose_marked(struct survey *survey, const struct table *marked, uint64_t budget)
{
    uint64_t with_snoops[64] = {0}, left = marked->count, least = 0;
    for (size_t i = 0; i < marked->count; i++) {
        const struct marked_line *line = table_at(marked, i);
        with_snoops[min_u64(line->snoops, COUNT_OF(with_snoops) - 1)]++;
    }
    survey->snooped_lines = marked->count - with_snoops[0];
    while (left > budget && least < COUNT_OF(with_snoops) - 1)
        left -= with_snoops[least++];
    const struct key_bitmap *shared = &survey->shared.pairs;
    struct key_bitmap *likely = &survey->likely_pairs;
    if (!key_bitmap_init(likely, bits_for(64 * left, shared->bits, 24)))
        return false;
    /* A slot is the top bits of a hash, so it splits evenly in a larger bitmap. */
    for (size_t slot = 0; slot < BIT(likely->bits); slot++) {
        if (key_bitmap_has_slot(shared, slot >> (likely->bits - shared->bits)))
            key_bitmap_set_slot(likely, slot);
    }
    for (size_t i = 0; i < marked->count; i++) {
        const struct marked_line *line = table_at(marked, i);
        if (line->snoops < least) {
            survey->unfollowed_cost = add_saturating(survey->unfollowed_cost, line->cost);
            continue;
        }
        key_bitmap_set_slot(likely, key_slot(line->key >> 1, likely->bits));
        if (!mark(&survey->marked, *line))
            return false;
    }
    return true;
}

static bool choose_candidates(const struct analysis_setup *setup, const struct survey_worker *all,
                              unsigned one_in, struct survey *survey)
{
    uint64_t budget = (uint64_t)ROW_BUDGET * (setup->is_thorough ? THOROUGH : 1);
    bool ok = one_in > 1 && !leaves_loads_to_snoops(setup->source)
                  ? sketch_choose_widely(&all->sketch, budget, one_in, &survey->shared.pairs)
                  : sketch_choose(&all->sketch, budget, one_in, &survey->shared);
    return ok && (!survey->shared.pairs.words || choose_marked(survey, &all->marked, budget));
}

bool survey_finish(const struct analysis_setup *setup, struct survey_worker *const *workers,
                   size_t count, unsigned one_in, struct survey *survey, struct error *error)
{
    struct survey_worker *first = workers[0];
    size_t event_count = setup->recording->events.count;
    *survey = (struct survey){
        .first_time = UINT64_MAX,
        .kernel = kernel_tally_empty(),
        .marked = TABLE_OF(struct marked_line, uint64_t),
    };
    bool ok = true;
    for (size_t i = 0; ok && i < event_count; i++)
        ok = VEC_PUSH(&survey->events_used, false);
    for (size_t i = 0; ok && i < count; i++) {
        if (first->sketch.regions)
            sketch_send_all(&first->sketch, &workers[i]->feed);
        add_totals(&setup->source->sampling, survey, workers[i]);
        ok = absorb(first, workers[i]) && kernel_tally_add(&survey->kernel, &workers[i]->kernel);
    }
    survey->first_time++;
    survey->coverage = coverage_of(&first->coverage);
    survey->has_several_processes = first->lowest_pid < first->highest_pid;

    count_places(first, survey);
    ok = ok && choose_candidates(setup, first, one_in, survey);
    return ok || FAIL_MEMORY(error);
}

bool survey_is_settled(const struct survey *survey)
{
    /* Lines that were seen once tell how many have not been seen yet. */
    for (size_t i = 0; i < survey->marked.count; i++)
        if (((const struct marked_line *)table_at(&survey->marked, i))->snoops == 1)
            return false;
    return survey->shared.pairs.words;
}

bool survey_covers(const struct survey *forecast, const struct survey *survey)
{
    for (size_t i = 0; i < BIT(survey->shared.pairs.bits) / 64; i++)
        if (survey->shared.pairs.words[i] & ~forecast->shared.pairs.words[i])
            return false;
    for (size_t i = 0; i < survey->marked.count; i++)
        if (!survey_wants(forecast, load_u64(table_at(&survey->marked, i))))
            return false;
    return true;
}

uint64_t survey_effective_ticks(const struct survey *survey)
{
    const struct coverage *ticks = &survey->coverage;
    if (!ticks->slow_cost || ticks->slow_ticks >= survey->ticks)
        return survey->ticks;
    double slow = fmin(1, (double)ticks->slow_cost / (double)survey->cost), fast = 1 - slow;
    return (uint64_t)llround(1 / (slow * slow / (double)ticks->slow_ticks +
                                  fast * fast / (double)(survey->ticks - ticks->slow_ticks)));
}

void survey_free(struct survey *survey)
{
    VEC_FREE(&survey->events_used);
    kernel_tally_free(&survey->kernel);
    table_free(&survey->marked);
    free(survey->likely_pairs.words);
    line_choice_free(&survey->shared);
    *survey = (struct survey){0};
}
