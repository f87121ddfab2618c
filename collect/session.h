/* The recorder's state, shared by recorder.c, which fills the file, and the files beside it. */
#pragma once

#include "collect/capture/heap.h"
#include "collect/capture/meter.h"
#include "collect/capture/stack_trim.h"
#include "collect/capture/watch.h"
#include "collect/events/aux_drain.h"
#include "collect/events/pace.h"
#include "collect/recorder.h"
#include "collect/source.h"
#include "collect/target/program.h"

/* It may set the recorder's `end`, to stop it. */
struct round_hook {
    bool (*run)(void *context, struct error *error); /* or NULL */
    void *context;
    uint64_t due; /* if not 0, a round ends by then */
};

struct recorder {
    const struct record_request *request;
    const struct system *system;
    struct warnings *warnings;
    struct arena arena;

    struct program program;
    struct target target;
    const struct collect_source *source;
    struct buffer passed_over;
    struct event_set events;
    struct pace pace;
    struct perf_writer *writer;
    struct stack_trim trim;
    struct watch watch;
    struct aux_drain traces;
    struct heap_tracking heap;
    struct meter meter;
    struct perf_features features;
    struct round_hook after_round;

    VEC(uint8_t) round; /* what one pass over the rings gave */
    size_t allowed_cpus;
    uint64_t started, stopped;
    enum recording_end end;
    bool has_tried_whole_cpus;

    struct usage_part usage;
    uint64_t kept_bytes, dropped_bytes; /* of the records that were taken from the rings */
    uint64_t recorded_ns;               /* the CPU time until sampling stopped */
    bool counts_losses;                 /* the kernel says on request how much it has dropped */
    bool found_ring_full;               /* at any time, so records may have been dropped */
};

/* From the start of a launched program to the end of sampling. */
bool recorder_sample(struct recorder *recorder, struct error *error);
/* Forgets every process, and describes these as they are now. */
bool recorder_start_afresh(struct recorder *recorder, const id_list *pids, struct error *error);

/* Call before the first record. */
bool recorder_describe_host(struct recorder *recorder, struct error *error);
bool recorder_compresses(const struct recorder *recorder);
bool recorder_create_file(struct recorder *recorder, struct error *error);
/* Writes the records of a round, which it may change. */
bool recorder_store(struct recorder *recorder, uint8_t *records, size_t size, struct error *error);

/* Notes what a report needs if the file is never finished. */
bool recorder_begin_file(struct recorder *recorder, struct error *error);
/* Adds our own parts as they are now, and gives the features. A live recorder may go on after it.
 */
bool recorder_write_parts(struct recorder *recorder, struct arena *arena,
                          struct perf_features *features, struct error *error);
/* Adds the warnings, our own parts and the features. */
bool recorder_finish_file(struct recorder *recorder, struct error *error);

bool recorder_reserve_usage(struct recorder *recorder, struct error *error);
/* Call when sampling has stopped. */
bool recorder_measure_usage(struct recorder *recorder, struct error *error);
/* Call when a program that outlasted a cut has ended. */
void recorder_measure_rest(struct recorder *recorder);
/* Since the last call, or the start. The counts of samples and losses begin again. */
struct usage_part recorder_measure_slice(struct recorder *recorder);
