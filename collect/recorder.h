/* One recording, from opening the events to finishing the file. */
#pragma once

#include "base/error.h"
#include "base/warnings.h"
#include "collect/request.h"
#include "collect/system.h"

enum recording_end {
    END_OF_TARGET,
    END_BY_SIGNAL,
    END_OF_DURATION,
    END_AT_SIZE_LIMIT,
    END_BY_ERROR,
};

struct record_summary {
    const char *source;
    const char *passed_over; /* why no better source was taken, a line each; "" if none was tried */
    uint64_t samples, lost, bytes;
    bool is_trace;
    uint64_t trace_bytes;
    double seconds;
    enum recording_end end;
    bool program_runs; /* the launched program has outlived the recording */
    int status;        /* the launched program's, as a shell gives it */
};

struct recorder;

/* The arguments must outlive the recorder. NULL without memory. */
struct recorder *recorder_create(const struct record_request *request, const struct system *system,
                                 struct warnings *warnings);
void recorder_destroy(struct recorder *recorder);

/* Opens the events, and only then the output. Signals are held from here until the destroy. */
bool recorder_prepare(struct recorder *recorder, struct error *error);
/* Records to the end and finishes the file, as far as it can even after a failure. */
bool recorder_run(struct recorder *recorder, struct error *error);
/* Waits for a program that has outlived the recording, passing signals on to it. */
void recorder_wait(struct recorder *recorder);
struct record_summary recorder_summary(const struct recorder *recorder);
