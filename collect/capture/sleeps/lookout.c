#include "collect/capture/sleeps/lookout.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/hash.h"

enum {
    /* Looking takes at most one part in this many of one CPU, after a first allowance. */
    PATIENCE = 200,
    ALLOWANCE_NS = 8 * 1000 * 1000,
    /* The interrupt and the two switches of a wakeup, which the thread's own clock leaves out. */
    WAKEUP_NS = 10 * 1000,
    USUAL_PAUSE_NS = 5 * 1000 * 1000,
    MOST_UNTAKEN = 4096, /* sightings; a recorder that cannot write takes none */
    SHORTEST_SLICE_NS = 100 * 1000,
    NS_PER_SECOND = 1000 * 1000 * 1000,
};

typedef VEC(struct process_news) news_list;

struct lookout {
    pthread_t thread;
    struct sleepers sleepers; /* the thread's alone, as is the next */
    struct look_results fresh;

    pthread_mutex_t lock; /* of the rest */
    pthread_cond_t ended;
    news_list news;
    struct look_results results;
    bool has_ended;
};

/* The first version of struct sched_attr, which older C libraries lack. */
struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
};

/* A look that had to wait for a CPU would come just when a thread falls asleep, and one that shared
 * a timer's interrupt just when a thread wakes. */
static void ask_for_prompt_wakeups(void)
{
    struct scheduling scheduling = {0};
    prctl(PR_SET_TIMERSLACK, 1UL);
    if (syscall(SYS_sched_getattr, 0, &scheduling, sizeof scheduling, 0) == 0 &&
        scheduling.policy == SCHED_OTHER) {
        scheduling.runtime = SHORTEST_SLICE_NS;
        syscall(SYS_sched_setattr, 0, &scheduling, 0);
    }
}

static uint64_t own_cpu_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

static void publish(struct lookout *lookout)
{
    struct look_results *from = &lookout->fresh, *to = &lookout->results;
    VEC_EACH (sighting, &from->sightings)
        to->failed |= !VEC_PUSH(&to->sightings, *sighting);
    to->watched += from->watched;
    to->refused += from->refused;
    to->failed |= from->failed;
    from->sightings.count = from->watched = from->refused = 0;
}

static void *keep_looking(void *argument)
{
    struct lookout *lookout = argument;
    uint64_t spent = 0, paid_until = 0;
    ask_for_prompt_wakeups();
    pthread_mutex_lock(&lookout->lock);
    for (bool is_last = false; !is_last;) {
        /* Uneven pauses cannot keep step with the program. */
        uint64_t now = monotonic_now(), grace = (uint64_t)ALLOWANCE_NS * PATIENCE;
        uint64_t pause = max_u64(USUAL_PAUSE_NS, paid_until - min_u64(paid_until, now + grace));
        uint64_t due = now + pause / 2 + hash_u64(now) % pause;
        struct timespec until = {(time_t)(due / NS_PER_SECOND), (long)(due % NS_PER_SECOND)};
        while (!lookout->has_ended &&
               !pthread_cond_clockwait(&lookout->ended, &lookout->lock, CLOCK_MONOTONIC, &until))
            ;
        is_last = lookout->has_ended;
        VEC_EACH (news, &lookout->news)
            lookout->fresh.failed |= !sleepers_hear(&lookout->sleepers, news);
        lookout->news.count = 0;
        if (!is_last && lookout->results.sightings.count > MOST_UNTAKEN)
            continue;
        pthread_mutex_unlock(&lookout->lock);
        sleepers_look(&lookout->sleepers, is_last, &lookout->fresh);
        uint64_t before = spent;
        spent = own_cpu_ns();
        paid_until = max_u64(paid_until, now) + (spent - before + WAKEUP_NS) * PATIENCE;
        pthread_mutex_lock(&lookout->lock);
        publish(lookout);
    }
    pthread_mutex_unlock(&lookout->lock);
    return NULL;
}

struct lookout *lookout_start(const struct system *system, const id_list *only_tids,
                              struct error *error)
{
    struct lookout *lookout = malloc(sizeof *lookout);
    if (!lookout) {
        error_set_memory(error);
        return NULL;
    }
    *lookout =
        (struct lookout){.lock = PTHREAD_MUTEX_INITIALIZER, .ended = PTHREAD_COND_INITIALIZER};
    sleepers_init(&lookout->sleepers, system, only_tids);
    /* Signals are for the recorder's own thread. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    int failure = pthread_create(&lookout->thread, NULL, keep_looking, lookout);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!failure)
        return lookout;
    free(lookout);
    errno = failure;
    error_set_errno(error, "cannot start a thread");
    return NULL;
}

bool lookout_tell(struct lookout *lookout, const struct process_news *news)
{
    pthread_mutex_lock(&lookout->lock);
    const news_list *all = &lookout->news;
    const struct process_news *last = all->count ? &all->items[all->count - 1] : NULL;
    bool ok =
        (last && last->pid == news->pid && last->ended_tid == news->ended_tid &&
         last->is_spawning == news->is_spawning && last->event_pointer == news->event_pointer) ||
        VEC_PUSH(&lookout->news, *news);
    pthread_mutex_unlock(&lookout->lock);
    return ok;
}

void lookout_take(struct lookout *lookout, struct look_results *results)
{
    struct look_results emptied = {.sightings = results->sightings};
    emptied.sightings.count = 0;
    pthread_mutex_lock(&lookout->lock);
    *results = lookout->results;
    lookout->results = emptied;
    pthread_mutex_unlock(&lookout->lock);
}

void lookout_end(struct lookout *lookout, struct look_results *results)
{
    pthread_mutex_lock(&lookout->lock);
    lookout->has_ended = true;
    pthread_cond_signal(&lookout->ended);
    pthread_mutex_unlock(&lookout->lock);
    pthread_join(lookout->thread, NULL);
    lookout_take(lookout, results);
    sleepers_free(&lookout->sleepers);
    VEC_FREE(&lookout->fresh.sightings);
    VEC_FREE(&lookout->results.sightings);
    VEC_FREE(&lookout->news);
    free(lookout);
}
