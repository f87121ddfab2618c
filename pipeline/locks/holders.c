/*
 * Who was in the way. A pthread lock names the thread that owns it; that thread's own sleep, or its
 * nearest tick, shows where it was. Of other locks, any thread counts that was then in a critical
 * section of that very lock.
 */
#include "base/hash.h"
#include "base/limits.h"
#include "base/search.h"
#include "base/text.h"
#include "c2c/model/thresholds.h"
#include "naming/sections.h"
#include "pipeline/locks/study.h"

enum {
    /* Enough for shares that are good to two points. Each keeps a tick of every CPU. */
    MOST_LOCK_MOMENTS = 1024,
    FEWEST_MOMENTS = 64,
    MOMENTS_BY_CPUS = 8192,
    LONGEST_TICK_NS = 10 * 1000 * 1000,
    SAMPLE_REACH_NS = 500 * 1000, /* for samples that are no ticks */
    WRAPPER_SIZE = 32,            /* a class around a lock may have a few members before it */
};

/* More is better. */
enum certainty {
    CERTAIN_OF_NOTHING,
    CERTAIN_OF_THREAD,  /* it is the owner, and was here at about the time */
    CERTAIN_OF_SECTION, /* it is the owner, in a critical section of some lock */
    CERTAIN_OF_LOCK,
};

/* One sleep on a lock, standing for itself or for several. */
struct lock_moment {
    struct studied_lock *lock;
    const struct lock_sleep *sleep;
    uint64_t time, look;
    uint32_t owner; /* or 0 */
    bool has_tick_before, has_tick_after;
    double ns;
};

struct near_tick {
    size_t moment;
    uint64_t distance;
    struct frame_chain frames;
};

/* What a call chain says of one lock. */
struct holder_suspect {
    enum certainty certainty;
    struct party_vote vote;
    bool waits_for_work;
};

struct holder_testimony {
    size_t moment;
    enum certainty certainty;
    const struct holder_suspect *suspect;
};

struct inquiry {
    struct lock_study *study;
    VEC(struct lock_moment) moments; /* by time */
    VEC(struct holder_testimony) testimonies;
    struct table suspects;
    struct table takers; /* the calls at which threads were seen to wait, by lock */
};

struct tick_sink {
    _Alignas(128) struct sample_sink sink; /* first, so that the sink leads back here */
    const struct inquiry *inquiry;
    struct refiner *refiner;
    VEC(struct near_tick) ticks;
};

static uint64_t taker_key(const struct studied_lock *lock, const struct code_name *call)
{
    return hash_combine(hash_u64((uintptr_t)lock), (uintptr_t)call);
}

static uint64_t key_of_waiter(struct inquiry *inquiry, const struct studied_lock *lock,
                              const struct sleep_site *site)
{
    return taker_key(lock, study_code(inquiry->study, &site->frames, site->waiter));
}

static void choose_moments(struct inquiry *inquiry, struct studied_lock *lock, size_t most)
{
    struct lock_study *study = inquiry->study;
    size_t stride = (lock->sleeps.count + most - 1) / most;
    for (size_t i = 0; i < lock->sleeps.count && !study->builder->failed; i++) {
        const struct lock_sleep *of = &lock->sleeps.items[i];
        const struct sleep *sleep = of->sleep;
        uint64_t key = key_of_waiter(inquiry, lock, of->site);
        study->builder->failed |= !table_insert(&inquiry->takers, &key, NULL);
        if (i % stride == 0)
            study->builder->failed |=
                !VEC_PUSH(&inquiry->moments,
                          (struct lock_moment){lock, of, sleep->time, sleep->last_look,
                                               .owner = of->site->has_owner ? sleep->holder : 0});
        if (!study->builder->failed)
            inquiry->moments.items[inquiry->moments.count - 1].ns += (double)of->ns;
    }
}

static int by_time(const void *first, const void *second)
{
    const struct lock_moment *a = first, *b = second;
    int order = compare_u64(a->time, b->time);
    return order ? order : compare_u64(a->sleep->sleep->tid, b->sleep->sleep->tid);
}

/* Whether the call at that frame takes the lock of this moment: no, perhaps, or yes. */
static enum certainty takes_lock(struct inquiry *inquiry, const struct lock_moment *moment,
                                 const struct frame_chain *frames, size_t index, uint64_t global)
{
    const struct lock_sleep *sleep = moment->sleep;
    uint64_t key = taker_key(moment->lock, study_code(inquiry->study, frames, index));
    struct data_name name;
    if (table_find(&inquiry->takers, &key))
        return CERTAIN_OF_LOCK;
    if (global && sleep->address && frames->pid == sleep->sleep->pid)
        return sleep->address == global                 ? CERTAIN_OF_LOCK
               : sleep->address - global < WRAPPER_SIZE ? CERTAIN_OF_SECTION
                                                        : CERTAIN_OF_NOTHING;
    if (!sleep->data || sleep->data->kind == OBJECT_GLOBAL || !sleep->data->pattern ||
        !study_name_lock(inquiry->study, frames, index, QUERY_ARGUMENT, sleep->address, &name))
        return CERTAIN_OF_SECTION;
    return !text_compare(name.pattern, sleep->data->pattern) ? CERTAIN_OF_LOCK : CERTAIN_OF_SECTION;
}

/* A pool may queue at a lock for its turn to receive the next piece of work. */
static bool receives_work(struct lock_study *study, const struct sleep_site *site, size_t holder)
{
    for (size_t i = 0; site->shape >= SLEEP_FUTEX && i <= holder; i++)
        VEC_EACH (frame, &study_code(study, &site->frames, i)->frames)
            if (frame->is_library && text_has_word(frame->function, "recv"))
                return true;
    return site->shape == SLEEP_FOR_CLIENTS && site->cause != CAUSE_LOCK;
}

/* Where a sleeper left the user's code; or the innermost function of a thread that ran. */
static const char *activity(struct lock_study *study, const struct frame_chain *frames,
                            bool is_asleep)
{
    size_t at = 0;
    while (is_asleep && at + 1 < frames->count && study_code(study, frames, at + 1)->is_library)
        at++;
    const struct code_name *code = study_code(study, frames, at);
    const char *name = code->is_library && code->symbol ? code->symbol : code_label(code);
    if (!name || !code->is_library)
        return name;
    name += strspn(name, "_");
    return text_starts_with(name, "GI_") ? name + 2 + strspn(name + 2, "_") : name;
}

static void examine(struct inquiry *inquiry, const struct lock_moment *moment,
                    const struct frame_chain *frames, const struct sleep_site *site,
                    struct holder_suspect *suspect)
{
    struct lock_study *study = inquiry->study;
    struct frame_chain taken = *frames;
    size_t index = 0;
    suspect->certainty = CERTAIN_OF_THREAD;
    for (size_t i = 0; i < frames->count && suspect->certainty < CERTAIN_OF_LOCK; i++) {
        const struct code_name *code = study_code(study, frames, i);
        struct lock_call calls[MOST_OPEN_LOCKS];
        size_t count =
            code->is_library || lock_function_named(code->symbol).role != LOCK_UNRELATED
                ? 0
                : namer_open_locks(study->namer, frames->pid, frames->time, frames->ips[i], calls);
        for (const struct lock_call *call = calls; call < calls + count; call++) {
            struct frame_chain tried = *frames;
            tried.ips[i] = call->ip;
            enum certainty certainty = takes_lock(inquiry, moment, &tried, i, call->global);
            if (certainty > suspect->certainty) {
                suspect->certainty = certainty;
                taken = tried;
                index = i;
            }
        }
    }
    const struct party_place *place = party_place_of(study, &taken, index);
    const char *doing = activity(study, frames, site);
    if (!place)
        suspect->certainty = CERTAIN_OF_NOTHING;
    else
        suspect->vote = (struct party_vote){
            place, text_compare(doing, code_label(place->code)) ? doing : NULL, .is_asleep = site,
            .is_guess = suspect->certainty == CERTAIN_OF_THREAD};
    suspect->waits_for_work = site && place && receives_work(study, site, index);
}

/* Outside any critical section that shows, a tick tells only of an owner that ran on, and held on.
 */
static bool is_timely(const struct lock_moment *moment, uint64_t distance)
{
    const struct sleep *sleep = moment->sleep->sleep;
    return moment->has_tick_before && moment->has_tick_after &&
           moment->lock->owned_ns >= (1 - LEAST_PART) * moment->lock->ns &&
           2 * distance <= sleep->ns / max_u64(sleep->turns, 1);
}

/* `site` is NULL for a thread that ran, which was seen at that distance in time from the moment. */
static void hear(struct inquiry *inquiry, size_t index, const struct frame_chain *frames,
                 const struct sleep_site *site, uint64_t distance)
{
    struct lock_study *study = inquiry->study;
    const struct lock_moment *moment = &inquiry->moments.items[index];
    uint64_t key = hash_combine(hash_u64(frames_hash(frames, 0) + !site), (uintptr_t)moment->lock);
    if (moment->sleep->data && moment->sleep->data->kind == OBJECT_GLOBAL)
        key = hash_combine(key, moment->sleep->address);
    bool is_new;
    struct holder_suspect *suspect =
        study_recall(study, &inquiry->suspects, key, sizeof *suspect, &is_new);
    if (is_new)
        examine(inquiry, moment, frames, site, suspect);
    enum certainty least = !moment->owner                        ? CERTAIN_OF_LOCK
                           : site || is_timely(moment, distance) ? CERTAIN_OF_THREAD
                                                                 : CERTAIN_OF_SECTION;
    if (suspect && suspect->certainty >= least)
        study->builder->failed |= !VEC_PUSH(
            &inquiry->testimonies, (struct holder_testimony){index, suspect->certainty, suspect});
}

static bool may_hold(const struct lock_moment *moment, uint32_t tid)
{
    return moment->owner ? tid == moment->owner : tid != moment->sleep->sleep->tid;
}

/* Another thread that waits for this very lock does not hold it, nor one that awaits a condition.
 */
static bool has_let_go(struct inquiry *inquiry, const struct lock_moment *moment,
                       const struct sleep *sleep, const struct sleep_site *site)
{
    if (site->is_in_condition && !moment->owner)
        return true;
    if (site->cause != CAUSE_LOCK || sleep == moment->sleep->sleep)
        return false;
    if (moment->owner)
        return sleep->address / 8 == moment->sleep->sleep->address / 8;
    uint64_t key = key_of_waiter(inquiry, moment->lock, site);
    return table_find(&inquiry->takers, &key);
}

static void hear_sleepers(struct inquiry *inquiry)
{
    const struct lock_moment *moments = inquiry->moments.items;
    VEC_EACH (sleep, &inquiry->study->evidence.sleeps) {
        size_t at = 0;
        SEARCH_PAST(at, inquiry->moments.count, moments[at].look < sleep->first_look);
        for (; at < inquiry->moments.count && moments[at].look <= sleep->last_look; at++) {
            const struct sleep_site *site =
                may_hold(&moments[at], sleep->tid) ? sleep_site_of(inquiry->study, sleep) : NULL;
            if (site && !has_let_go(inquiry, &moments[at], sleep, site))
                hear(inquiry, at, &site->frames, site, 0);
        }
    }
}

static void user_frames(const struct tick_sink *worker, const struct sample *sample,
                        struct frame_chain *frames)
{
    uint64_t ips[4 * MOST_LOCK_FRAMES] = {sample->ip};
    size_t count = 1 + refiner_callers(worker->refiner, sample, ips + 1, COUNT_OF(ips) - 1),
           first = 0;
    while (first < count && machine_is_kernel_address(worker->inquiry->study->machine, ips[first]))
        first++;
    if (first < count)
        frames_set(frames, ips[first], ips + first + 1,
                   min_u64(count - first, MOST_LOCK_FRAMES) - 1);
}

static bool keep_near_ticks(struct sample_sink *sink, const struct sample *samples, size_t count,
                            struct error *error)
{
    struct tick_sink *worker = (struct tick_sink *)sink;
    const struct inquiry *inquiry = worker->inquiry;
    const struct lock_moment *moments = inquiry->moments.items;
    for (const struct sample *sample = samples; sample < samples + count; sample++) {
        uint64_t reach =
            sample->kind == SAMPLE_PLAIN ? min_u64(sample->cost, LONGEST_TICK_NS) : SAMPLE_REACH_NS;
        struct frame_chain frames = {sample->pid, .time = sample->time};
        size_t at = 0;
        SEARCH_PAST(at, inquiry->moments.count, moments[at].time + reach < sample->time);
        for (; at < inquiry->moments.count && moments[at].time <= sample->time + reach; at++) {
            if (!may_hold(&moments[at], sample->tid))
                continue;
            if (!frames.count)
                user_frames(worker, sample, &frames);
            uint64_t distance =
                max_u64(moments[at].time, sample->time) - min_u64(moments[at].time, sample->time);
            if (frames.count && !VEC_PUSH(&worker->ticks, (struct near_tick){at, distance, frames}))
                return FAIL_MEMORY(error);
        }
    }
    return true;
}

/* The timer's ticks are even in time. Failing those, the hardware's samples do. */
static const struct source *witness_of(const struct analysis_setup *setup)
{
    const struct source *ticks = recording_ticks(setup->recording);
    if (ticks)
        return ticks;
    return setup->source && setup->source->sampling.trigger == TRIGGER_ACCESS ? setup->source
                                                                              : NULL;
}

static bool hear_ticks(struct inquiry *inquiry, struct error *error)
{
    const struct analysis_setup *setup = inquiry->study->builder->exam->setup;
    const struct source *source = witness_of(setup);
    if (!source)
        return true;
    struct tick_sink workers[LIMIT_WORKERS] = {0};
    struct sample_sink *sinks[LIMIT_WORKERS];
    bool ok = true;
    for (size_t i = 0; i < COUNT_OF(workers); i++) {
        workers[i].sink = (struct sample_sink){.kinds = source->sampling.trigger == TRIGGER_TIME
                                                            ? BIT(SAMPLE_PLAIN)
                                                            : BIT(SAMPLE_MEMORY),
                                               .deliver = keep_near_ticks};
        workers[i].inquiry = inquiry;
        sinks[i] = &workers[i].sink;
        ok = ok && (i >= setup->recording->workers ||
                    (workers[i].refiner = refiner_create(setup->recording, error)));
    }
    ok = ok && recording_scan(setup->recording, source, 1, "Finding lock holders", sinks, error);
    for (size_t i = 0; i < COUNT_OF(workers); i++) {
        VEC_EACH (tick, &workers[i].ticks) {
            struct lock_moment *moment = &inquiry->moments.items[tick->moment];
            *(tick->frames.time < moment->time ? &moment->has_tick_before
                                               : &moment->has_tick_after) = true;
        }
    }
    for (size_t i = 0; i < COUNT_OF(workers); i++) {
        VEC_EACH (tick, &workers[i].ticks)
            if (ok)
                hear(inquiry, tick->moment, &tick->frames, NULL, tick->distance);
        VEC_FREE(&workers[i].ticks);
        refiner_destroy(workers[i].refiner);
    }
    return ok;
}

static int by_moment_and_certainty(const void *first, const void *second)
{
    const struct holder_testimony *a = first, *b = second;
    return a->moment != b->moment ? compare_u64(a->moment, b->moment)
                                  : compare_u64(b->certainty, a->certainty);
}

static void vote(struct inquiry *inquiry, const struct lock_moment *moment, struct party_vote vote,
                 double ns)
{
    vote.ns = ns;
    moment->lock->held_ns += ns;
    inquiry->study->builder->failed |= !vote.place || !VEC_PUSH(&moment->lock->holders, vote);
}

/* An owner that left no trace is taken to have locked where it last or next had to wait. */
static void vote_by_habit(struct inquiry *inquiry, const struct lock_moment *moment)
{
    const struct lock_sleep *first = moment->lock->sleeps.items, *own = moment->sleep;
    size_t at = (size_t)(own - first), count = moment->lock->sleeps.count;
    for (size_t step = 1; step < MOST_LOCK_MOMENTS && moment->owner; step++) {
        const struct lock_sleep *near =
            step <= at && first[at - step].sleep->tid == moment->owner          ? own - step
            : at + step < count && first[at + step].sleep->tid == moment->owner ? own + step
                                                                                : NULL;
        if (near) {
            const struct sleep_site *site = near->site;
            struct party_vote habit = {
                .place = party_place_of(inquiry->study, &site->frames, site->waiter)};
            vote(inquiry, moment, habit, moment->ns);
            return;
        }
    }
}

static void reach_verdicts(struct inquiry *inquiry)
{
    VEC_SORT(&inquiry->testimonies, by_moment_and_certainty);
    const struct holder_testimony *all = inquiry->testimonies.items;
    size_t next = 0;
    for (size_t i = 0; i < inquiry->moments.count && !inquiry->study->builder->failed; i++) {
        const struct lock_moment *moment = &inquiry->moments.items[i];
        const struct sleep_site *site = moment->sleep->site;
        const struct party_place *waiter =
            party_place_of(inquiry->study, &site->frames, site->waiter);
        size_t first = next, best = 0;
        for (; next < inquiry->testimonies.count && all[next].moment == i; next++)
            best += all[next].certainty == all[first].certainty;
        if (!best)
            vote_by_habit(inquiry, moment);
        for (size_t at = first; waiter && at < first + best; at++) {
            const struct holder_suspect *suspect = all[at].suspect;
            if (suspect->waits_for_work &&
                !text_compare(code_label(suspect->vote.place->code), code_label(waiter->code)))
                moment->lock->idle_ns += moment->ns / (double)best;
            else
                vote(inquiry, moment, suspect->vote, moment->ns / (double)best);
        }
    }
}

bool find_holders(struct lock_study *study, struct studied_lock *locks, size_t count,
                  struct error *error)
{
    struct inquiry inquiry = {study, .suspects = TABLE_OF(struct remembered, uint64_t),
                              .takers = TABLE_OF(uint64_t, uint64_t)};
    size_t most = MOMENTS_BY_CPUS / max_u64(study->builder->exam->survey->cpu_count, 1);
    for (size_t i = 0; i < count; i++)
        choose_moments(&inquiry, &locks[i],
                       min_u64(max_u64(most, FEWEST_MOMENTS), MOST_LOCK_MOMENTS));
    VEC_SORT(&inquiry.moments, by_time);
    hear_sleepers(&inquiry);
    bool ok = hear_ticks(&inquiry, error);
    if (ok)
        reach_verdicts(&inquiry);
    VEC_FREE(&inquiry.moments);
    VEC_FREE(&inquiry.testimonies);
    table_free(&inquiry.suspects);
    table_free(&inquiry.takers);
    return ok;
}
