/* Turns a stepped run into the perf.data that `perf record -e intel_pt//u` would have written. */
#pragma once

#include <stdio.h>

#include "traces/pt_encoder.h"
#include "traces/stepper.h"

/* Periods count steps, unless they say otherwise; 0 means never. */
struct pt_scenario {
    uint64_t config;
    uint64_t cpus;        /* 0: a stream for each thread */
    uint64_t psb_period;  /* in bytes */
    uint64_t buffer_size; /* of each AUXTRACE record */
    uint64_t straddles;   /* records end within packets, which a kernel's never do */
    uint64_t
        snapshot_size;   /* each record is the last so many bytes, so they overlap or leave gaps */
    uint64_t in_samples; /* those snapshots travel inside samples */
    uint64_t migrate_period, interrupt_period, overflow_period, loss_period;
    uint64_t aside_period;  /* power events and interrupt-flag changes */
    uint64_t sample_period; /* of ordinary samples */
    uint64_t pebs_period;   /* in accesses */
    uint64_t
        tick_period; /* of samples with registers, in steps of a thread, cut to whole snapshots */
    uint64_t precise_ticks;  /* they are PEBS samples, for which nothing is interrupted */
    uint64_t ticks_in_trace; /* they are PEBS records in the trace; set `pebs_period` too */
    uint64_t kernel;         /* the kernel is traced too */
    uint64_t filter_start, filter_size; /* only these file offsets of the program are traced */
    uint64_t repeats;                   /* the run is played this many times */
    /*
     * Gets what a decoder should find, in hex but for the tid: "i TID IP", "b TID FROM TO",
     * "w TID IP PAYLOAD", "o TID IP ADDRESS", and "m TID IP ADDRESS" for all accesses, and "s"
     * likewise for stores. May be NULL.
     */
    FILE *truth;
};

struct pt_stream {
    struct pt_writer writer;
    uint32_t thread;  /* that ran last, or UNKNOWN_ID */
    uint64_t next_ip; /* of that thread */
    uint64_t dropped; /* steps that the current gap still swallows */
    bool is_overflowing;
};

struct pt_sample {
    uint64_t time, ip;
    uint32_t tid, cpu;
    uint32_t thread;
    const struct stepped_snapshot *snapshot; /* of a tick */
};

/* What playing a run yields, before it is written. */
struct pt_played {
    const struct stepped_run *run;
    const struct pt_scenario *scenario;
    VEC(struct pt_stream) streams;
    VEC(struct sideband_record) sideband;
    VEC(struct pt_sample) samples;
    uint64_t tsc, branches;
};

/* The TSC runs at 2 GHz. */
static inline uint64_t pt_played_time(const struct pt_played *played)
{
    return played->tsc / 2;
}

/* Set `run` and `scenario`, and zero the rest. False without memory. */
bool pt_play(struct pt_played *played);
bool pt_played_write(const struct pt_played *played, const char *path, struct error *error);
void pt_played_free(struct pt_played *played);
