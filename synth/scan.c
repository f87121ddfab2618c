#include "base/hash.h"
#include "base/limits.h"
#include "base/pool.h"
#include "synth/recording.h"

struct job_scan {
    const struct recording *recording;
    const struct source *source;
    const char *stage;
    unsigned one_in;
    struct sample_sink *const *sinks;
    void *workers[LIMIT_WORKERS];
};

static bool run_job(void *context, unsigned worker, size_t job, struct error *error)
{
    struct job_scan *scan = context;
    const struct source *source = scan->source;
    /* By hash: a fixed step could keep hitting the same CPU's jobs. */
    if (hash_u64(job) % scan->one_in)
        return true;
    if (worker == 0 &&
        !progress_update(&scan->recording->progress, scan->stage, job, source->job_count, error))
        return false;
    if (!scan->workers[worker] && source->type->worker_create &&
        !(scan->workers[worker] = source->type->worker_create(source, error)))
        return false;
    return source->type->run_job(source, scan->workers[worker], job, scan->sinks[worker], error);
}

bool recording_scan(struct recording *recording, const struct source *source, unsigned one_in,
                    const char *stage, struct sample_sink *const *sinks, struct error *error)
{
    struct job_scan scan = {
        .recording = recording, .source = source, .stage = stage, .one_in = one_in, .sinks = sinks};
    bool ok = progress_update(&recording->progress, stage, 0, source->job_count, error) &&
              pool_run(recording->workers, source->job_count, run_job, &scan, error);
    for (size_t i = 0; i < COUNT_OF(scan.workers); i++)
        if (scan.workers[i])
            source->type->worker_destroy(scan.workers[i]);
    return ok;
}
