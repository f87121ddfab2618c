#include "pipeline/locks/locks.h"

#include <inttypes.h>
#include <math.h>

#include "base/hash.h"
#include "base/text.h"
#include "c2c/model/account.h"
#include "c2c/model/thresholds.h"
#include "pipeline/findings/waits.h"
#include "pipeline/locks/study.h"
#include "pipeline/words/locks.h"

enum {
    MOST_WITH_HOLDERS = 16,
    /* glibc's rwlock has its two futexes in its second eight bytes, and Rust's writers have theirs
     * after the state. */
    POSIX_RWLOCK_FUTEXES = 8,
    RUST_RWLOCK_WRITERS = 4,
};

/* How well a name tells one lock from another. */
enum insight {
    INSIGHT_CODE,
    INSIGHT_SITE,
    INSIGHT_VARIABLE,
    INSIGHT_IDENTITY,
};

/* What one site makes of one address. */
struct naming {
    uint64_t key;
    uint64_t lock; /* the same for all namings of that memory; 0 without an address */
    const char *name;
    const struct data_name *data;
    enum insight insight;
    uint64_t ns;
};

struct best_naming {
    uint64_t lock;
    uint32_t index;
};

typedef VEC(struct lock_sleep) lock_sleep_list;
typedef VEC(struct studied_lock) lock_list;

/* A sleep that began before the recording, as in a window of `top`, counts only as long as that. */
static uint64_t ns_in_view(const struct sample_filter *filter, const struct sleep *sleep,
                           double wall)
{
    uint64_t ns = wall > 0 && (double)sleep->ns > wall * 1e9 ? (uint64_t)(wall * 1e9) : sleep->ns;
    uint64_t from = max_u64(sleep->time - min_u64(sleep->time, ns), filter->from_time);
    uint64_t until = filter->until_time ? min_u64(sleep->time, filter->until_time) : sleep->time;
    return filter_allows_thread(filter, sleep->pid, sleep->tid) && until > from ? until - from : 0;
}

static uint64_t lock_address(const struct sleep_site *site, uint64_t futex)
{
    return site->futex == FUTEX_AT_START          ? futex
           : site->futex == FUTEX_IN_POSIX_RWLOCK ? (futex & ~(uint64_t)7) - POSIX_RWLOCK_FUTEXES
           : site->futex == FUTEX_IN_RUST_RWLOCK  ? futex - RUST_RWLOCK_WRITERS
                                                  : 0;
}

/* Seconds. */
struct other_sleep {
    double untold; /* it may be for locks too */
    double idle;   /* of the program's workers; a main thread that joins the only one is none */
};

static struct other_sleep sift(struct lock_study *study, double wall, lock_sleep_list *kept)
{
    struct builder *builder = study->builder;
    struct other_sleep other = {0};
    VEC_EACH (sleep, &study->evidence.sleeps) {
        uint64_t ns = ns_in_view(&builder->exam->setup->filter, sleep, wall);
        const struct sleep_site *site =
            ns && sleep->shape != SLEEP_OTHER ? sleep_site_of(study, sleep) : NULL;
        /* A worker that has just been signalled often finds the signaller still at the mutex. */
        bool is_being_woken = site && site->is_in_condition && site->futex != FUTEX_ELSEWHERE &&
                              !sleep_is_lasting(sleep);
        if (site && site->cause == CAUSE_LOCK && !is_being_woken)
            builder->failed |=
                !VEC_PUSH(kept, (struct lock_sleep){sleep, site, ns,
                                                    .address = lock_address(site, sleep->address)});
        else if (site && site->cause == CAUSE_UNTOLD)
            other.untold += (double)ns / 1e9;
        else if (site && site->is_of_program && sleep->shape >= SLEEP_FUTEX &&
                 sleep->tid != sleep->pid)
            other.idle += (double)ns / 1e9;
    }
    return other;
}

static enum insight insight_of(const struct data_name *data)
{
    if (data->pattern && !data->is_known_by_type_only)
        return data->kind == OBJECT_GLOBAL || data->owner ? INSIGHT_IDENTITY : INSIGHT_VARIABLE;
    return data->allocated_at ? INSIGHT_SITE : INSIGHT_CODE;
}

static const char *name_by_code(struct lock_study *study, const struct sleep_site *site)
{
    const struct party_place *place = party_place_of(study, &site->frames, site->waiter);
    const char *function = place ? code_label(place->code) : NULL;
    return arena_printf(study->builder->arena, "%s in %s%s", site->what,
                        function ? function : "unknown code",
                        function && !strstr(function, "+0x") ? "()" : "");
}

static void make_naming(struct lock_study *study, const struct lock_sleep *of,
                        struct naming *naming)
{
    struct builder *builder = study->builder;
    const struct sleep_site *site = of->site;
    struct frame_chain frames = site->frames;
    struct data_name data = {0};
    struct memory_span span;
    frames.time = of->sleep->time;
    machine_span(study->machine, frames.pid, frames.time, of->address, &span);
    naming->lock = of->address ? hash_combine(hash_u64(span.memory), of->address + span.bias) : 0;
    if (!site->is_anonymous && !site->label)
        study_name_lock(study, &frames, site->entry, QUERY_PARAMETER, of->address, &data);
    naming->insight = insight_of(&data);
    /* Without the address, only the code can have said what it is. */
    if (of->address ? data.object || data.pattern || data.allocated_at : data.pattern && data.type)
        naming->data = builder_copy(builder, &data, 1, sizeof data);
    naming->name =
        site->label                           ? arena_strdup(builder->arena, site->label)
        : naming->insight >= INSIGHT_VARIABLE ? data.pattern
        : naming->insight == INSIGHT_SITE
            ? arena_printf(builder->arena, "%s in block from %s", site->what, data.allocated_at)
            : name_by_code(study, site);
    builder->failed |= !naming->name;
}

static bool is_better(const struct naming *a, const struct naming *b)
{
    return a->insight != b->insight ? a->insight > b->insight : a->ns > b->ns;
}

/* Some callers know more of a lock than others, and it goes by the best name that any has. */
static void name_sleeps(struct lock_study *study, lock_sleep_list *sleeps, struct table *namings)
{
    struct builder *builder = study->builder;
    struct table best = TABLE_OF(struct best_naming, uint64_t);
    for (size_t i = 0; i < sleeps->count && !builder->failed; i++) {
        struct lock_sleep *sleep = &sleeps->items[i];
        uint64_t key = hash_combine(hash_u64((uintptr_t)sleep->site), sleep->address);
        bool added;
        struct naming *naming = table_insert(namings, &key, &added);
        if (!naming) {
            builder->failed = true;
            break;
        }
        if (added)
            make_naming(study, sleep, naming);
        naming->ns = add_saturating(naming->ns, sleep->ns);
        sleep->naming = (uint32_t)table_index(namings, naming);
    }
    for (uint32_t i = 0; i < namings->count && !builder->failed; i++) {
        const struct naming *naming = table_at(namings, i);
        bool added;
        struct best_naming *entry = table_insert(&best, &naming->lock, &added);
        builder->failed |= !entry;
        if (entry && (added || is_better(naming, table_at(namings, entry->index))))
            entry->index = i;
    }
    for (size_t i = 0; i < sleeps->count && !builder->failed; i++) {
        struct lock_sleep *sleep = &sleeps->items[i];
        const struct naming *naming = table_at(namings, sleep->naming);
        const struct best_naming *entry = table_find(&best, &naming->lock);
        if (naming->lock)
            naming = table_at(namings, entry->index);
        sleep->name = naming->name;
        sleep->data = naming->data;
    }
    table_free(&best);
}

static int by_name_and_time(const void *first, const void *second)
{
    const struct lock_sleep *a = first, *b = second;
    int order = a->name == b->name ? 0 : strcmp(a->name, b->name);
    order = order ? order : compare_u64(a->sleep->last_look, b->sleep->last_look);
    return order ? order : compare_u64(a->sleep->tid, b->sleep->tid);
}

static int longest_first(const void *first, const void *second)
{
    const struct studied_lock *a = first, *b = second;
    int order = (a->ns < b->ns) - (a->ns > b->ns);
    return order ? order : strcmp(a->sleeps.items->name, b->sleeps.items->name);
}

static void group_by_name(struct builder *builder, lock_sleep_list *sleeps, lock_list *locks)
{
    VEC_SORT(sleeps, by_name_and_time);
    VEC_EACH (sleep, sleeps) {
        if ((!locks->count || strcmp(sleep[-1].name, sleep->name) != 0) &&
            !VEC_PUSH(locks, (struct studied_lock){.sleeps.items = sleep})) {
            builder->failed = true;
            return;
        }
        struct studied_lock *lock = &locks->items[locks->count - 1];
        lock->sleeps.count++;
        lock->ns += (double)sleep->ns;
        lock->owned_ns += sleep->site->has_owner && sleep->sleep->holder ? (double)sleep->ns : 0;
    }
    VEC_SORT(locks, longest_first);
}

static void add_wait(struct lock_study *study, struct studied_lock *lock)
{
    struct builder *builder = study->builder;
    const struct lock_sleep *longest = lock->sleeps.items;
    struct lock_facts facts = {.sightings = lock->sleeps.count,
                               .held_share = lock->held_ns / lock->ns};
    vote_list waiters = {0};
    uint64_t ticks = 0, turns = 0;
    VEC_EACH (sleep, &lock->sleeps) {
        const struct party_place *place =
            party_place_of(study, &sleep->site->frames, sleep->site->waiter);
        builder->failed |=
            !place || !VEC_PUSH(&waiters, (struct party_vote){place, .ns = (double)sleep->ns});
        builder_add_id(builder, sleep->sleep->tid);
        ticks += sleep_is_lasting(sleep->sleep) ? SAMPLES_TO_SHOW : 1;
        turns += sleep->sleep->turns;
        facts.is_one_of_several |= sleep->address != longest->address;
        longest = sleep->ns > longest->ns ? sleep : longest;
    }
    /* Where threads keep taking a mutex ahead of the sleepers, those sleep on while it is free. */
    facts.is_held_briefly = lock->ns < SHORT_TURN_NS * (double)turns ||
                            (lock->owned_ns > 0 && lock->owned_ns < MOSTLY * lock->ns &&
                             !strcmp(longest->site->what, "mutex"));
    struct wait wait = {
        .kind = WAIT_LOCK,
        .name = longest->name,
        .what = longest->site->what,
        .data = longest->data,
        .seconds = (lock->ns - lock->idle_ns) / 1e9,
        .ticks = ticks,
        .thread_count = (uint32_t)builder_take_ids(builder).count,
        .waiters = count_votes(study, &waiters),
        .holders = count_votes(study, &lock->holders),
    };
    builder->failed |=
        !word_lock_wait(&facts, builder->arena, &wait) || !VEC_PUSH(&builder->waits, wait);
}

/* Names cost DWARF, and holders a pass over the samples, so trifles get neither. */
static bool describe_locks(struct lock_study *study, lock_sleep_list *sleeps, double all,
                           struct account *account, struct error *error)
{
    struct builder *builder = study->builder;
    bool shows_all = builder->exam->setup->show_all;
    if (account->blocked < DISPLAY_FLOOR * all && !shows_all)
        return true;
    struct table namings = TABLE_OF(struct naming, uint64_t);
    lock_list locks = {0};
    name_sleeps(study, sleeps, &namings);
    if (!builder->failed)
        group_by_name(builder, sleeps, &locks);
    size_t count = shows_all || wait_is_notable(account->blocked, all)
                       ? min_u64(locks.count, MOST_WITH_HOLDERS)
                       : 0;
    bool ok = !count || builder->failed || find_holders(study, locks.items, count, error);
    account->blocked = 0;
    VEC_EACH (lock, &locks) {
        lock->idle_ns = fmin(round(lock->idle_ns), lock->ns);
        account->blocked += (lock->ns - lock->idle_ns) / 1e9;
        if (ok && !builder->failed && lock->idle_ns < lock->ns)
            add_wait(study, lock);
        VEC_FREE(&lock->holders);
    }
    VEC_FREE(&locks);
    table_free(&namings);
    return ok;
}

static bool study_sleeps(struct lock_study *study, struct analysis *analysis, struct error *error)
{
    struct builder *builder = study->builder;
    const struct sleep_evidence *evidence = &study->evidence;
    const struct sample_filter *filter = &builder->exam->setup->filter;
    struct lock_doubts doubts = {
        .was_watched = evidence->watched,
        .is_filtered_away = filter->cpus.count || filter->cgroups.count,
        .refused_share = (double)evidence->refused /
                         fmax((double)evidence->refused + (double)evidence->watched, 1),
    };
    lock_sleep_list sleeps = {0};
    bool ok = true;
    if (doubts.was_watched && !doubts.is_filtered_away) {
        study->site_of_stack =
            arena_array(&study->arena, evidence->stacks.count + 1, sizeof(void *));
        if (!study->site_of_stack)
            return FAIL_MEMORY(error);
        struct other_sleep other = sift(study, analysis->account.wall, &sleeps);
        analysis->account.blocked = 0;
        VEC_EACH (sleep, &sleeps)
            analysis->account.blocked += (double)sleep->ns / 1e9;
        double all = seconds_running(builder, analysis) + analysis->account.blocked;
        doubts.untold_seconds =
            wait_is_notable(other.untold, all + other.untold) ? other.untold : 0;
        ok = describe_locks(study, &sleeps, all, &analysis->account, error);
        account_for_sleep(builder->exam->survey, other.idle, &analysis->account);
    }
    builder->failed |= !word_lock_doubts(&doubts, builder->arena, analysis);
    VEC_FREE(&sleeps);
    return ok;
}

bool find_lock_waits(struct builder *builder, struct analysis *analysis, struct warnings *warnings,
                     struct error *error)
{
    struct lock_study study;
    study_begin(&study, builder);
    bool ok = sleeps_read(builder->exam->setup->recording->file, &study.evidence, error) &&
              study_sleeps(&study, analysis, error);
    if (study.evidence.damaged_parts)
        warnings_add(warnings,
                     "%" PRIu64 " part%s about sleeping threads could not be read, so lock waits "
                     "may be longer than shown. Record again.",
                     study.evidence.damaged_parts, text_plural(study.evidence.damaged_parts));
    study_end(&study);
    return ok;
}
