#include "collect/diagnosis/diagnosis.h"

#include <string.h>
#include <unistd.h>

static size_t last_sentence(const char *text)
{
    size_t start = 0;
    for (const char *at = text; (at = strstr(at, ". ")); at++)
        start = (size_t)(at - text) + 2;
    return start;
}

/* The events are opened on this process, to start at an exec that never comes. */
static bool try_source(const struct collect_source *source, const struct system *system,
                       bool whole_cpus, struct event_set *events, struct error *error)
{
    char *const program[] = {NULL};
    struct record_request request = {
        .source = source->name, .program = program, .system_wide = whole_cpus};
    uint32_t pid = whole_cpus ? UNKNOWN_ID : (uint32_t)getpid();
    struct target_task task = {.pid = pid, .tid = pid};
    struct target target = {.tasks = {&task, 1, 1}, .cgroup_fd = -1};
    struct buffer passed_over = {0};
    bool opened = source_open_best(system, &request, &target, events, &passed_over, error) != NULL;
    buffer_free(&passed_over);
    return opened;
}

void diagnose(const struct collect_source *source, const struct system *system,
              struct diagnosis *diagnosis)
{
    *diagnosis = (struct diagnosis){.source = source, .limits = WARNINGS_EMPTY};
    struct event_set events = {0};
    diagnosis->is_usable = try_source(source, system, false, &events, &diagnosis->refusal);
    if (!diagnosis->is_usable) {
        diagnosis->fix_at = last_sentence(diagnosis->refusal.message);
        return;
    }
    if (events.plan.caveat)
        warnings_add(&diagnosis->limits, "%s", events.plan.caveat);
    VEC_EACH (warning, &events.plan.warnings.list)
        warnings_add(&diagnosis->limits, "%s", *warning);
    events_close(&events);
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    warnings_free(&diagnosis->limits);
}

bool diagnose_whole_cpus(const struct system *system, struct error *error)
{
    struct event_set events = {0};
    bool opened = try_source(&timer_collect_source, system, true, &events, error);
    events_close(&events);
    return opened;
}
