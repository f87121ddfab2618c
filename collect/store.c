/* Decides how hard the records are squeezed on their way into the file. */
#include "collect/session.h"

enum {
    /* About 3 microseconds a tick, a fraction of what its interrupt costs. */
    USUAL_LEVEL = 5,
    /* Twice as fast, for when many CPUs keep the one recorder busy. */
    HURRIED_LEVEL = 1,
    LARGE_ROUND = 256 << 10,
    AFTER_LOCK_WAIT_NS = 1000 * 1000 * 1000,
};

static bool records_timer(const struct recorder *recorder)
{
    return recorder->source == &timer_collect_source;
}

bool recorder_compresses(const struct recorder *recorder)
{
    const struct record_request *request = recorder->request;
    return !request->is_plain && (request->compresses || records_timer(recorder));
}

bool recorder_create_file(struct recorder *recorder, struct error *error)
{
    const struct record_request *request = recorder->request;
    struct perf_writer_options options = {0};
    if (recorder_compresses(recorder))
        options.compression_level =
            request->compression_level ? request->compression_level : USUAL_LEVEL;
    recorder->trim.event.attr = recorder->events.plan.events.items[0].attr;
    recorder->trim.arch = recorder->system->arch;
    recorder->writer = perf_writer_create(request->output, &options, error);
    return recorder->writer;
}

/* The holder of a lock may be in any code, and only its callers say where it took the lock. */
static bool needs_all_callers(const struct recorder *recorder)
{
    uint64_t last_wait = recorder->watch.sleeps.last_at_lock;
    return recorder->request->call_graph ||
           (last_wait && monotonic_now() < last_wait + AFTER_LOCK_WAIT_NS);
}

bool recorder_store(struct recorder *recorder, uint8_t *records, size_t size, struct error *error)
{
    const struct record_request *request = recorder->request;
    if (!request->compression_level)
        perf_writer_set_level(recorder->writer, size > LARGE_ROUND ? HURRIED_LEVEL : USUAL_LEVEL);
    if (recorder_compresses(recorder) && records_timer(recorder) && !needs_all_callers(recorder))
        size = stack_trim_records(&recorder->trim, records, size);
    return perf_writer_records(recorder->writer, records, size, error);
}
