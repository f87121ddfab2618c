/* The recorder's state, shared by recorder.c, which fills the file, and finish.c, which ends it. */
#pragma once

#include "collect/capture/heap.h"
#include "collect/capture/watch.h"
#include "collect/events/aux_drain.h"
#include "collect/recorder.h"
#include "collect/source.h"
#include "collect/target/program.h"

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
    struct perf_writer *writer;
    struct watch watch;
    struct aux_drain traces;
    struct heap_tracking heap;

    VEC(uint8_t) round; /* what one pass over the rings gave */
    size_t allowed_cpus;
    uint64_t started, stopped;
    enum recording_end end;
};

/* Adds the warnings, our own parts and the features. */
bool recorder_finish_file(struct recorder *recorder, struct error *error);
