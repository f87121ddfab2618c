/* PART_SLEEPS on its way to the file. */
#pragma once

#include "collect/capture/binaries.h"
#include "collect/capture/sleeps/lookout.h"
#include "collect/request.h"
#include "collect/target/processes.h"

struct sleep_log {
    const struct record_request *request;
    struct processes *processes;
    struct mapped_binaries *binaries;
    struct perf_writer *writer;
    struct warnings *warnings;
    struct lookout *lookout; /* from the first process on */
    bool has_ended;
    uint64_t last_at_lock; /* when a thread was last found asleep at what may be a mutex; or 0 */
    struct look_results taken;
    struct table servers, events; /* of PostgreSQL: its names by pid, and those read so far */

    /* The part that is being filled. */
    struct sleep_head head;
    struct buffer sleeps, stacks, scratch;
    struct table known_stacks;
    uint64_t written_at;
};

void sleep_log_init(struct sleep_log *log, const struct record_request *request,
                    struct processes *processes, struct mapped_binaries *binaries,
                    struct perf_writer *writer, struct warnings *warnings);
/* Accepts a log that is all zeros. */
void sleep_log_free(struct sleep_log *log);

/* Learns of the target's processes and threads. False without memory. */
bool sleep_log_see(struct sleep_log *log, const struct sideband_record *record);
/* Writes what has been found, a few times a second. After `is_last` nothing more is looked at. */
bool sleep_log_drain(struct sleep_log *log, bool is_last, struct error *error);
/* Writes what has been drained now, as at the end of a slice. */
bool sleep_log_write(struct sleep_log *log, struct error *error);
/* Stops looking, and writes nothing. */
void sleep_log_stop(struct sleep_log *log);
