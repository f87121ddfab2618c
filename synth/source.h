/*
 * A source turns one kind of recorded data into samples. It cuts its data into jobs that can run
 * in any order, on any thread, any number of times, and always yield the same samples. A new
 * source is one implementation of source_type and one row in synth/sources.c.
 */
#pragma once

#include "synth/itrace.h"
#include "synth/sampling.h"

struct recording;
struct source;

/* Sums over jobs, so that they are the same however the jobs were spread. */
struct scan_counts {
    uint64_t decode_errors;
    uint64_t lost;                 /* gaps in the trace: overflows and truncated buffers */
    uint64_t resolved, unresolved; /* ticks or executed accesses with and without an address */
};

enum {
    SAMPLE_BATCH = 128,
};

struct sample_sink {
    /* Bits by enum sample_kind. A source should not spend time on others, nor deliver them. */
    uint32_t kinds;
    /* At most SAMPLE_BATCH at a time. False stops the job, which passes the error on. */
    bool (*deliver)(struct sample_sink *sink, const struct sample *samples, size_t count,
                    struct error *error);
    struct scan_counts counts; /* the source adds to these */
    bool ignores_records;      /* it reads no `record`, and `detail` only of errors */
    bool seeks_sharing;        /* it can do without the accesses that no other thread can meet */
};

struct source_job {
    uint64_t first_time; /* no sample is earlier; 0 if not known */
    /* Jobs of one queue yield ascending times and follow each other. UNKNOWN_ID: in no order. */
    uint32_t queue;
    uint64_t likely_time; /* a guess where `first_time` is 0, for starting the job in good time */
};

struct source_type {
    /*
     * Leaves `*source` NULL, and succeeds, if the recording holds nothing of this kind. Reads
     * `recording->itrace`, and registers the events it will make with recording_add_event().
     */
    bool (*open)(struct recording *recording, struct source **source, struct error *error);
    void (*close)(struct source *source);
    struct source_job (*describe_job)(const struct source *source, size_t job);
    /* A thread's buffers and caches. They speed jobs up, and never change what one yields. */
    void *(*worker_create)(const struct source *source, struct error *error);
    void (*worker_destroy)(void *worker);
    bool (*run_job)(const struct source *source, void *worker, size_t job, struct sample_sink *sink,
                    struct error *error);
    /*
     * Appends the packets of some trace bytes as text, a line each, for `dump`. May be NULL. For a
     * snapshot folder it is called once, without a buffer.
     */
    void (*dump_trace)(const struct source *source, const struct aux_buffer *buffer,
                       const uint8_t *trace, struct buffer *out);
    /* Adds what the trace knows about a recorded sample (--itrace=G and L). May be NULL. */
    void (*add_detail)(const struct source *source, const struct sample *sample,
                       struct sample_detail *detail);
    /* Copies code from a snapshot folder's dumps, and returns how many bytes. May be NULL. */
    size_t (*read_snapshot)(const struct source *source, uint64_t address, uint8_t *bytes,
                            size_t size);
};

/* The first member of each source's own state. */
struct source {
    const struct source_type *type;
    const char *name;    /* "pebs", "ibs", "spe", "pt", "etm", "timer", "samples" */
    const char *letters; /* the --itrace letters that it honours; NULL if it is no trace */
    size_t job_count;
    uint64_t sample_estimate; /* roughly how many memory samples a scan yields */
    bool yields_memory;
    bool
        takes_in_ticks; /* a trace whose addresses follow from the registers of the timer's ticks */
    bool repeats_trace; /* those ticks: a listing leaves their accesses out */
    struct sampling sampling;
    enum arch snapshot_arch; /* of what `read_snapshot` gives */
};
