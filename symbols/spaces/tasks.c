#include "symbols/spaces/tasks.h"

#include "base/limits.h"
#include "base/search.h"

struct thread_state {
    uint32_t tid, pid;
    uint64_t time, started, ended;
    size_t order;
    const char *comm;
};

static bool set_state(struct tasks *tasks, struct table *latest, struct thread_state state)
{
    state.order = tasks->states.count;
    struct thread_state *entry = table_insert(latest, &state.tid, NULL);
    if (entry)
        *entry = state;
    return entry && latest->count <= LIMIT_THREADS && VEC_PUSH(&tasks->states, state);
}

/* Any record that names a thread at least gives its process. */
static bool notice_thread(struct tasks *tasks, struct table *latest, uint32_t pid, uint32_t tid)
{
    if (pid == UNKNOWN_ID || tid == UNKNOWN_ID || table_find(latest, &tid))
        return true;
    return set_state(tasks, latest, (struct thread_state){.tid = tid, .pid = pid});
}

static bool follow(struct tasks *tasks, struct table *latest, const struct sideband_record *record)
{
    struct thread_state state = {.tid = record->tid, .pid = record->pid, .time = record->time};
    const struct thread_state *known = table_find(latest, &record->tid);
    if (record->type == RECORD_EXIT && known) {
        tasks->states.items[known->order].ended = record->time;
        return true;
    }
    if (record->type == RECORD_COMM) {
        state.comm = record->comm;
        state.started = known && !tasks->states.items[known->order].ended ? known->started : 0;
    } else if (record->type == RECORD_FORK) {
        state.started = record->time;
        if (record->time == 0 && known && known->comm)
            return true;
        const struct thread_state *parent = table_find(latest, &record->task.parent_tid);
        state.comm = parent ? parent->comm : NULL;
    } else {
        return notice_thread(tasks, latest, record->pid, record->tid);
    }
    return set_state(tasks, latest, state);
}

static int by_tid(const void *left, const void *right)
{
    const struct thread_state *a = left, *b = right;
    return a->tid != b->tid ? compare_u64(a->tid, b->tid) : compare_u64(a->order, b->order);
}

static int by_cpu(const void *left, const void *right)
{
    const struct switch_record *a = *(const struct switch_record *const *)left;
    const struct switch_record *b = *(const struct switch_record *const *)right;
    return a->cpu != b->cpu ? compare_u64(a->cpu, b->cpu) : (a > b) - (a < b);
}

bool tasks_build(struct tasks *tasks, const struct perf_file *file, struct error *error)
{
    struct table latest = TABLE_OF(struct thread_state, uint32_t);
    bool ok = VEC_RESERVE(&tasks->switches, file->switches.count);
    VEC_EACH (record, &file->sideband)
        ok = ok && follow(tasks, &latest, record);
    VEC_EACH (record, &file->switches)
        ok = ok && notice_thread(tasks, &latest, record->pid, record->tid) &&
             VEC_PUSH(&tasks->switches, record);
    size_t threads = latest.count;
    table_free(&latest);
    if (threads > LIMIT_THREADS)
        return FAIL(error, ERROR_LIMIT,
                    "%s: more than %u thread ids, so it is damaged; record again", file->path,
                    LIMIT_THREADS);
    VEC_SORT(&tasks->states, by_tid);
    VEC_SORT(&tasks->switches, by_cpu);
    return ok || FAIL_MEMORY(error);
}

void tasks_free(struct tasks *tasks)
{
    VEC_FREE(&tasks->states);
    VEC_FREE(&tasks->switches);
}

struct thread_info tasks_thread(const struct tasks *tasks, uint32_t tid, uint64_t time)
{
    const struct thread_state *states = tasks->states.items;
    size_t low = 0;
    SEARCH_PAST(low, tasks->states.count,
                states[low].tid < tid ||
                    (states[low].tid == tid && (time == 0 || states[low].time <= time)));
    size_t at = low && states[low - 1].tid == tid ? low - 1 : low;
    struct thread_info info = {UNKNOWN_ID, UNKNOWN_ID, UNKNOWN_ID, NULL, 0, 0};
    if (at < tasks->states.count && states[at].tid == tid) {
        info.pid = states[at].pid;
        info.comm = states[at].comm;
        info.started = states[at].started;
        info.ended = states[at].ended;
    }
    return info;
}

bool tasks_have_others(const struct tasks *tasks, uint32_t pid, uint32_t tid)
{
    VEC_EACH (state, &tasks->states)
        if (state->pid == pid && state->tid != tid)
            return true;
    return false;
}

bool tasks_on_cpu(const struct tasks *tasks, uint32_t cpu, uint64_t time,
                  struct switch_record *task, uint64_t *until)
{
    const struct switch_record *const *switches = tasks->switches.items;
    size_t low = 0;
    SEARCH_PAST(low, tasks->switches.count,
                switches[low]->cpu < cpu ||
                    (switches[low]->cpu == cpu && switches[low]->time <= time));
    bool more = low < tasks->switches.count && switches[low]->cpu == cpu;
    if (until)
        *until = more ? switches[low]->time : UINT64_MAX;
    if (low == 0 || switches[low - 1]->cpu != cpu)
        return false;
    *task = *switches[low - 1];
    return true;
}
