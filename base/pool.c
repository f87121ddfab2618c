#include "base/pool.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/limits.h"

struct pool {
    pool_job *run;
    void *context;
    size_t job_count;
    atomic_size_t next_job;
    atomic_uint next_worker;
    pthread_mutex_t failure_lock;
    size_t failed_job;
    struct error *error;
};

unsigned pool_default_workers(void)
{
    /* Beyond this the passes wait for memory, and each worker's tables only add to the footprint.
     */
    const uint64_t most_useful = 16;
    cpu_set_t allowed;
    long count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                     ? CPU_COUNT(&allowed)
                     : sysconf(_SC_NPROCESSORS_ONLN);
    return count < 1 ? 1 : (unsigned)min_u64((uint64_t)count, most_useful);
}

static void work(struct pool *pool, unsigned worker)
{
    struct error error = {0};
    for (size_t job; (job = atomic_fetch_add(&pool->next_job, 1)) < pool->job_count;) {
        if (pool->run(pool->context, worker, job, &error))
            continue;
        atomic_store(&pool->next_job, pool->job_count);
        pthread_mutex_lock(&pool->failure_lock);
        if (job < pool->failed_job) {
            pool->failed_job = job;
            *pool->error = error;
        }
        pthread_mutex_unlock(&pool->failure_lock);
    }
}

static void *start_worker(void *argument)
{
    struct pool *pool = argument;
    work(pool, atomic_fetch_add(&pool->next_worker, 1));
    return NULL;
}

bool pool_run(unsigned workers, size_t job_count, pool_job *run, void *context, struct error *error)
{
    struct pool pool = {
        .run = run,
        .context = context,
        .job_count = job_count,
        .next_worker = 1,
        .failure_lock = PTHREAD_MUTEX_INITIALIZER,
        .failed_job = SIZE_MAX,
        .error = error,
    };
    pthread_t threads[LIMIT_WORKERS];
    size_t wanted = min_u64(min_u64(workers, LIMIT_WORKERS), job_count), started = 0;
    /* A thread that cannot start only leaves more for the others. */
    while (started + 1 < wanted &&
           pthread_create(&threads[started], NULL, start_worker, &pool) == 0)
        started++;
    work(&pool, 0);
    while (started)
        pthread_join(threads[--started], NULL);
    return pool.failed_job == SIZE_MAX;
}
