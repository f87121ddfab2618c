/*
 * Reads the records on their way to the file, and saves from the living processes what a report
 * will need after they have gone: binaries, JIT code and names, and pids inside containers.
 */
#pragma once

#include "collect/capture/binaries.h"
#include "collect/capture/code_capture.h"
#include "collect/capture/jit_runtimes.h"
#include "collect/capture/kernel_capture.h"
#include "collect/capture/map_check.h"
#include "collect/capture/runtimes/runtimes.h"
#include "collect/capture/sleeps/sleep_log.h"
#include "collect/events/events.h"
#include "collect/target/membership.h"
#include "collect/target/processes.h"

struct watch {
    const struct record_request *request;
    const struct event_set *events;
    struct perf_writer *writer;
    struct membership membership; /* used if the events see outsiders */
    struct processes processes;
    struct mapped_binaries binaries;
    struct map_check maps;
    struct code_capture code;
    struct kernel_capture kernel;
    struct jit_runtimes jit_files;
    struct runtimes runtimes;
    struct sleep_log sleeps;
    struct table event_ids;               /* which event each id in a sample stands for */
    VEC(struct sideband_record) sideband; /* of the round */
    id_list strangers; /* sampled in the last round, but not known to have started */
    uint64_t samples, throttles, trace_gaps;
    uint64_t lost_in_rings, lost_in_hardware;
    uint64_t forks;          /* of threads too, while each has timers of its own */
    uint32_t last_described; /* the pid */
    uint64_t last_time;      /* of any record */
    uint16_t period_offset;  /* in a sample, if the samples are a timer's ticks; else 0 */
    uint64_t tick_ns,
        kernel_tick_ns; /* the sums of those periods, in user code and in the kernel */
    bool saw_newcomer;  /* a new process or binary, in this round; the caller clears it */
};

void watch_init(struct watch *watch, const struct record_request *request,
                const struct event_set *events, struct perf_writer *writer,
                struct warnings *warnings);
/* Accepts a watch that is all zeros. */
void watch_free(struct watch *watch);

/* Leaves it as after watch_init, for a recording that goes on. */
void watch_forget(struct watch *watch, struct warnings *warnings);

/* For synthesised records: writes each, and watches it like one of the kernel's. */
struct sideband_sink watch_sink(struct watch *watch);
/*
 * Two looks at the records of one pass over all the rings. The first also takes out those of
 * processes that are not in the target.
 */
bool watch_sideband(struct watch *watch, uint8_t *records, size_t *size, struct error *error);
bool watch_samples(struct watch *watch, const uint8_t *records, size_t size, struct error *error);
/* Reads the lists of mappings that are due. If true, the rings are to be read before the mending.
 */
bool watch_read_maps(struct watch *watch, bool is_last);
bool watch_mend_maps(struct watch *watch, struct error *error);
/* Call once the events have begun to see outsiders. False without memory. */
bool watch_begin_filtering(struct watch *watch);
/*
 * Writes what was saved, and sets the build-ids, which hold until the next call. A live recorder
 * calls it for every slice.
 */
bool watch_finish(struct watch *watch, struct perf_features *features, struct error *error);
