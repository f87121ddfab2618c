/* The threads of a recording over time, and what each CPU ran. */
#pragma once

#include "symbols/machine.h"

struct tasks {
    VEC(struct thread_state) states;            /* by tid, then time */
    VEC(const struct switch_record *) switches; /* by CPU, then time */
};

/* Fills a zeroed `tasks`, which is to be freed even after a failure. */
bool tasks_build(struct tasks *tasks, const struct perf_file *file, struct error *error);
void tasks_free(struct tasks *tasks);

struct thread_info tasks_thread(const struct tasks *tasks, uint32_t tid, uint64_t time);
bool tasks_have_others(const struct tasks *tasks, uint32_t pid, uint32_t tid);
bool tasks_on_cpu(const struct tasks *tasks, uint32_t cpu, uint64_t time,
                  struct switch_record *task, uint64_t *until);
