/*
 * Names the objects and code of Java and Python from their processes' memory, while they run.
 * It only reads, and spends a bounded part of the recorder's time on that.
 */
#pragma once

#include "collect/capture/runtimes/name_log.h"
#include "collect/capture/runtimes/remote.h"
#include "perfdata/sample.h"

struct runtimes {
    const struct system *system;
    struct perf_writer *writer;
    struct warnings *warnings;
    struct table by_pid;
    VEC(struct runtime *) sampled; /* in this round */
    struct name_log log;
    uint64_t *seen; /* recent addresses, by a hash of their neighbourhood */
    struct allowance allowance;
    size_t turn;
};

void runtimes_init(struct runtimes *runtimes, const struct system *system,
                   struct perf_writer *writer, struct warnings *warnings);
void runtimes_free(struct runtimes *runtimes);

/* Takes the forks, execs and executable mappings. False without memory. */
bool runtimes_see_sideband(struct runtimes *runtimes, const struct sideband_record *record);
bool runtimes_has(const struct runtimes *runtimes, uint32_t pid);
/* These two are for a process that it has, the second after the first. False without memory. */
bool runtimes_see_sample(struct runtimes *runtimes, const struct perf_sample *sample);
bool runtimes_see_generated_code(struct runtimes *runtimes, uint32_t pid, uint64_t ip);
/* Reads what the samples since the last call point to. */
bool runtimes_look(struct runtimes *runtimes, struct error *error);
bool runtimes_finish(struct runtimes *runtimes, struct error *error);
