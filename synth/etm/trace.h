/* Where a recording's CoreSight trace lies, and which unit wrote which part of it. */
#pragma once

#include "base/table.h"
#include "decoder/etm/frames.h"
#include "decoder/etm/unit.h"
#include "synth/recording.h"

/* Trace bytes that lie together in one file. */
struct etm_extent {
    uint32_t file; /* a stream of perf.data, or a file of the snapshot */
    uint64_t position, size;
};

/* What a sink wrote in one go. It decodes on its own. */
struct etm_fragment {
    size_t first_extent, extent_count;
    uint64_t size;
    uint64_t time; /* when it was closed; 0 if not known */
    uint32_t pid, tid, cpu;
    uint32_t unit, sink; /* of the CPU that closed it; UNKNOWN_ID if not known */
    enum etm_format format;
    bool is_truncated;
};

/* One unit's share of a fragment. */
struct etm_piece {
    size_t fragment;
    uint32_t unit, queue;
    uint64_t size;       /* at most */
    uint64_t start_time; /* by the records around it */
    bool is_alone;       /* no other unit has a share */
};

/* Pieces of one queue that follow each other. */
struct etm_job {
    size_t first_piece, piece_count;
};

struct etm_snapshot;

struct etm_trace {
    struct recording *recording;
    struct etm_snapshot *snapshot; /* NULL for perf.data */
    uint32_t pmu_type;
    bool is_per_thread;
    VEC(struct etm_unit) units;
    struct table unit_names; /* see etm_find_unit() */
    VEC(struct etm_extent) extents;
    VEC(struct etm_fragment) fragments; /* in the order of time */
    VEC(struct etm_piece) pieces;       /* by queue */
    VEC(struct etm_job) jobs;
};

/* The units of AUXTRACE_INFO, with the ids that the hardware was given. Warns if it finds none. */
bool etm_read_header(struct etm_trace *trace, struct error *error);
/* Cuts the AUX buffers where the AUX records say. */
bool etm_find_fragments(struct etm_trace *trace, struct error *error);
/* With `whole_queues`, a queue is never split between jobs. */
bool etm_plan_jobs(struct etm_trace *trace, bool whole_queues, struct error *error);
void etm_trace_free(struct etm_trace *trace);

/* Makes the units known to the two functions below. False without memory. */
bool etm_index_units(struct etm_trace *trace);
/* These give an index into `units`, or UNKNOWN_ID. An unknown sink stands for any. */
uint32_t etm_find_unit(const struct etm_trace *trace, uint32_t sink, uint8_t trace_id);
uint32_t etm_unit_of_cpu(const struct etm_trace *trace, uint32_t cpu);

enum {
    ETM_WINDOW = 32 * 1024,
};

/* Reads a fragment, and keeps the bytes of one trace id. */
struct etm_reader {
    const struct etm_trace *trace;
    const struct etm_extent *extent, *last_extent;
    uint64_t offset; /* in the extent, of what is read next */
    size_t taken, filled;
    struct etm_frames frames;
    size_t size;
    uint8_t bytes[ETM_WINDOW + ETM_FRAME_SIZE];
    uint8_t window[ETM_WINDOW];
};

void etm_reader_start(struct etm_reader *reader, const struct etm_trace *trace,
                      const struct etm_fragment *fragment, uint8_t trace_id);
bool etm_reader_has_more(const struct etm_reader *reader);
/* Sets `bytes` and `size` from up to `most` of the fragment's bytes; stops after a barrier. */
bool etm_reader_next(struct etm_reader *reader, size_t most, struct error *error);
