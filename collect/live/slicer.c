#include "collect/live/slicer.h"

#include "perfdata/taken.h"

#define SECOND UINT64_C(1000000000)
/* Starting afresh costs what attaching does, and a JIT's code has to be read again. */
#define SHORTEST_RUN (10 * SECOND)
/* It also lets go of the files of processes that have gone. */
#define LONGEST_RUN (600 * SECOND)

enum {
    HARMLESS_BYTES = 256 << 10,
    HARMLESS_PROCESSES = 200,
};

bool slicer_init(struct slicer *slicer, struct recorder *recorder, uint64_t most_bytes,
                 struct error *error)
{
    const struct record_request *request = recorder->request;
    *slicer = (struct slicer){
        .recorder = recorder,
        .window = {.plan = &recorder->events.plan,
                   .omits_idle = request->system_wide && !request->cgroup},
        .most_bytes = most_bytes,
        .lasting_warnings = recorder->warnings->list.count,
    };
    struct slice_window *window = &slicer->window;
    return perf_writer_take(recorder->writer, &window->opening, &window->opening_parts, error);
}

void slicer_free(struct slicer *slicer)
{
    window_free(&slicer->window);
    buffer_free(&slicer->parts);
    arena_free(&slicer->arena);
}

static void begin_run(struct slicer *slicer, size_t described_bytes)
{
    slicer->run_began = monotonic_now();
    slicer->described_bytes = described_bytes;
    slicer->described_processes = slicer->recorder->watch.processes.by_pid.count;
    slicer->lasting_bytes = 0;
}

bool slicer_cut(struct slicer *slicer, struct error *error)
{
    struct recorder *recorder = slicer->recorder;
    struct slice_window *window = &slicer->window;
    struct buffer records = {0};
    struct usage_part usage = recorder_measure_slice(recorder);
    buffer_truncate(&slicer->parts, 0);
    arena_free(&slicer->arena);
    bool ok = sleep_log_write(&recorder->watch.sleeps, error) &&
              recorder_write_parts(recorder, &slicer->arena, &slicer->features, error) &&
              perf_writer_take(recorder->writer, &records, &slicer->parts, error) &&
              (window_add(window, &records, usage) || FAIL_MEMORY(error));
    buffer_free(&records);
    recorder->traces.clocks.pairs.count = 0;
    if (!ok)
        return false;
    size_t lasting = window->slices.items[window->slices.count - 1].lasting.size;
    /* The very first slice has the first description in it. */
    if (slicer->run_began)
        slicer->lasting_bytes += lasting;
    else
        begin_run(slicer, lasting);
    return true;
}

int slicer_make_file(const struct slicer *slicer, size_t first, struct error *error)
{
    struct perf_writer *writer = perf_writer_create(NULL, NULL, error);
    bool ok = writer && events_describe(&slicer->recorder->events, writer, error) &&
              window_write(&slicer->window, first, writer, error) &&
              taken_write_parts(writer, &slicer->parts, 0, error) &&
              perf_writer_finish(writer, &slicer->features, error);
    int file = ok ? perf_writer_give_file(writer) : -1;
    perf_writer_destroy(writer);
    return file;
}

/* So that the work of starting afresh is never more than that of what has come since. */
static bool has_piled_up(const struct slicer *slicer)
{
    uint64_t age = monotonic_now() - slicer->run_began;
    uint64_t excess =
        slicer->lasting_bytes - min_u64(slicer->lasting_bytes, slicer->described_bytes);
    size_t processes = slicer->recorder->watch.processes.by_pid.count;
    bool has_doubled =
        excess > HARMLESS_BYTES || processes > 2 * slicer->described_processes + HARMLESS_PROCESSES;
    return age >= LONGEST_RUN || (age >= SHORTEST_RUN && has_doubled) ||
           excess > slicer->most_bytes / 8;
}

/* Orphans are no longer to be found from the target, and its pids may be another's by now. */
static bool list_processes(const struct recorder *recorder, id_list *pids)
{
    const struct watch *watch = &recorder->watch;
    if (recorder->request->system_wide || recorder->request->cgroup)
        return target_processes(&recorder->target, recorder->system, pids);
    for (size_t i = 0; i < watch->processes.by_pid.count; i++) {
        const struct process *process = table_at(&watch->processes.by_pid, i);
        bool is_outsider = recorder->events.sees_outsiders &&
                           !membership_has(&watch->membership, process->pid, UINT64_MAX - 1);
        if (!process->is_gone && !is_outsider && !VEC_PUSH(pids, process->pid))
            return false;
    }
    return true;
}

/* Those about one process would add up without end, and come again if they still hold. */
static void forget_warnings(const struct slicer *slicer)
{
    struct warnings *warnings = slicer->recorder->warnings, kept = WARNINGS_EMPTY;
    for (size_t i = 0; i < slicer->lasting_warnings; i++)
        warnings_add(&kept, "%s", warnings->list.items[i]);
    warnings_free(warnings);
    *warnings = kept;
}

bool slicer_tidy(struct slicer *slicer, struct error *error)
{
    if (!has_piled_up(slicer))
        return true;
    struct recorder *recorder = slicer->recorder;
    struct buffer description = {0};
    id_list pids = {0};
    bool ok = list_processes(recorder, &pids) || FAIL_MEMORY(error);
    /* Without a member, nothing would tell that the target has ended. */
    if (ok && pids.count) {
        forget_warnings(slicer);
        ok = recorder_start_afresh(recorder, &pids, error) &&
             perf_writer_take(recorder->writer, &description, &slicer->parts, error);
        begin_run(slicer, description.size);
        ok = (window_start_afresh(&slicer->window, &slicer->parts, &description) ||
              FAIL_MEMORY(error)) &&
             ok;
    }
    VEC_FREE(&pids);
    return ok;
}
