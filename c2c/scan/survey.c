#include "c2c/scan/survey.h"

#include "base/hash.h"
#include "base/id_list.h"
#include "c2c/scan/sketch.h"

enum {
    CLASS_COUNT = 1 << SAMPLE_FLAG_BITS,
    REUSED_FLAGS = 0xf << 3,
    RECENT_PLACES = 1024,
    MOST_MARKED_LINES = 1 << 18,
    FEW_SAMPLES = 1 << 16, /* so few that a contended line's snoops may all have been missed */
};

/* A thread on a CPU. */
struct place_tally {
    uint64_t place;
    uint64_t ticks;
};

struct survey_worker {
    const struct analysis_setup *setup;
    uint64_t cost, unmapped, first_time, last_time;
    struct sketch sketch;
    struct table marked, places;
    struct key_bitmap running;
    bool *events_used;
    uint64_t *plain_samples; /* by event */
    bool out_of_memory;
    struct place_tally recent_places[RECENT_PLACES];
    uint64_t classes[CLASS_COUNT];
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

static void count_class(struct counts *counts, unsigned class, uint64_t times)
{
    counts_add_samples(counts, class & ~(unsigned)REUSED_FLAGS, class >> 4 & 7, class >> 3 & 1,
                       times);
}

/* A thread's next periods get the next bits, which are then in the cache already. */
static size_t running_slot(const struct key_bitmap *running, uint32_t tid, uint64_t period)
{
    return key_slot(hash_combine(hash_u64(tid), period / 64), running->bits) ^ period % 64;
}

bool survey_saw_running(const struct survey *survey, uint32_t tid, uint64_t time, int periods)
{
    uint64_t period = time / survey->tick_ns + (uint64_t)(int64_t)periods;
    return key_bitmap_has_slot(&survey->running, running_slot(&survey->running, tid, period));
}

static bool tally(struct table *places, uint64_t place, uint64_t ticks)
{
    struct place_tally *total = ticks ? table_insert(places, &place, NULL) : NULL;
    if (total)
        total->ticks += ticks;
    return total || !ticks;
}

static inline void note_place(struct survey_worker *worker, const struct sample *sample)
{
    uint64_t place = (uint64_t)sample->cpu << 32 | sample->tid;
    struct place_tally *recent = &worker->recent_places[key_slot(place, 10)];
    if (UNLIKELY(recent->place != place)) {
        worker->out_of_memory |= !tally(&worker->places, recent->place, recent->ticks);
        *recent = (struct place_tally){place, 0};
    }
    recent->ticks++;
}

static bool mark(struct table *marked, uint64_t key, uint64_t snoops)
{
    struct marked_line *line = table_insert(marked, &key, NULL);
    if (line)
        line->snoops += snoops;
    return line;
}

static void sketch_access(struct survey_worker *worker, const struct sample *sample, uint64_t line)
{
    sketch_note(sketch_slot_of(&worker->sketch, line), actor_of(sample->tid, sample->cpu),
                sample->flags & (SAMPLE_STORE | SAMPLE_LOCKED));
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
    if (snooped || may_split)
        worker->out_of_memory |= !mark(&worker->marked, access->line, snooped);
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
        } else if (tick_ns) {
            key_bitmap_set_slot(&worker->running, running_slot(&worker->running, sample->tid,
                                                               sample->time / tick_ns));
        } else {
            worker->plain_samples[sample->event]++;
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
    /* Snoops point at contended loads, which leaves only the lines that are just stored to. */
    const struct source *source = worker->setup->source;
    const bool skips_loads =
        sampling_sees_snoops(&source->sampling) && source->sample_estimate > FEW_SAMPLES;
    const unsigned sketched = skips_loads ? SAMPLE_STORE | SAMPLE_LOCKED : ~0u;
    const struct located_access *to_sketch[SAMPLE_BATCH + 1], *to_mark[SAMPLE_BATCH + 1];
    const struct located_access *end = batch->accesses + batch->access_count;
    size_t sketch_count = 0, mark_count = 0;
    for (const struct located_access *access = batch->accesses; access < end; access++) {
        unsigned flags = access->sample->flags;
        to_sketch[sketch_count] = to_mark[mark_count] = access;
        sketch_count += (flags & sketched) != 0;
        mark_count += (flags & (SAMPLE_HITM | SAMPLE_PEER | SAMPLE_LOCKED)) != 0;
    }
    /* Without snoops to go by, the sketch is larger than the caches. */
    for (size_t i = 0; !sampling_sees_snoops(&source->sampling) && i < sketch_count; i++)
        __builtin_prefetch(sketch_slot_of(&worker->sketch, to_sketch[i]->line), 1);
    for (size_t i = 0; i < sketch_count; i++)
        sketch_access(worker, to_sketch[i]->sample, to_sketch[i]->line);
    for (size_t i = 0; i < mark_count; i++)
        mark_access(worker, to_mark[i]);
    for (size_t i = 0; batch->crossing_count && i < batch->access_count; i++)
        if (crosses_line(batch->accesses[i].sample, worker->setup->line_size))
            sketch_access(worker, batch->accesses[i].sample, batch->accesses[i].line + 1);
    worker->unmapped += batch->unmapped_count;
}

bool survey_take(struct survey_worker *worker, const struct located_batch *batch)
{
    survey_samples(worker, batch);
    survey_lines(worker, batch);
    return !worker->out_of_memory;
}

struct survey_worker *survey_worker_create(const struct analysis_setup *setup, unsigned one_in,
                                           struct error *error)
{
    const struct source *source = setup->source;
    struct survey_worker *worker = calloc(1, sizeof *worker);
    if (!worker) {
        error_set_memory(error);
        return NULL;
    }
    worker->setup = setup;
    worker->first_time = UINT64_MAX;
    worker->marked = TABLE_OF(struct marked_line, uint64_t);
    worker->places = TABLE_OF(struct place_tally, uint64_t);
    worker->events_used = calloc(UINT16_MAX + 1, sizeof *worker->events_used);
    worker->plain_samples = calloc(UINT16_MAX + 1, sizeof *worker->plain_samples);
    unsigned bits = sampling_sees_snoops(&source->sampling)
                        ? 14
                        : bits_for(2 * source->sample_estimate, 16, 20);
    if (worker->events_used && worker->plain_samples && sketch_init(&worker->sketch, bits) &&
        (!source->sampling.tick_ns ||
         key_bitmap_init(&worker->running,
                         bits_for(16 * source->sample_estimate / one_in, 20, 28))))
        return worker;
    survey_worker_destroy(worker);
    error_set_memory(error);
    return NULL;
}

void survey_worker_destroy(struct survey_worker *worker)
{
    if (!worker)
        return;
    sketch_free(&worker->sketch);
    table_free(&worker->marked);
    table_free(&worker->places);
    free(worker->running.words);
    free(worker->events_used);
    free(worker->plain_samples);
    free(worker);
}

static void add_totals(struct survey *survey, const struct survey_worker *worker)
{
    for (unsigned class = 0; class < CLASS_COUNT; class ++)
        if (worker->classes[class])
            count_class(&survey->totals, class, worker->classes[class]);
    survey->totals.of[COUNT_UNMAPPED] += worker->unmapped;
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
        ok &= tally(&into->places, worker->recent_places[i].place, worker->recent_places[i].ticks);
    if (worker == into)
        return ok;
    for (size_t i = 0; i < worker->places.count; i++) {
        const struct place_tally *place = table_at(&worker->places, i);
        ok &= tally(&into->places, place->place, place->ticks);
    }
    for (size_t i = 0; i < worker->marked.count; i++) {
        const struct marked_line *line = table_at(&worker->marked, i);
        ok &= mark(&into->marked, line->key, line->snoops);
    }
    for (size_t i = 0; worker->running.words && i < BIT(worker->running.bits) / 64; i++)
        into->running.words[i] |= worker->running.words[i];
    sketch_merge(&into->sketch, &worker->sketch);
    return ok;
}

/* Counts the threads, or the CPUs, and the ticks that the busiest of them did not take. */
static bool count_places(const struct table *places, bool by_cpu, struct survey *survey)
{
    struct table sums = TABLE_OF(struct place_tally, uint64_t);
    uint64_t all = 0, busiest = 0;
    bool ok = true;
    for (size_t i = 0; i < places->count; i++) {
        const struct place_tally *place = table_at(places, i);
        uint32_t cpu = (uint32_t)(place->place >> 32), tid = (uint32_t)place->place;
        all += place->ticks;
        if (!by_cpu || cpu != UNKNOWN_ID)
            ok &= tally(&sums, by_cpu ? cpu : actor_of(tid, cpu), place->ticks);
    }
    for (size_t i = 0; i < sums.count; i++)
        busiest = max_u64(busiest, ((const struct place_tally *)table_at(&sums, i))->ticks);
    *(by_cpu ? &survey->cpu_count : &survey->thread_count) = (uint32_t)sums.count;
    *(by_cpu ? &survey->off_busiest_cpu : &survey->off_busiest_thread) = all - busiest;
    survey->ticks = all;
    table_free(&sums);
    return ok;
}

/* Keeps the marked lines, or the most snooped of them if they are too many. */
static bool choose_marked(struct survey *survey, const struct table *marked)
{
    uint64_t with_snoops[64] = {0}, left = marked->count;
    for (size_t i = 0; i < marked->count; i++) {
        const struct marked_line *line = table_at(marked, i);
        with_snoops[min_u64(line->snoops, COUNT_OF(with_snoops) - 1)]++;
    }
    survey->snooped_lines = marked->count - with_snoops[0];
    while (left > MOST_MARKED_LINES && survey->least_snoops < COUNT_OF(with_snoops) - 1)
        left -= with_snoops[survey->least_snoops++];
    const struct key_bitmap *shared = &survey->shared_pairs;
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
        if (line->snoops < survey->least_snoops)
            continue;
        key_bitmap_set_slot(likely, key_slot(line->key >> 1, likely->bits));
        if (!mark(&survey->marked, line->key, line->snoops))
            return false;
    }
    return true;
}

static bool choose_candidates(const struct analysis_setup *setup, const struct survey_worker *all,
                              unsigned one_in, struct survey *survey)
{
    /* Where only stores are sketched: well above what cold lines add up to in one slot. */
    uint64_t stores = survey->totals.of[COUNT_STORES] + survey->totals.of[COUNT_LOCKED];
    bool ok = sampling_sees_snoops(&setup->source->sampling)
                  ? sketch_choose(&all->sketch, 8 + stores / 2000, &survey->shared_pairs)
              : one_in > 1 ? sketch_choose_widely(&all->sketch, one_in, &survey->shared_pairs)
                           : sketch_choose(&all->sketch, 2, &survey->shared_pairs);
    return ok && (!survey->shared_pairs.words || choose_marked(survey, &all->marked));
}

bool survey_finish(const struct analysis_setup *setup, struct survey_worker *const *workers,
                   size_t count, unsigned one_in, struct survey *survey, struct error *error)
{
    struct survey_worker *first = workers[0];
    size_t event_count = setup->recording->events.count;
    *survey = (struct survey){
        .first_time = UINT64_MAX,
        .marked = TABLE_OF(struct marked_line, uint64_t),
        .tick_ns = setup->source->sampling.tick_ns,
    };
    bool ok = true;
    for (size_t i = 0; ok && i < event_count; i++)
        ok = VEC_PUSH(&survey->events_used, false);
    for (size_t i = 0; ok && i < count; i++) {
        add_totals(survey, workers[i]);
        ok = absorb(first, workers[i]);
    }
    /* IBS samples every kind of operation; like perf, count those that are no access. */
    for (size_t i = 0; ok && !survey->tick_ns && i < count; i++)
        for (size_t event = 0; event < event_count; event++)
            if (survey->events_used.items[event])
                count_class(&survey->totals, 0, workers[i]->plain_samples[event]);
    survey->first_time++;
    survey->running = first->running;
    first->running.words = NULL;

    ok = ok && count_places(&first->places, false, survey) &&
         count_places(&first->places, true, survey) &&
         choose_candidates(setup, first, one_in, survey);
    return ok || FAIL_MEMORY(error);
}

bool survey_is_settled(const struct survey *survey)
{
    /* Lines that were seen once tell how many have not been seen yet. */
    for (size_t i = 0; i < survey->marked.count; i++)
        if (((const struct marked_line *)table_at(&survey->marked, i))->snoops == 1)
            return false;
    return survey->shared_pairs.words;
}

bool survey_covers(const struct survey *forecast, const struct survey *survey)
{
    for (size_t i = 0; i < BIT(survey->shared_pairs.bits) / 64; i++)
        if (survey->shared_pairs.words[i] & ~forecast->shared_pairs.words[i])
            return false;
    for (size_t i = 0; i < survey->marked.count; i++)
        if (!survey_wants(forecast, load_u64(table_at(&survey->marked, i))))
            return false;
    return true;
}

void survey_free(struct survey *survey)
{
    VEC_FREE(&survey->events_used);
    table_free(&survey->marked);
    free(survey->likely_pairs.words);
    free(survey->shared_pairs.words);
    free(survey->running.words);
    *survey = (struct survey){0};
}
