#include "collect/capture/sleeps/sleepers.h"

#include <stdlib.h>
#include <sys/resource.h>

#include "base/search.h"
#include "collect/target/procfs.h"

enum {
    /* News of a thread may come after its end, so a process that starts some is listed this long.
     */
    SPAWNING_NS = 250 * 1000 * 1000,
    /*
     * Time that a hypervisor steals looks like sleep, so one sighting stands for at most this many
     * looks. That loses 2% of sleep that is seen by chance.
     */
    MOST_LOOKS_OF_A_SIGHTING = 4,
    /* A sleep that goes on is written again whenever its age has doubled, and at least this often.
     */
    LONGEST_SILENCE_SECONDS = 8,
    NEGLIGIBLE_ONE_IN = 50,
    USES_OF_SLEEPINESS = 16,
    /* The recorder needs descriptors for more than this. */
    PART_OF_DESCRIPTORS = 8,
};

struct listed_process {
    uint32_t pid;
    bool is_old;
    uint64_t until, event_pointer;
};

struct sleeper {
    struct thread_files files;
    uint32_t inner_tid; /* as its container knows it; 0 until it is needed */
    bool is_asleep;     /* at the last look; `sighting` is then that sleep */
    uint64_t counted;   /* its sleep is accounted for up to this time; 0 before the first look */
    struct thread_times times; /* as of then */
    uint64_t fell_asleep, ended_at;
    double sleepiness;
    unsigned sleepiness_uses;
    struct sleep_sighting *sighting; /* its `ns` is what has not been handed on yet */
};

void sleepers_init(struct sleepers *sleepers, const struct system *system, const id_list *only_tids)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    *sleepers = (struct sleepers){.system = system,
                                  .only_tids = only_tids,
                                  .most_open = limit.rlim_cur / PART_OF_DESCRIPTORS,
                                  .look = monotonic_now()};
}

static void forget(struct sleeper *thread)
{
    thread_files_close(&thread->files);
    free(thread->sighting);
}

void sleepers_free(struct sleepers *sleepers)
{
    VEC_EACH (thread, &sleepers->threads)
        forget(thread);
    VEC_FREE(&sleepers->threads);
    VEC_FREE(&sleepers->listed);
    VEC_FREE(&sleepers->tids);
}

static struct sleeper *find(const struct sleepers *sleepers, size_t count, uint32_t tid)
{
    size_t at = 0;
    SEARCH_PAST(at, count, sleepers->threads.items[at].files.tid < tid);
    return at < count && sleepers->threads.items[at].files.tid == tid ? &sleepers->threads.items[at]
                                                                      : NULL;
}

bool sleepers_hear(struct sleepers *sleepers, const struct process_news *news)
{
    if (news->ended_tid) {
        struct sleeper *thread = find(sleepers, sleepers->threads.count, news->ended_tid);
        if (thread)
            thread->ended_at = news->ended_at;
        return true;
    }
    uint64_t until = news->is_spawning ? monotonic_now() + SPAWNING_NS : 0;
    VEC_EACH (process, &sleepers->listed) {
        if (process->pid == news->pid) {
            process->until = max_u64(process->until, until);
            process->event_pointer = news->event_pointer;
            return true;
        }
    }
    return VEC_PUSH(&sleepers->listed,
                    (struct listed_process){news->pid, news->is_old, until, news->event_pointer});
}

static int by_tid(const void *a, const void *b)
{
    return compare_u64(((const struct sleeper *)a)->files.tid,
                       ((const struct sleeper *)b)->files.tid);
}

/* A thread that began or ended between two looks did so halfway, on average. */
static uint64_t half_gap(const struct sleepers *sleepers)
{
    return (sleepers->look - sleepers->previous) / 2;
}

static bool find_new_threads(struct sleepers *sleepers)
{
    const id_list *only = sleepers->only_tids;
    size_t known = sleepers->threads.count, kept = 0;
    bool ok = true;
    VEC_EACH (process, &sleepers->listed) {
        sleepers->tids.count = 0;
        read_numbered_entries(&sleepers->tids, "", "%s/%u/task", sleepers->system->procfs,
                              process->pid);
        VEC_EACH (tid, &sleepers->tids) {
            if (only && !ids_contain(only->items, only->count, *tid))
                continue;
            struct sleeper thread = {.files = {process->pid, *tid, -1, -1, process->event_pointer},
                                     .counted =
                                         process->is_old ? 0 : sleepers->look - half_gap(sleepers)};
            struct sleeper *old = find(sleepers, known, *tid);
            if (old)
                old->files.event_pointer = process->event_pointer;
            ok = ok && (old || VEC_PUSH(&sleepers->threads, thread));
        }
        process->is_old = false;
        if (sleepers->tids.count && process->until > sleepers->look)
            sleepers->listed.items[kept++] = *process;
    }
    sleepers->listed.count = kept;
    if (sleepers->threads.count > known)
        VEC_SORT(&sleepers->threads, by_tid);
    return ok;
}

static uint32_t inner_tid(const struct sleepers *sleepers, struct sleeper *thread)
{
    struct task_status status;
    if (!thread->inner_tid &&
        procfs_task_status(sleepers->system, thread->files.pid, thread->files.tid, &status))
        thread->inner_tid = status.inner_tid != UNKNOWN_ID ? status.inner_tid : thread->files.tid;
    return thread->inner_tid;
}

/* Any number that is no thread's id may be the user's data, and is not kept. */
static uint32_t known_holder(const struct sleepers *sleepers, struct sleeper *waiter, uint32_t id)
{
    if (inner_tid(sleepers, waiter) == waiter->files.tid)
        return find(sleepers, sleepers->threads.count, id) ? id : 0;
    VEC_EACH (thread, &sleepers->threads)
        if (thread->files.pid == waiter->files.pid && inner_tid(sleepers, thread) == id)
            return thread->files.tid;
    return 0;
}

static void hand_on(struct sleeper *thread, struct look_results *results)
{
    struct stored_sleep *sleep = &thread->sighting->sleep;
    if (sleep->ns)
        results->failed |= !VEC_PUSH(&results->sightings, *thread->sighting);
    sleep->ns = 0;
}

/*
 * A wait for a lock lasts until the thread runs again. The scheduler adds that to the time after a
 * preemption, so it is taken in proportion, and never as more than the sleep itself.
 */
static uint64_t time_to_wake(const struct sleepers *sleepers, struct sleeper *thread,
                             uint64_t queued, uint64_t asleep)
{
    if (thread->sighting->sleep.shape < SLEEP_FUTEX || queued <= asleep / NEGLIGIBLE_ONE_IN)
        return 0;
    if (thread->sleepiness_uses++ % USES_OF_SLEEPINESS == 0)
        thread->sleepiness = thread_sleepiness(sleepers->system, &thread->files);
    return min_u64(asleep, (uint64_t)((double)min_u64(queued, INT64_MAX) * thread->sleepiness));
}

static void count_until_now(const struct sleepers *sleepers, struct sleeper *thread,
                            const struct thread_times *times)
{
    struct stored_sleep *sleep = &thread->sighting->sleep;
    uint64_t now = monotonic_now(), gap = sleepers->look - sleepers->previous;
    uint64_t passed = thread->counted ? now - thread->counted : 0;
    uint64_t queued = times->queued_ns - thread->times.queued_ns;
    uint64_t awake = times->running_ns - thread->times.running_ns + queued;
    uint64_t asleep = passed - min_u64(passed, awake);
    if (!sleep->ns)
        sleep->first_look = sleepers->look;
    sleep->last_look = sleepers->look;
    sleep->lag_ns = (uint32_t)min_u64(now - sleepers->look, UINT32_MAX);
    sleep->turns = (uint16_t)min_u64(times->turns - thread->times.turns, UINT16_MAX);
    sleep->ns += !times->turns ? min_u64(passed, gap)
                               : min_u64(asleep + time_to_wake(sleepers, thread, queued, asleep),
                                         MOST_LOOKS_OF_A_SIGHTING * gap + sleep->lag_ns);
    thread->counted = now;
    thread->times = *times;
}

/* One read tells that nothing has changed, so idle threads cost little. */
static bool sleeps_on(const struct sleepers *sleepers, struct sleeper *thread,
                      struct look_results *results)
{
    struct thread_times times;
    if (!thread->is_asleep || !thread_read_times(sleepers->system, &thread->files, &times) ||
        !times.turns || times.turns != thread->times.turns)
        return false;
    const struct stored_sleep *sleep = &thread->sighting->sleep;
    /* Such a lock may have changed hands. */
    if (sleep->holder)
        return false;
    count_until_now(sleepers, thread, &times);
    if (sleep->shape == SLEEP_FUTEX_TWO ||
        sleep->ns >= min_u64((thread->counted - thread->fell_asleep) / 2,
                             LONGEST_SILENCE_SECONDS * UINT64_C(1000000000)))
        hand_on(thread, results);
    return true;
}

static enum thread_state look_at(const struct sleepers *sleepers, struct sleeper *thread,
                                 struct look_results *results)
{
    if (sleeps_on(sleepers, thread, results))
        return THREAD_ASLEEP;
    if (!thread->sighting && !(thread->sighting = calloc(1, sizeof *thread->sighting))) {
        results->failed = true;
        return THREAD_HIDDEN;
    }
    hand_on(thread, results);
    struct stored_sleep *sleep = &thread->sighting->sleep;
    struct thread_times times;
    bool was_asleep = thread->is_asleep;
    enum thread_state state =
        thread_sight(sleepers->system, &thread->files, thread->sighting, &times);
    thread->is_asleep = state == THREAD_ASLEEP;
    if (state == THREAD_ASLEEP) {
        if (sleep->holder && !(sleep->holder = known_holder(sleepers, thread, sleep->holder)) &&
            sleep->shape == SLEEP_MUTEX)
            sleep->shape = SLEEP_FUTEX_TWO;
        count_until_now(sleepers, thread, &times);
        thread->fell_asleep = thread->counted;
        hand_on(thread, results);
    } else if (state == THREAD_GONE && was_asleep) {
        /* Its account has gone with it. Word of its end may be late, or by a trace's clock. */
        bool is_timed = thread->ended_at > thread->counted && thread->ended_at < sleepers->look;
        sleep->ns = is_timed ? thread->ended_at - thread->counted : half_gap(sleepers);
        hand_on(thread, results);
    } else if (state == THREAD_AWAKE && !thread->counted) {
        thread_read_times(sleepers->system, &thread->files, &thread->times);
        thread->counted = monotonic_now();
    }
    return state;
}

void sleepers_look(struct sleepers *sleepers, bool is_last, struct look_results *results)
{
    sleepers->previous = sleepers->look;
    sleepers->look = monotonic_now();
    results->failed |= !find_new_threads(sleepers);
    size_t open = 0, kept = 0;
    VEC_EACH (thread, &sleepers->threads) {
        enum thread_state state = look_at(sleepers, thread, results);
        results->watched += state == THREAD_AWAKE || state == THREAD_ASLEEP;
        results->refused += state == THREAD_HIDDEN;
        if (is_last && thread->sighting)
            hand_on(thread, results);
        if (state == THREAD_GONE || ++open > sleepers->most_open)
            thread_files_close(&thread->files);
        if (state == THREAD_GONE)
            thread->files.pid = 0;
    }
    VEC_EACH (thread, &sleepers->threads) {
        if (thread->files.pid)
            sleepers->threads.items[kept++] = *thread;
        else
            forget(thread);
    }
    sleepers->threads.count = kept;
}
